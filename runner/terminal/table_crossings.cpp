// Where each curve of a result crosses a value, for `show --at`.

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "haarvest/text/join.hpp"
#include "runner/job/strings.hpp"
#include "runner/job/values.hpp"
#include "runner/result_file/pooled.hpp"
#include "runner/result_file/variables.hpp"
#include "runner/terminal/table.hpp"
#include "runner/terminal/table_columns.hpp"

namespace haarvest {
namespace {

struct Target {
  std::string name;
  double value;

  /// Errors fall by orders of magnitude, so they are interpolated in the logarithm.
  bool is_logarithmic() const {
    const std::array<std::string_view, 5> errors = {"ber", "ser", "fer", "mse", "nmse"};
    return std::ranges::any_of(split(name, "_"),
                               [&](auto token) { return std::ranges::contains(errors, token); });
  }
};

struct CurvePoint {
  double x;
  double y;
};

/// The first crossing in ascending x. NaN if there is none, or if y = 0 prevents logarithmic interpolation.
double find_first_crossing(std::vector<CurvePoint> curve, const Target& target) {
  std::erase_if(curve,
                [](const CurvePoint& point) { return !std::isfinite(point.x) || std::isnan(point.y); });
  std::ranges::sort(curve, {}, &CurvePoint::x);
  const auto scale = [&](double y) { return target.is_logarithmic() ? std::log(y) : y; };
  for (std::size_t i = 0; i < curve.size(); ++i) {
    const CurvePoint current = curve[i];
    if (current.y == target.value) return current.x;
    if (i == 0 || (curve[i - 1].y < target.value) == (current.y < target.value)) continue;
    const CurvePoint previous = curve[i - 1];
    const double rise = scale(current.y) - scale(previous.y);
    if (!std::isfinite(rise)) return quiet_nan;
    return std::lerp(previous.x, current.x, (scale(target.value) - scale(previous.y)) / rise);
  }
  return quiet_nan;
}

Target parse_target(const std::string& text, const std::vector<Variable<PointView>>& variables,
                    const PointView& point) {
  const std::size_t equals = text.find('=');
  const auto value = equals == std::string::npos ? std::nullopt : parse_real(trim(text.substr(equals + 1)));
  if (!value || !std::isfinite(*value)) {
    throw InvalidInput(
        std::format("--at takes a variable and a number, such as ber=1e-3, not {}", format_excerpt(text)));
  }
  std::vector<std::string> names;
  for (const Variable<PointView>& variable : variables) {
    if (std::holds_alternative<double>(variable.get(point))) names.push_back(variable.name);
  }
  const std::string requested_name(trim(text.substr(0, equals)));
  const std::optional<std::string> name = find_equivalent_name(requested_name, names);
  if (!name)
    throw InvalidInput(
        std::format("--at: {} is none of {}", format_excerpt(requested_name), join(names, ", ")));
  Target target{*name, *value};
  if (target.is_logarithmic() && target.value <= 0)
    throw InvalidInput(std::format("--at: `{}` must be above 0, not {}", *name, to_string(*value)));
  return target;
}

const Axis& select_axis(const Job& job, const std::string& requested_key) {
  std::vector<std::string> numeric;
  for (const Axis& axis : job.axes) {
    if (axis.values.size() > 1 && !std::holds_alternative<std::string>(axis.values.front()))
      numeric.push_back(axis.key);
  }
  if (numeric.empty())
    throw InvalidInput("--at needs a numeric axis with two values or more, other than `seed`");
  if (requested_key.empty()) {
    const Axis* refined = find_refined_axis(job);
    return refined != nullptr && refined->values.size() > 1 ? *refined : *job.find_axis(numeric.front());
  }
  if (const auto key = find_equivalent_name(requested_key, numeric)) return *job.find_axis(*key);
  throw InvalidInput(std::format("--along must be {}, not {}", format_alternatives(numeric, "`"),
                                 format_excerpt(requested_key)));
}

/// The curves of one result along one axis. Each gives a row of the table.
class Crossings {
 public:
  Crossings(const Results& results, const std::string& at, const std::string& along)
      : results_(results),
        points_(make_point_views(results)),
        variables_(list_point_variables(results)),
        target_(parse_target(at, variables_, points_.front())),
        axis_(select_axis(results.job, along)),
        rows_(remove_axis(results.job, axis_.key)) {}

