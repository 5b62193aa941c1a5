#include <format>
#include <print>

#include "haarvest/text/join.hpp"
#include "runner/result_file/variables.hpp"
#include "runner/terminal/table.hpp"
#include "runner/terminal/table_columns.hpp"

namespace haarvest {
namespace {

std::string format_variable_cell(const Value& value) {
  return format_csv_cell(value == Value(integer_fill_value) ? quiet_nan : value);
}

std::vector<std::string> make_headings(const Job& job, const std::vector<Variable<PointView>>& variables) {
  std::vector<std::string> names;
  names.reserve(job.axes.size());
  for (const Axis& axis : job.axes) names.push_back(format_csv_cell(axis.key));
  for (const Label& label : variables) names.push_back(format_csv_cell(label.name));
  for (const double probability : quantile_probabilities)
    names.push_back("mse_quantile_" + to_string(probability));
  for (std::size_t index = 1; index <= TrialStatistics::max_worst_trials; ++index) {
    names.push_back(std::format("worst_trial_{}", index));
  }
  if (job.get_options().thresholds_key) {
    for (const Label& label : get_threshold_variables()) names.push_back(label.name);
  }
  return names;
}

/// The thresholds of the curve through each point. Empty if the job does not set `thresholds`.
std::vector<Thresholds> get_thresholds_by_point(const Results& results) {
  const Job& job = results.job;
  const std::optional<std::string> key = job.get_options().thresholds_key;
  if (!key) return {};
  const std::vector<Thresholds> by_curve = get_thresholds(results);
  std::vector<Thresholds> by_point(job.size());
  for (std::size_t p = 0; p < job.size(); ++p) by_point[p] = by_curve[get_row_index(job, *key, p)];
  return by_point;
}

}  // namespace

void print_csv(const Results& results, std::FILE* stream) {
  const Job& job = results.job;
  const std::vector<PointView> points = make_point_views(results);
  const std::vector<Thresholds> thresholds = get_thresholds_by_point(results);
  const std::vector<Variable<PointView>> variables = list_point_variables(results);
  std::println(stream, "{}", join(make_headings(job, variables), ","));

  std::vector<std::string> cells;
  const auto add = [&](const auto& list, const auto& source) {
    for (const auto& variable : list) cells.push_back(format_variable_cell(variable.get(source)));
  };
  for (std::size_t p = 0; p < points.size(); ++p) {
    cells = format_csv_coordinates(job, p);
    add(variables, points[p]);
    for (const double quantile : compute_mse_quantiles(points[p].statistics))
      cells.push_back(format_variable_cell(quantile));
    for (std::size_t index = 0; index < TrialStatistics::max_worst_trials; ++index) {
      cells.push_back(format_variable_cell(get_worst_trial(points[p].statistics, index)));
    }
    if (!thresholds.empty()) add(get_threshold_variables(), thresholds[p]);
    std::println(stream, "{}", join(cells, ","));
  }
}

}  // namespace haarvest
