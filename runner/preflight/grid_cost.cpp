#include "runner/preflight/grid_cost.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <tuple>

#include "haarvest/decoders/algorithm.hpp"
#include "haarvest/experiment/experiment.hpp"
#include "haarvest/experiment/operator_options.hpp"
#include "haarvest/statistics/stop_rule.hpp"
#include "runner/process/clock.hpp"
#include "runner/scheduler/task.hpp"

namespace haarvest {
namespace {

using Transform = std::tuple<std::string, Index, Precision>;
using PointClass = std::tuple<Transform, Index, std::string, std::string, std::string>;

/// The program and its libraries, and the job's input files.
double estimate_fixed_memory(const Job& job) {
  double bytes = 30e6;
  for (const auto& [name, array] : job.fixed.arrays)
    bytes += static_cast<double>(array->values.size() * sizeof(double));
  return bytes;
}

/// A trial is certain to use all its iterations only if `tolerance` is 0.
MemoryRequirement estimate_statistics_memory(const Model& model) {
  const auto compute_bytes = [&](Index iterations) {
    return sizeof(TrialStatistics) +
           estimate_statistics_bytes(model.parameters.with("iterations", std::int64_t{iterations}));
  };
  const double max_bytes = compute_bytes(get_iteration_limit(model));
  return {model.options.tolerance == 0 ? max_bytes : compute_bytes(1), max_bytes};
}

MemoryRequirement estimate_trial_memory(Model model) {
  const double max_bytes = estimate_memory(model);
  model.options.max_iterations = 1;
  const double initial_bytes = estimate_memory(model);
  // For a lazy matrix, the estimate reserves several products ahead, and can be twice the actual use.
  return {initial_bytes < 0.9 * max_bytes ? initial_bytes / 2 : initial_bytes, max_bytes};
}

}  // namespace

GridCostEstimate estimate_grid_cost(const Results& results) {
  const Job& job = results.job;
  const StopRule rule = StopRule::parse(job.fixed);
  const auto is_unfinished = [&](const TrialStatistics& statistics) {
    return rule.get_status(statistics) == Status::unfinished;
  };
  GridCostEstimate cost;
  cost.sizes.assign(job.size(), 1);
  cost.lane_counts.assign(job.size(), 1);
  const double fixed = estimate_fixed_memory(job);
  cost.per_rank = {fixed, fixed};
  if (std::ranges::none_of(results.point_statistics, is_unfinished)) return cost;

  // Under a stop rule, a point seldom terminates within ten times its minimum trial count.
  const double trials = std::min(static_cast<double>(rule.trials), 10 * rule.estimate_trials({}));
  std::set<Transform> started;
  std::map<PointClass, RepresentativePoint> representative_by_class;
  for (std::size_t point = 0; point < job.size(); ++point) {
    Model model = make_model(job.get_point(point));
    const Transform transform{model.matrix_name, model.inputs, make_usage(model).precision};
    cost.sizes[point] = static_cast<double>(model.inputs + model.outputs);
    if (runs_in_lanes(model)) cost.lane_counts[point] = group_size;
    if (results.point_statistics[point].trials > 0) started.insert(transform);
    if (!is_unfinished(results.point_statistics[point])) continue;

    const PointClass point_class{transform, model.outputs, model.prior_name, model.channel_name,
                                 model.decoder_name};
    representative_by_class.try_emplace(point_class, RepresentativePoint{.point = point})
        .first->second.trials += trials;
    const MemoryRequirement statistics = estimate_statistics_memory(model);
    cost.statistics.min_bytes += statistics.min_bytes;
    cost.statistics.max_bytes += statistics.max_bytes;
    const MemoryRequirement trial = estimate_trial_memory(std::move(model));
    if (fixed + trial.min_bytes > cost.per_rank.min_bytes) cost.largest_point = point;
    cost.per_rank.min_bytes = std::max(cost.per_rank.min_bytes, fixed + trial.min_bytes);
    cost.per_rank.max_bytes = std::max(cost.per_rank.max_bytes, fixed + trial.max_bytes);
  }
  for (auto& [point_class, representative] : representative_by_class) {
    representative.started = started.contains(std::get<Transform>(point_class));
    cost.representatives.push_back(representative);
  }
  return cost;
}

void validate_experiments(const Job& job, const std::vector<RepresentativePoint>& representatives) {
  const double deadline = get_wall_seconds() + 1;
  for (const RepresentativePoint& representative : representatives) {
    if (get_wall_seconds() > deadline) return;
    try {
      make_experiment(make_model(job.get_point(representative.point)));
    } catch (const InvalidInput& error) {
      throw InvalidInput(std::format("{}: {}", format_point_name(job, representative.point), error.what()));
    }
  }
}

}  // namespace haarvest