  const Target& get_target() const { return target_; }
  const std::string& get_key() const { return axis_.key; }
  const Job& get_rows() const { return rows_; }

  /// The target variable, its interval bounds and its theory, where the result has these variables.
  std::vector<std::string> get_names() const {
    const std::string& name = target_.name;
    std::vector<std::string> result = {name, name + "_low", name + "_high", "theory_" + name};
    std::erase_if(result, [&](const auto& candidate) {
      return !std::ranges::contains(variables_, candidate, &Label::name);
    });
    return result;
  }

  double find(const std::string& name, std::size_t row) const {
    return find_first_crossing(get_curve(name, row), target_);
  }

 private:
  /// Theory variables use the fine grid if it lies along `axis_`.
  std::vector<CurvePoint> get_curve(const std::string& name, std::size_t row) const {
    std::vector<CurvePoint> curve_points;
    const Curves& fine = results_.curves;
    const auto theory = std::ranges::find(get_theory_variables(), name, &Label::name);
    if (theory != get_theory_variables().end() && fine.key == axis_.key && !fine.predictions.empty()) {
      for (std::size_t v = 0; v < fine.values.size(); ++v) {
        curve_points.push_back(
            {fine.values[v], to_double(theory->get(fine.predictions[row * fine.values.size() + v]))});
      }
      return curve_points;
    }
    const auto variable = std::ranges::find(variables_, name, &Label::name);
    for (std::size_t v = 0; v < axis_.values.size(); ++v) {
      const PointView& point = points_[get_point_on_axis(results_.job, axis_.key, row, v)];
      curve_points.push_back({to_double(axis_.values[v]), to_double(variable->get(point))});
    }
    return curve_points;
  }

  const Results& results_;
  std::vector<PointView> points_;
  std::vector<Variable<PointView>> variables_;
  Target target_;
  const Axis& axis_;
  Job rows_;
};

std::string format_as_table(const Crossings& crossings) {
  std::vector<Column> columns = make_axis_columns(crossings.get_rows());
  bool missing = false;
  for (const std::string& name : crossings.get_names()) {
    Column column{escape_control_characters(name)};
    for (std::size_t row = 0; row < crossings.get_rows().size(); ++row) {
      const double abscissa = crossings.find(name, row);
      column.cells.push_back(std::isnan(abscissa) ? absent_cell : std::format("{:#.4g}", abscissa));
    }
    const auto absent = std::ranges::count(column.cells, absent_cell);
    if (name == crossings.get_target().name) missing = absent > 0;
    if (name == crossings.get_target().name || absent < std::ssize(column.cells))
      columns.push_back(std::move(column));
  }
  return std::format(
      "The {} at which each curve first crosses {}:\n{}{}", crossings.get_key(),
      to_string(crossings.get_target().value), format_columns(columns),
      missing ? "\nA dash: the curve does not cross, or it drops to 0 there and needs more trials.\n" : "");
}

std::string format_as_csv(const Crossings& crossings) {
  const Job& rows = crossings.get_rows();
  const std::vector<std::string> names = crossings.get_names();
  std::vector<std::string> cells;
  cells.reserve(rows.axes.size() + names.size());
  for (const Axis& axis : rows.axes) cells.push_back(format_csv_cell(axis.key));
  for (const std::string& name : names)
    cells.push_back(format_csv_cell(std::format("{}_at_{}", crossings.get_key(), name)));
  std::string text = std::format("{}\n", join(cells, ","));
  for (std::size_t row = 0; row < rows.size(); ++row) {
    cells = format_csv_coordinates(rows, row);
    for (const std::string& name : names) cells.push_back(format_csv_cell(crossings.find(name, row)));
    text += std::format("{}\n", join(cells, ","));
  }
  return text;
}

}  // namespace

std::string format_crossings(const Results& results, const std::string& at, const std::string& along,
                             bool csv) {
  const Results pooled = pool_seeds(results);
  const Crossings crossings(pooled, at, along);
  return csv ? format_as_csv(crossings) : format_as_table(crossings);
}

}  // namespace haarvest
