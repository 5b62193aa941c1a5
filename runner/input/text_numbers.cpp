#include "runner/input/text_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <format>
#include <optional>
#include <string>
#include <vector>

#include "runner/input/text_table.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

using Cells = std::vector<std::string_view>;

constexpr std::string_view whitespace = " \t";
constexpr std::string_view digits = "0123456789";

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(digits) == std::string_view::npos;
}

[[noreturn]] void throw_at_row(const TextTable& table, std::size_t row, std::string_view message) {
  throw InvalidInput(std::format("line {}: {}", table.get_line_number(row), message));
}

/// The row and column of the first cell that satisfies `predicate`.
template <class Predicate>
std::optional<std::pair<std::size_t, std::size_t>> find_cell(const TextTable& table, Predicate predicate) {
  for (std::size_t row = 0; row < table.get_row_count(); ++row) {
    for (std::size_t column = 0; column < table.get_column_count(); ++column) {
      if (predicate(table.get_cell(row, column))) return std::pair{row, column};
    }
  }
  return std::nullopt;
}

Cells get_first_row(const TextTable& table, std::size_t from = 0) {
  Cells cells;
  for (std::size_t column = from; column < table.get_column_count(); ++column)
    cells.push_back(table.get_cell(0, column));
  return cells;
}

Cells get_first_column(const TextTable& table, std::size_t from = 0) {
  Cells cells;
  for (std::size_t row = from; row < table.get_row_count(); ++row) cells.push_back(table.get_cell(row, 0));
  return cells;
}

bool has_only_integers(const TextTable& table) {
  return !find_cell(table, [](std::string_view cell) { return !parse_integer(cell); });
}

/// Rejects other text formats, whose numbers would be misread as a table.
void reject_other_formats(std::string_view text, Layout layout) {
  if (text.starts_with("%%MatrixMarket")) {
    throw InvalidInput("it is in the Matrix Market format: load it with scipy.io.mmread, and save it as NPY");
  }
  constexpr std::string_view octave_type = "\n# type: ";
  const std::size_t type = text.find(octave_type);
  if (type == std::string_view::npos || !text.contains("# name: ")) return;
  const std::string_view remainder = text.substr(type + octave_type.size());
  const bool is_table = remainder.starts_with("matrix") || remainder.starts_with("float matrix") ||
                        (layout == Layout::numbers && remainder.starts_with("diagonal matrix"));
  if (!is_table || remainder.contains(octave_type) || remainder.contains("\n# ndims: ")) {
    throw InvalidInput("it is in Octave's text format, and is not one plain matrix: save it with -v7");
  }
}

/// Whether the numbers in `cells` may identify rows: distinct integers, or three or more increasing values.
bool may_identify_rows(const Cells& cells) {
  std::vector<double> values;
  for (const std::string_view cell : cells) values.push_back(parse_cell(cell).value_or(0).real());
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return false;
  const bool is_increasing = values.size() >= 3 && std::ranges::is_sorted(values);
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end() &&
         (is_increasing ||
          std::ranges::all_of(cells, [](std::string_view cell) { return parse_integer(cell).has_value(); }));
}

/// Whether the first column is an index for which the header has no cell, as R's write.table and pandas with
/// index_label=False write it. Throws if that header may also be a title.
bool has_index_without_heading(const TextTable& table) {
  const std::optional<std::string_view> header = table.get_short_header();
  if (!header) return false;
  const std::string_view first_line = trim(table.get_line_text(0));
  const bool is_only_index_quoted = first_line.starts_with('"') && std::ranges::count(first_line, '"') == 2 &&
                                    !table.get_cell(0, 0).contains(',');
  if (is_only_index_quoted) return true;
  const Cells column = get_first_column(table);
  const bool is_sequence = column.size() > 1 && (is_sequence_from(0, column) || is_sequence_from(1, column));
  const bool has_separated_cells = !table.is_separated_by_whitespace() && table.get_column_count() > 2;
  if (is_sequence && (has_separated_cells || !has_only_integers(table))) return true;
  if (!has_separated_cells && is_label(split(*header, whitespace).front()) && !may_identify_rows(column))
    return false;
  throw InvalidInput(std::format(
      "line {}: {} has one cell fewer than the rows, so the first column may be an index. If so, save with "
      "index=False or row.names=FALSE. If it is data, put # before this line",
      table.get_line_number(0) - 1, format_excerpt(*header)));
}

