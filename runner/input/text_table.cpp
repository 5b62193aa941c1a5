#include "runner/input/text_table.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <format>
#include <string>

#include "haarvest/registry/parameters.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

using Line = TextTable::Line;
using Cells = std::vector<std::string_view>;

constexpr std::string_view whitespace = " \t";

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::array errors = {"#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NAME?", "#NULL!"};
  return std::ranges::any_of(errors, [&](const char* error) { return text.starts_with(error); });
}

/// The characters in "5%" and in a spreadsheet's "#N/A" do not start a comment, which would drop values.
std::string_view strip_comment(std::string_view line) {
  const std::size_t marker = line.find_first_of("#%");
  if (marker == std::string_view::npos || (marker > 0 && !trim(line.substr(marker - 1, 1)).empty()))
    return line;
  return is_spreadsheet_error(line.substr(marker)) ? line : line.substr(0, marker);
}

std::vector<Line> find_content_lines(std::string_view text) {
  const char line_end = text.contains('\n') ? '\n' : '\r';
  std::vector<Line> lines;
  for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
    const std::size_t end = std::min(text.find(line_end, start), text.size());
    const std::string_view line = strip_comment(text.substr(start, end - start));
    if (line.find_first_not_of(" \t\r,;\"") != std::string_view::npos) lines.push_back({number, line});
    start = end + 1;
  }
  return lines;
}

