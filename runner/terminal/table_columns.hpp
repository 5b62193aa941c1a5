// Columns of text, aligned for a terminal or joined as CSV.
#pragma once

#include <string>
#include <vector>

#include "runner/job/job.hpp"

namespace haarvest {

/// The cell of a value that is unknown or does not apply.
inline const std::string absent_cell = "-";

struct Column {
  std::string heading;
  std::vector<std::string> cells = {};
  bool left_aligned = false;  ///< true for strings, false for numbers

  /// Includes the gap to the next column.
  std::size_t get_width() const;
};

/// One for each axis, with a cell for each point of the grid.
std::vector<Column> make_axis_columns(const Job& grid);

/// A line of headings, then one for each row.
std::string format_columns(const std::vector<Column>& columns);

/// Replaces control characters, which would break a table or act as terminal escape sequences.
std::string escape_control_characters(std::string text);

/// Strings are quoted where necessary. pandas, R and pgfplots all accept this spelling of NaN.
std::string format_csv_cell(const Value& value);

/// A point's value on each axis.
std::vector<std::string> format_csv_coordinates(const Job& grid, std::size_t point);

}  // namespace haarvest