/// pandas and R leave the corner empty, or omit it, when they write both a header and an index.
void drop_labels(TextTable& table) {
  if (table.get_column_count() < 2) return;
  const auto is_index = [](const Cells& cells) {
    return is_sequence_from(0, cells) || is_sequence_from(1, cells) || are_labels(cells);
  };
  if (table.get_row_count() > 1 && table.get_cell(0, 0).empty() && is_index(get_first_row(table, 1)) &&
      is_index(get_first_column(table, 1))) {
    table.drop_first_row();
    table.drop_first_column();
  } else if (table.get_heading(0) == "" || table.get_heading(0) == "Unnamed: 0" ||
             are_labels(get_first_column(table)) || has_index_without_heading(table)) {
    table.drop_first_column();
  }
}

/// Whether the first row or column may be an index. Short sequences such as 0, 1 or 1, 2, 3 are common in
/// integer data, so they count only if the table also has non-integers.
bool may_be_index(const Cells& cells, bool all_integers) {
  if (is_sequence_from(0, cells)) return cells.size() != 2 || !all_integers;
  return is_sequence_from(1, cells) && cells.size() >= (all_integers ? 5 : 3);
}

void reject_possible_index(const TextTable& table) {
  const bool all_integers = has_only_integers(table);
  // A sorted column may begin with several zeros.
  const bool has_repeated_zero =
      table.get_column_count() == 1 && std::ranges::count(get_first_column(table), "0") > 1;
  if (table.get_row_count() > 1 && !table.get_heading(0) && !has_repeated_zero &&
      may_be_index(get_first_row(table), all_integers)) {
    throw_at_row(
        table, 0,
        std::format(
            "{} may be a header that numbers the columns, as pandas writes it. If so, put # before it, or "
            "save with header=False. If it is data, write {}.0",
            format_excerpt(trim(table.get_line_text(0))), table.get_cell(0, 0)));
  }
  if (table.get_row_count() > 1 && table.get_column_count() > 1 &&
      may_be_index(get_first_column(table), all_integers)) {
    throw_at_row(
        table, 0,
        std::format(
            "the first column may number the rows. If so, remove it, or save with index=False. If it is "
            "data, write {}.0",
            table.get_cell(0, 0)));
  }
}

/// Whether a row of comma-separated integers may be decimal numbers split at their decimal commas.
bool may_have_decimal_commas(const TextTable& table, std::size_t row) {
  const auto commas = std::ranges::count(table.get_line_text(row), ',');
  std::ptrdiff_t commas_before_space = 0;
  for (const std::string_view token : split(table.get_line_text(row), " "))
    commas_before_space += token.ends_with(',') ? 1 : 0;
  const bool two_kinds_of_comma = commas_before_space > 0 && commas > 2 * commas_before_space;

  bool padded = false;
  std::size_t fractions = 0;
  for (std::size_t column = 1; column < table.get_column_count(); ++column) {
    const std::string_view before = table.get_cell(row, column - 1);
    const std::string_view after = table.get_cell(row, column);
    if (!is_digits(after) || after.size() < 2) continue;
    padded = padded || after.starts_with('0');
    if (column % 2 == 1 && (before == "0" || before == "-0")) ++fractions;
  }
  const bool mostly_fractions =
      table.get_column_count() % 2 == 0 && 4 * fractions >= table.get_column_count();
  return two_kinds_of_comma || padded || (table.get_row_count() == 1 && mostly_fractions);
}