/// Splits `line` at the `separators` outside quotes. Trailing empty cells are dropped, and
/// whitespace separators produce no empty cells.
std::vector<std::string_view> split_cells(std::string_view line, std::string_view separators) {
  std::vector<std::string_view> cells;
  bool quoted = false;
  for (std::size_t start = 0, end = 0; end <= line.size(); ++end) {
    if (end < line.size() && line[end] == '"') quoted = !quoted;
    if (end < line.size() && (quoted || !separators.contains(line[end]))) continue;
    std::string_view cell = trim(line.substr(start, end - start));
    start = end + 1;
    if (cell.empty() && separators == whitespace) continue;
    if (cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"'))
      cell = trim(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// Such as 1+2j, (1-2j), 1 + -2i, 2i or i, as NumPy, MATLAB and spreadsheets write them.
std::optional<std::complex<double>> parse_complex(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) text = trim(text.substr(1, text.size() - 2));
  if (!text.ends_with('i') && !text.ends_with('j')) return std::nullopt;
  text = trim(text.substr(0, text.size() - 1));
  std::size_t sign = text.find_last_of("+-");
  while (sign != std::string::npos && sign > 0 && (text[sign - 1] == 'e' || text[sign - 1] == 'E')) {
    sign = text.find_last_of("+-", sign - 1);
  }
  const bool has_sign = sign != std::string::npos;
  const bool is_negative = has_sign && text[sign] == '-';
  std::string_view real_text = has_sign ? trim(text.substr(0, sign)) : "";
  if (is_negative && real_text.ends_with('+')) real_text = trim(real_text.substr(0, real_text.size() - 1));
  const std::string_view magnitude_text = has_sign ? trim(text.substr(sign + 1)) : text;
  const std::optional<double> real = real_text.empty() ? 0.0 : parse_real(real_text);
  const std::optional<double> magnitude = magnitude_text.empty() ? 1.0 : parse_real(magnitude_text);
  if (!real || !magnitude) return std::nullopt;
  return std::complex(*real, is_negative ? -*magnitude : *magnitude);
}

/// The text from the start of `first` to the end of `last`, which are in one line.
std::string_view join_cells(std::string_view first, std::string_view last) {
  return {first.begin(), last.end()};
}

/// Splits a row of the table. Between whitespace separators, a lone sign joins the parts of 1 + 2j.
Cells split_row(std::string_view line, std::string_view separators) {
  Cells tokens = split_cells(line, separators);
  if (separators != whitespace) return tokens;
  Cells cells;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const bool is_infix =
        (tokens[index] == "+" || tokens[index] == "-") && !cells.empty() && index + 1 < tokens.size();
    if (is_infix && parse_complex(join_cells(cells.back(), tokens[index + 1]))) {
      cells.back() = join_cells(cells.back(), tokens[++index]);
    } else {
      cells.push_back(tokens[index]);
    }
  }
  return cells;
}

/// Such as O.5, with a letter for a digit, or the expressions -pi, sqrt(2) and j*2.
bool resembles_number(std::string_view cell) {
  const std::string_view operand = cell.substr(cell.starts_with('-') || cell.starts_with('+') ? 1 : 0);
  constexpr std::array prefixes = {"sqrt(", "exp(", "cos(", "sin(", "pi/", "pi*", "i*", "j*", "i/", "j/"};
  if (operand == "pi" ||
      std::ranges::any_of(prefixes, [&](const char* prefix) { return operand.starts_with(prefix); }))
    return true;
  if (cell == "i" || cell == "j") return false;
  if (!cell.contains('.') && !cell.contains(',')) return parse_cell(cell).has_value();
  std::string corrected(operand.substr(operand.starts_with('i') || operand.starts_with('j') ? 1 : 0));
  for (char& character : corrected) {
    if (character == 'O' || character == 'o') character = '0';
    if (character == 'l' || character == 'I') character = '1';
  }
  return parse_cell(corrected).has_value();
}

bool are_labels_or_empty(Cells cells) {
  std::erase(cells, "");
  // In a row of units, a hyphen marks a dimensionless column.
  if (std::ranges::count(cells, "-") < std::ssize(cells)) std::erase(cells, "-");
  return are_labels(cells);
}

/// Whether `line` may be a title or a header, under any separator. A numeric row with a typo is neither.
bool is_heading(const Line& line) {
  const Cells cells = split_cells(line.text, ";,\t");
  if (!are_labels_or_empty(cells)) return false;
  const Cells tokens = split_cells(line.text, whitespace);
  if (tokens.size() > 1 && are_labels(tokens)) return true;
  const auto number_count =
      std::ranges::count_if(tokens, [](std::string_view token) { return parse_cell(token).has_value(); });
  return cells.size() > 1 || 2 * number_count < std::ssize(tokens);
}

/// One separator applies to the whole text, so that decimal commas are not read as separators.
std::string_view detect_separators(const std::vector<Line>& lines) {
  const auto any_line = [&](auto predicate) { return std::ranges::any_of(lines, predicate, &Line::text); };
  const auto is_separated_by = [&](std::string_view separator) {
    return any_line([&](std::string_view line) {
      return line.contains(separator) &&
             (trim(line).ends_with(separator) || split_cells(line, separator).size() > 1);
    });
  };
  // Spreadsheets write tabs alone. Manually aligned text has spaces or commas next to them.
  const auto has_mixed_whitespace = [](std::string_view line) {
    return std::ranges::any_of(split_cells(line, "\t"), [](std::string_view cell) {
      return (cell.ends_with(',') || cell.contains(' ')) && !is_label(cell);
    });
  };
  if (is_separated_by(";")) return ";";
  if (is_separated_by("\t") && !any_line(has_mixed_whitespace)) return "\t";
  return is_separated_by(",") ? "," : whitespace;
}

}  // namespace

std::optional<std::complex<double>> parse_cell(std::string_view cell) {
  if (const auto real = parse_real(cell)) return *real;
  if (const std::string normalized = normalize_name(cell); normalized == "true" || normalized == "false")
    return normalized == "true" ? 1.0 : 0.0;
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  if (const auto real = parse_real(text)) return *real;
  return parse_complex(text);
}

bool is_label(std::string_view cell) {
  // As normalize_name writes them, with an underscore for a hyphen.
  constexpr std::array missing_markers = {"na",      "n/a", "<na>", "null", "none",
                                          "missing", "_",   "__",   "?",    "."};
  if (cell.empty() || is_spreadsheet_error(cell)) return false;
  // In UTF-8, lead bytes from 0xC3 on begin non-ASCII letters, except 0xE2 and 0xEF, which begin symbols and
  // full-width digits.
  const auto first = static_cast<unsigned char>(cell.front());
  const bool starts_with_letter =
      std::isalpha(first) != 0 || (first >= 0xC3 && first != 0xE2 && first != 0xEF);
  if (!starts_with_letter && cell.find_first_of("0123456789") != std::string_view::npos) return false;
  return !std::ranges::contains(missing_markers, normalize_name(cell)) && !resembles_number(cell);
}

bool are_labels(const Cells& cells) {
  const auto are_all = [&](std::string_view unit) {
    return std::ranges::count(cells, unit) == std::ssize(cells);
  };
  return std::ranges::all_of(cells, is_label) && (cells.empty() || (!are_all("i") && !are_all("j")));
}

bool is_sequence_from(std::int64_t first, const Cells& cells) {
  return std::ranges::all_of(cells, [&](std::string_view cell) { return parse_integer(cell) == first++; });
}

TextTable::TextTable(std::string_view text) : lines_(find_content_lines(text)) {
  std::vector<Line> headings(lines_.begin(), std::ranges::find_if_not(lines_, is_heading));
  lines_.erase(lines_.begin(), lines_.begin() + std::ssize(headings));
  if (lines_.empty()) return;
  separators_ = detect_separators(lines_);
  if (lines_.size() > 1) {
    // pandas numbers unnamed columns and rows from 0, and may omit the corner cell.
    const Cells first_row = split_row(lines_[0].text, separators_);
    const Cells second_row = split_row(lines_[1].text, separators_);
    if (second_row.size() == first_row.size() + 1 && !first_row.empty() && is_sequence_from(0, first_row) &&
        second_row[0] == "0") {
      headings.push_back(lines_.front());
      lines_.erase(lines_.begin());
    }
  }
  split_rows();
  join_complex_parts();

  for (const Line& heading : headings) {
    header_ = split_cells(heading.text, separators_);
    if (header_.size() != width_ || are_labels_or_empty(header_)) continue;
    throw InvalidInput(
        std::format("line {}: {} may be a title, or a row with an invalid value. Put # before a title, or "
                    "correct the row",
                    heading.number, format_excerpt(trim(heading.text))));
  }
  if (!header_.empty() && header_.size() + 1 == width_ && !header_.front().empty()) {
    const std::string_view header = trim(headings.back().text);
    if (headings.back().number + 1 == lines_.front().number && !separators_.contains(header.back()))
      short_header_ = header;
  }
  for (std::size_t column = 0; column < width_; ++column) {
    // Under a heading, an empty column is missing data.
    bool used = header_.size() == width_ && !header_[column].empty();
    for (std::size_t row = 0; row < get_row_count() && !used; ++row)
      used = !cells_[row * width_ + column].empty();
    if (used) columns_.push_back(column);
  }
}

void TextTable::split_rows() {
  for (const Line& line : lines_) {
    const Cells cells = split_row(line.text, separators_);
    if (&line == &lines_.front()) width_ = cells.size();
    if (cells.size() != width_) {
      throw InvalidInput(std::format(
          "line {} has {} values, but line {} has {}. Decimals take a point, and a comment needs # before it",
          line.number, cells.size(), lines_.front().number, width_));
    }
    cells_.insert(cells_.end(), cells.begin(), cells.end());
  }
}

/// numpy.savetxt documents the format " %.4e %+.4ej", with the separator between the two parts of an entry.
void TextTable::join_complex_parts() {
  if (separators_ != whitespace || width_ == 0 || width_ % 2 != 0) return;
  Cells entries;
  for (std::size_t index = 0; index < cells_.size(); index += 2) {
    entries.push_back(join_cells(cells_[index], cells_[index + 1]));
    if (!parse_real(cells_[index]) || !parse_complex(entries.back())) return;
  }
  // A typed matrix such as [1 +i; 1 -i] has the same form, but not the notation of a printf format.
  const auto is_formatted = [&](std::string_view cell) {
    return cell.find_first_of(width_ > 2 ? ".eE" : "eE") != std::string_view::npos;
  };
  if (!std::ranges::all_of(cells_, is_formatted)) {
    throw InvalidInput(
        std::format("line {}: {} may be one complex value or two values. Remove the space in one value, or "
                    "separate two by a comma",
                    lines_.front().number, format_excerpt(entries.front())));
  }
  cells_ = std::move(entries);
  width_ /= 2;
}

bool TextTable::is_separated_by_whitespace() const { return separators_ == whitespace; }

std::optional<std::string_view> TextTable::get_heading(std::size_t column) const {
  if (header_.size() != width_) return std::nullopt;
  return header_[columns_[column]];
}

}  // namespace haarvest
