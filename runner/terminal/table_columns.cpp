#include "runner/terminal/table_columns.hpp"

#include <algorithm>
#include <cmath>
#include <format>

namespace haarvest {
namespace {

constexpr std::size_t gap = 2;

/// Quotes as in RFC 4180. A leading apostrophe keeps a spreadsheet from evaluating the text as a formula.
std::string quote_csv_text(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::size_t Column::get_width() const {
  std::size_t max_width = heading.size();
  for (const std::string& cell : cells) max_width = std::max(max_width, cell.size());
  return max_width + gap;
}

std::vector<Column> make_axis_columns(const Job& grid) {
  std::vector<Column> columns;
  columns.reserve(grid.axes.size());
  for (const Axis& axis : grid.axes) {
    columns.push_back(
        {.heading = axis.key, .left_aligned = std::holds_alternative<std::string>(axis.values.front())});
  }
  for (std::size_t p = 0; p < grid.size(); ++p) {
    const std::vector<std::size_t> position = grid.get_axis_indices(p);
    for (std::size_t a = 0; a < columns.size(); ++a) {
      columns[a].cells.push_back(escape_control_characters(to_string(grid.axes[a].values[position[a]])));
    }
  }
  return columns;
}

std::string format_columns(const std::vector<Column>& columns) {
  std::vector<std::string> lines(columns.front().cells.size() + 1);
  for (const Column& column : columns) {
    const std::size_t width = column.get_width() - gap;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const std::string& cell = line == 0 ? column.heading : column.cells[line - 1];
      lines[line] +=
          column.left_aligned ? std::format("{:<{}}", cell, width) : std::format("{:>{}}", cell, width);
      lines[line].append(gap, ' ');
    }
  }
  std::string text;
  for (const std::string& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
  return text;
}

std::string escape_control_characters(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  return text;
}

std::string format_csv_cell(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return quote_csv_text(*text);
  const auto* real = std::get_if<double>(&value);
  return real != nullptr && std::isnan(*real) ? "NaN" : to_string(value);
}

std::vector<std::string> format_csv_coordinates(const Job& grid, std::size_t point) {
  const std::vector<std::size_t> position = grid.get_axis_indices(point);
  std::vector<std::string> cells;
  cells.reserve(position.size());
  for (std::size_t a = 0; a < position.size(); ++a)
    cells.push_back(format_csv_cell(grid.axes[a].values[position[a]]));
  return cells;
}

}  // namespace haarvest
