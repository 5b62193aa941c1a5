// Splits text into rows and columns, as programs and spreadsheets write it.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace haarvest {

/// The cells of a text, which must outlive the table. Comments, titles, and empty rows and columns are
/// skipped.
class TextTable {
 public:
  /// Throws InvalidInput if the rows differ in length, or if a title or a sign is ambiguous.
  explicit TextTable(std::string_view text);

  std::size_t get_row_count() const { return lines_.size() - first_row_; }
  std::size_t get_column_count() const { return columns_.size(); }
  /// Without surrounding whitespace and quotes.
  std::string_view get_cell(std::size_t row, std::size_t column) const {
    return cells_[(first_row_ + row) * width_ + columns_[column]];
  }
  /// The 1-based line number of `row`.
  std::size_t get_line_number(std::size_t row) const { return lines_[first_row_ + row].number; }
  std::string_view get_line_text(std::size_t row) const { return lines_[first_row_ + row].text; }
  bool is_separated_by_commas() const { return separators_ == ","; }

  /// The header cell of `column`. Empty unless there is a header as wide as the table.
  std::optional<std::string_view> get_heading(std::size_t column) const;

  /// The line directly above the table, if it has one cell fewer than a row: a title, or a header without a
  /// cell for the index.
  std::optional<std::string_view> get_short_header() const { return short_header_; }
  bool is_separated_by_whitespace() const;

  void drop_first_row() { ++first_row_; }
  void drop_first_column() { columns_.erase(columns_.begin()); }

  struct Line {
    std::size_t number;
    std::string_view text;
  };

 private:
  void split_rows();
  void join_complex_parts();

  std::vector<Line> lines_;
  std::string_view separators_;
  std::vector<std::string_view> header_;
  std::optional<std::string_view> short_header_;
  std::vector<std::string_view> cells_;  ///< `width_` for each line
  std::size_t width_ = 0;
  std::size_t first_row_ = 0;
  std::vector<std::size_t> columns_;  ///< the indices of the retained columns
};

/// Parses a boolean, a real number with a decimal point or comma, or a complex number.
std::optional<std::complex<double>> parse_cell(std::string_view cell);

/// Whether `cell` is a name, rather than a number, a mistyped number, an expression or a missing-value
/// marker.
bool is_label(std::string_view cell);

/// Whether all `cells` are names. `i` and `j` are names beside other names, and otherwise the imaginary unit.
bool are_labels(const std::vector<std::string_view>& cells);

/// Whether `cells` are the consecutive integers from `first`.
bool is_sequence_from(std::int64_t first, const std::vector<std::string_view>& cells);

}  // namespace haarvest
