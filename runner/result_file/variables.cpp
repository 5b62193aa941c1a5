#include "runner/result_file/variables.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "haarvest/registry/registry.hpp"
#include "haarvest/statistics/stop_rule.hpp"

namespace haarvest {
namespace {

/// A getter that follows the chain of member pointers `members`.
template <class Source>
auto make_getter(auto... members) {
  return [members...](const Source& source) -> Value { return (source.*....*members); };
}

auto make_statistics_getter(auto member) {
  return [member](const PointView& point) -> Value { return point.statistics.*member; };
}

auto make_summary_getter(auto... members) { return make_getter<PointView>(&PointView::summary, members...); }

auto make_record_getter(auto member) {
  return [member](const PointView& point) {
    return std::vector<double>(std::from_range,
                               std::views::transform(point.statistics.trial_records, member));
  };
}

// clang-format off
const std::vector<Variable<PointView>>& get_simulation_variables() {
  static const std::vector<Variable<PointView>> variables = {
      {{"trials", "trials done"}, make_statistics_getter(&TrialStatistics::trials)},
      {{"diverged", "trials that diverged"}, make_statistics_getter(&TrialStatistics::diverged)},
      {{"unconverged", "trials that used every iteration without converging"}, make_statistics_getter(&TrialStatistics::unconverged)},
      {{"mse", "mean squared error"}, make_summary_getter(&Summary::mse, &Interval::mean)},
      {{"mse_stderr", "standard error of the MSE"}, make_summary_getter(&Summary::mse_stderr)},
      {{"mse_low", "lower end of the 95% interval of the MSE"}, make_summary_getter(&Summary::mse, &Interval::low)},
      {{"mse_high", "upper end of the 95% interval of the MSE"}, make_summary_getter(&Summary::mse, &Interval::high)},
      {{"mse_median", "median squared error of a trial"}, make_summary_getter(&Summary::mse_median)},
      {{"nmse", "normalised mean squared error"}, make_summary_getter(&Summary::nmse)},
      {{"aligned_nmse", "NMSE after the best scaling"}, make_summary_getter(&Summary::aligned_nmse)},
      {{"success_rate", "share of trials within success_mse"}, make_summary_getter(&Summary::success_rate)},
      {{"ber", "bit error rate"}, make_summary_getter(&Summary::ber, &Interval::mean)},
      {{"ber_stderr", "standard error of the BER"}, make_summary_getter(&Summary::ber_stderr)},
      {{"ber_low", "lower end of the 95% interval of the BER"}, make_summary_getter(&Summary::ber, &Interval::low)},
      {{"ber_high", "upper end of the 95% interval of the BER"}, make_summary_getter(&Summary::ber, &Interval::high)},
      {{"bit_errors", "bit errors"},
       [](const PointView& point) -> Value { return point.setup.bits > 0 ? point.statistics.get_final_totals().bit_errors : integer_fill_value; }},
      {{"fer", "share of trials with a bit error"}, make_summary_getter(&Summary::fer)},
      {{"ser", "symbol error rate"}, make_summary_getter(&Summary::ser, &Interval::mean)},
      {{"ser_low", "lower end of the 95% interval of the SER"}, make_summary_getter(&Summary::ser, &Interval::low)},
      {{"ser_high", "upper end of the 95% interval of the SER"}, make_summary_getter(&Summary::ser, &Interval::high)},
      {{"iterations_mean", "mean iterations of a trial"}, make_summary_getter(&Summary::iterations_mean)},
      {{"seconds", "time spent on trials, over all ranks", "s"}, make_statistics_getter(&TrialStatistics::seconds)},
      {{"status", "why the point ended, or that it has not"},
       [](const PointView& point) -> Value { return std::string(point.status); }},
      {{"noise_variance", "noise variance"},
       [](const PointView& point) -> Value { return point.setup.noise_variance; }},
      {{"outputs_used", "length of y"}, [](const PointView& point) -> Value { return point.setup.outputs; }},
      {{"revisions", "revisions of the code that made the trials"},
       [](const PointView& point) -> Value { return point.setup.revisions.get_text(); }},
  };
  return variables;
}
// clang-format on

/// A user-defined decoder may report any name, including one that is reserved or invalid in HDF5.
Label make_diagnostic_label(std::string name, const Job& job) {
  std::ranges::replace(name, '/', '_');
  if (name.starts_with("learned_")) {
    const Label key = make_key_label(name.substr(name.find('_') + 1));
    if (job.find_axis(name) == nullptr) return {name, "mean of the learned " + key.name, key.units};
  }
  const bool is_usable =
      !name.empty() && name != "." && !is_reserved_name(name) && job.find_axis(name) == nullptr;
  return {is_usable ? name : "reported_" + name, "mean over trials of " + name};
}

}  // namespace

std::vector<PointView> make_point_views(const Results& results) {
  static const Prediction missing_prediction;
  const std::vector<Status> statuses = get_point_statuses(results);
  std::vector<PointView> points;
  points.reserve(results.point_statistics.size());
  for (std::size_t p = 0; p < results.point_statistics.size(); ++p) {
    const TrialStatistics& stats = results.point_statistics[p];
    const std::optional<Prediction>& prediction = results.predictions[p];
    const std::string_view status =
        results.pooled_seeds.empty() ? status_names[static_cast<std::size_t>(statuses[p])] : "pooled";
    points.push_back({compute_summary(stats), results.setups[p], stats,
                      prediction ? *prediction : missing_prediction, status});
  }
  return points;
}

std::vector<Variable<PointView>> list_diagnostic_variables(const Results& results) {
  std::set<std::string> diagnostics;
  for (const TrialStatistics& stats : results.point_statistics) {
    for (const DiagnosticSum& diagnostic : stats.diagnostics) diagnostics.insert(diagnostic.name);
  }
  std::vector<Variable<PointView>> variables;
  variables.reserve(diagnostics.size());
  for (const std::string& name : diagnostics) {
    variables.push_back({make_diagnostic_label(name, results.job), [name](const PointView& point) -> Value {
                           return compute_diagnostic_mean(point.statistics, name);
                         }});
  }
  return variables;
}

std::vector<Variable<PointView>> list_point_variables(const Results& results) {
  std::vector<Variable<PointView>> variables = get_simulation_variables();
  variables.append_range(list_diagnostic_variables(results));
  for (const Variable<Prediction>& theory : get_theory_variables()) {
    variables.push_back({theory, [&theory](const PointView& point) { return theory.get(point.prediction); }});
  }
  return variables;
}

const std::vector<Variable<Prediction>>& get_theory_variables() {
  static const std::vector<Variable<Prediction>> variables = [] {
    std::vector<Variable<Prediction>> list;
    Prediction::for_each_variable(
        [&](const char* name, const char* description, const char* units, auto... members) {
          list.push_back({{name, description, units}, make_getter<Prediction>(members...)});
        });
    return list;
  }();
  return variables;
}

const std::vector<Variable<Thresholds>>& get_threshold_variables() {
  static const std::vector<Variable<Thresholds>> variables = [] {
    std::vector<Variable<Thresholds>> list;
    Thresholds::for_each_variable([&](const std::string& name, const char* description, auto member) {
      list.push_back({{"threshold_" + name, description}, make_getter<Thresholds>(member)});
    });
    return list;
  }();
  return variables;
}

// clang-format off
const std::vector<RowVariable>& get_trace_variables() {
  static const std::vector<RowVariable> variables = {
      {{"mse_trace", "mean squared error after each iteration"},
       [](const PointView& point) { return compute_mse_trace(point.statistics); }},
      {{"ber_trace", "bit error rate after each iteration"},
       [](const PointView& point) { return compute_ber_trace(point.statistics); }},
      {{"theory_mse_trace", "predicted MSE after each iteration"},
       [](const PointView& point) { return point.prediction.decoder.mse_trace; }},
      {{"theory_ber_trace", "predicted BER after each iteration"},
       [](const PointView& point) { return point.prediction.decoder.ber_trace; }},
  };
  return variables;
}

const std::vector<RowVariable>& get_trial_variables() {
  static const std::vector<RowVariable> variables = {
      {{"trial_mse", "squared error of each trial"}, make_record_getter(&TrialRecord::mse)},
      {{"trial_bit_errors", "bit errors of each trial"},
       [](const PointView& point) {
         return point.setup.bits > 0 ? make_record_getter(&TrialRecord::bit_errors)(point) : std::vector<double>();
       }},
      {{"trial_iterations", "iterations of each trial"}, make_record_getter(&TrialRecord::iterations)},
  };
  return variables;
}
// clang-format on

bool is_reserved_name(std::string_view name) {
  const auto is_in = [&](const auto&... lists) {
    return (std::ranges::contains(lists, name, &Label::name) || ...);
  };
  const std::vector<Label> others = {iteration_label,     trial_label, quantile_label,
                                     mse_quantiles_label, worst_label, worst_trials_label};
  return name == "curves" || name == "pooled" || name == "state" || name == fine_dimension ||
         is_in(others, get_simulation_variables(), get_theory_variables(), get_threshold_variables(),
               get_trace_variables(), get_trial_variables());
}

std::int64_t get_worst_trial(const TrialStatistics& stats, std::size_t rank) {
  return rank < stats.worst_trials.size() ? stats.worst_trials[rank].trial : integer_fill_value;
}

Label make_key_label(const std::string& key) {
  const Key* declared = find_key(key);
  return declared == nullptr ? Label{key, key} : Label{key, declared->help, declared->units};
}

std::vector<Thresholds> get_thresholds(const Results& results) {
  if (!results.curves.thresholds.empty()) return results.curves.thresholds;
  const std::string key = results.job.get_options().thresholds_key.value();
  return std::vector<Thresholds>(remove_axis(results.job, key).size());
}

}  // namespace haarvest
