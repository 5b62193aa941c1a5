// The definitions of the result variables, shared by the file, the table, the CSV and Python.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "haarvest/statistics/summary.hpp"
#include "runner/result_file/dataset_writer.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

/// A view of one point. The Results must outlive it.
struct PointView {
  Summary summary;
  const PointSetup& setup;
  const TrialStatistics& statistics;
  const Prediction& prediction;  ///< all NaN if not known
  std::string_view status;
};

std::vector<PointView> make_point_views(const Results& results);

template <class Source, class Result = Value>
struct Variable : Label {
  std::function<Result(const Source&)> get;
};

using RowVariable = Variable<PointView, std::vector<double>>;

/// The scalar variables of a point: simulation, then diagnostics, then theory.
std::vector<Variable<PointView>> list_point_variables(const Results& results);
/// One variable for each diagnostic that a decoder reported.
std::vector<Variable<PointView>> list_diagnostic_variables(const Results& results);
const std::vector<Variable<Prediction>>& get_theory_variables();
const std::vector<Variable<Thresholds>>& get_threshold_variables();
/// A short trace is implicitly padded with its last value. An unknown one is empty.
const std::vector<RowVariable>& get_trace_variables();
/// The variables with one value per trial record.
const std::vector<RowVariable>& get_trial_variables();

inline const Label iteration_label = {"iteration", "iteration"};
inline const Label trial_label = {"trial", "number of the trial"};
inline const Label quantile_label = {"quantile", "share of the trials"};
inline const Label mse_quantiles_label = {"mse_quantiles",
                                          "squared error that this share of trials stay below"};
inline const Label worst_label = {"worst", "place among the worst trials"};
inline const Label worst_trials_label = {"worst_trials", "numbers of the worst trials, for haarvest replay"};
/// The dimension that replaces the refined axis in the group `curves`.
inline constexpr const char* fine_dimension = "fine";

/// Whether result files reserve `name` for a variable, a dimension or a group, whatever their job.
bool is_reserved_name(std::string_view name);

/// The index of the trial at the zero-based `rank` among the worst, or integer_fill_value.
std::int64_t get_worst_trial(const TrialStatistics& stats, std::size_t rank);

/// The name, help text and units of a job key.
Label make_key_label(const std::string& key);

/// One for each point of the grid without the axis that `thresholds` names, which the job must set.
std::vector<Thresholds> get_thresholds(const Results& results);

}  // namespace haarvest