/// A comma inside a cell is a decimal comma, unless it may group thousands.
void reject_ambiguous_commas(const TextTable& table) {
  const bool has_points =
      find_cell(table, [](std::string_view cell) { return cell.contains('.'); }).has_value();
  for (std::size_t row = 0; row < table.get_row_count() && table.is_separated_by_commas() && !has_points;
       ++row) {
    if (!may_have_decimal_commas(table, row)) continue;
    throw_at_row(
        table, row,
        std::format("in {}, some commas may be decimal commas. Write decimals with a point, or separate the "
                    "values by semicolons",
                    format_excerpt(trim(table.get_line_text(row)))));
  }
  const auto comma = find_cell(table, [](std::string_view cell) { return cell.contains(','); });
  const auto has_unambiguous_decimal_comma = [](std::string_view cell) {
    const std::vector<std::string_view> groups = split(cell.substr(cell.starts_with('-') ? 1 : 0), ",");
    return groups.size() == 2 && (groups[0] == "0" || groups[0].size() > 3 || groups[1].size() != 3);
  };
  if (!comma || (!has_points && find_cell(table, has_unambiguous_decimal_comma))) return;
  throw_at_row(
      table, comma->first,
      std::format("the comma in {} may mark decimals or thousands. Write decimals with a point, and no "
                  "thousands separators",
                  format_excerpt(table.get_cell(comma->first, comma->second))));
}

/// Blank lines between equal blocks of rows usually denote a stack of matrices.
void reject_stacked_blocks(const TextTable& table) {
  const auto follows_gap = [&](std::size_t row) {
    return table.get_line_number(row) > table.get_line_number(row - 1) + 1;
  };
  std::size_t block = 1;
  while (block < table.get_row_count() && !follows_gap(block)) ++block;
  if (block == 1 || block == table.get_row_count() || table.get_row_count() % block != 0) return;
  for (std::size_t row = 1; row < table.get_row_count(); ++row) {
    if (follows_gap(row) != (row % block == 0)) return;
  }
  throw_at_row(
      table, block,
      std::format("gaps cut the rows into blocks of {}, which may be a stack. Save a stack as NPY or MAT, or "
                  "remove the gaps from one matrix",
                  block));
}

Array parse_cells(const TextTable& table) {
  const auto is_complex = [](std::string_view cell) {
    return cell.find_first_of("ij") != std::string_view::npos;
  };
  Array array{
      .shape = {static_cast<Index>(table.get_row_count()), static_cast<Index>(table.get_column_count())},
      .values = {},
      .field = find_cell(table, is_complex) ? Field::complex : Field::real};
  for (std::size_t row = 0; row < table.get_row_count(); ++row) {
    for (std::size_t column = 0; column < table.get_column_count(); ++column) {
      const std::string_view cell = table.get_cell(row, column);
      if (cell.empty()) throw_at_row(table, row, std::format("value {} of the row is missing", column + 1));
      const std::complex<double> number = parse_cell(cell).value_or(quiet_nan);
      if (!std::isfinite(number.real()) || !std::isfinite(number.imag())) {
        throw_at_row(table, row,
                     format_excerpt(cell) +
                         " is not a finite number. Decimals take a point, and a comment needs # before it");
      }
      array.values.push_back(number.real());
      if (array.field == Field::complex) array.values.push_back(number.imag());
    }
  }
  return array;
}

}  // namespace

Array parse_numbers(std::string_view text, Layout layout) {
  reject_other_formats(text, layout);
  TextTable table(text);
  if (table.get_row_count() == 0 || table.get_column_count() == 0) throw InvalidInput("it holds no numbers");
  drop_labels(table);
  if (layout == Layout::numbers && table.get_row_count() > 1 && table.get_column_count() > 1) {
    throw_at_row(table, 1,
                 "expected one column or one row of numbers, with points for decimals and no index");
  }
  Array array = parse_cells(table);
  reject_ambiguous_commas(table);
  reject_possible_index(table);
  if (layout == Layout::matrices) reject_stacked_blocks(table);
  return array;
}

}  // namespace haarvest
