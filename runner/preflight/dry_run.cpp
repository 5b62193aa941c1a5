#include "runner/preflight/dry_run.hpp"

#include <algorithm>
#include <cmath>
#include <print>

#include "haarvest/experiment/model.hpp"
#include "runner/execution/compute_thread.hpp"
#include "runner/job_file/named_arrays.hpp"
#include "runner/preflight/fft_plans.hpp"
#include "runner/preflight/memory_check.hpp"
#include "runner/process/clock.hpp"
#include "runner/process/signal_handling.hpp"
#include "runner/scheduler/scheduler.hpp"
#include "runner/terminal/progress.hpp"

namespace haarvest {
namespace {

constexpr double min_sampling_seconds = 1;
constexpr double max_sampling_seconds = 10;
constexpr std::size_t points_to_time = 100;

/// Measuring FFT plans for long transforms is slow, so only the first few are measured. The others use cached
/// plans or FFTW's heuristic, which biases the time estimate upwards.
void select_plans_within_budget(const Results& results, const GridCostEstimate& cost) {
  double remaining_length = 1 << 16;
  std::vector<RepresentativePoint> representatives = cost.representatives;
  for (RepresentativePoint& representative : representatives) {
    remaining_length -= static_cast<double>(make_model(results.job.get_point(representative.point)).inputs);
    if (remaining_length < 0) representative.trials = 0;
  }
  select_fft_plans(results.job, representatives, results.wisdom, CacheAccess::read);
}

bool has_stop_rule(const StopRule& rule) { return rule.errors || rule.has_checks(); }

void throw_if_failed(const Report& report) {
  if (report.invalid_input) throw InvalidInput(report.failure);
  if (!report.failure.empty()) throw std::runtime_error(report.failure);
}

/// Runs the job's first trials as a real run would, and returns the seconds of the completed ones.
double run_sample_trials(const Job& job, Scheduler& scheduler) {
  const TrialPool& pool = scheduler.get_trial_pool();
  const std::size_t target_point_count = std::min(job.size(), pool.get_timed_point_count() + points_to_time);
  ComputeThread compute_thread(job);
  const double start = get_wall_seconds();
  double compute_seconds = 0;
  while (!scheduler.is_complete() && get_stop_reason().empty()) {
    const double elapsed = get_wall_seconds() - start;
    if (elapsed >
        (pool.get_timed_point_count() < target_point_count ? max_sampling_seconds : min_sampling_seconds))
      break;
    while (std::optional<Assignment> next = scheduler.assign_task(elapsed))
      compute_thread.push(std::move(next->task));
    std::optional<Report> report = compute_thread.pop(0.02);
    if (!report) continue;
    throw_if_failed(*report);
    compute_seconds += report->seconds;
    scheduler.accept_report(0, std::move(*report));
  }
  return compute_seconds;
}

/// The points that stop on an error count and have no error yet, so that only `trials` bounds their
/// cost.
std::ptrdiff_t count_unbounded_points(const Results& results, const StopRule& rule) {
  if (!rule.errors || rule.has_checks()) return 0;
  return std::ranges::count_if(results.point_statistics, [&](const TrialStatistics& statistics) {
    return statistics.frame_errors == 0 && statistics.trials > 0 && statistics.trials < rule.trials;
  });
}

void print_trials_estimate(const Results& results, const StopRule& rule, Scheduler& scheduler) {
  const TrialPool& pool = scheduler.get_trial_pool();
  const std::size_t unfinished_count = pool.get_unfinished_point_count();
  const double start = get_wall_seconds();
  const double seconds = run_sample_trials(results.job, scheduler) + pool.get_outstanding_seconds();
  if (std::isinf(seconds)) {
    const double elapsed = get_wall_seconds() - start;
    const double trials = static_cast<double>(unfinished_count) * rule.estimate_trials({});
    std::println("core-hours:       more than {:.3g}, as no trial ended within {}", trials * elapsed / 3600,
                 format_duration(elapsed));
    return;
  }
  const std::ptrdiff_t unbounded_count = count_unbounded_points(results, rule);
  std::println("core-hours:       {:.3g} ({} on one core), from {} timed trials", seconds / 3600,
               format_duration(seconds), pool.get_committed_trials());
  if (unbounded_count > 0) {
    std::println("                  perhaps far more, as {} of the points had no error in them",
                 unbounded_count);
  }
  if (has_stop_rule(rule) && !scheduler.is_complete()) {
    std::println("                  up to {:.3g} if no point meets its stop rule",
                 pool.compute_max_seconds() / 3600);
  }
}

/// The duration of a theory task; empty if it has not finished by `deadline`.
std::optional<double> time_theory(ComputeThread& compute_thread, TheoryTask theory, double deadline) {
  compute_thread.push({.blocks = {}, .theory = std::move(theory)});
  while (get_stop_reason(deadline).empty()) {
    if (const std::optional<Report> report = compute_thread.pop(0.02)) {
      throw_if_failed(*report);
      return report->seconds;
    }
  }
  return {};
}

/// Times a scattered sample of each stage's items, and extrapolates.
void print_theory_estimate(Results& results) {
  constexpr std::size_t min_items = 3;
  constexpr std::size_t max_items = 50;
  const TheoryPlan plan(results.job, results.predictions, results.curves);
  ComputeThread compute_thread(results.job);
  const double deadline = get_wall_seconds() + max_sampling_seconds;
  double seconds = 0;
  for (const TheoryStage& stage : plan.get_stages()) {
    const std::size_t stride = compute_scatter_stride(stage.items);
    std::vector<double> times;
    double sampled_seconds = 0;
    while (times.size() <
           std::min(stage.items, sampled_seconds < min_sampling_seconds / 3 ? max_items : min_items)) {
      const auto time =
          time_theory(compute_thread, stage.make_task(times.size() * stride % stage.items), deadline);
      if (!time) {
        std::println("theory:           more than {} on one core", format_duration(max_sampling_seconds));
        return;
      }
      times.push_back(*time);
      sampled_seconds += *time;
    }
    seconds += sampled_seconds;
    // The first item also builds shared tables, so it is excluded from the mean.
    if (times.size() < stage.items) {
      seconds += (sampled_seconds - times.front()) / static_cast<double>(times.size() - 1) *
                 static_cast<double>(stage.items - times.size());
    }
  }
  std::println("theory:           {:.3g} core-hours more ({} on one core)", seconds / 3600,
               format_duration(seconds));
}

}  // namespace

void perform_dry_run(Results results, const MemoryLimits& memory) {
  const Job& job = results.job;
  const StopRule rule = StopRule::parse(job.fixed);
  const GridCostEstimate cost = estimate_grid_cost(results);
  Scheduler scheduler(results.point_statistics, rule, cost.sizes, nullptr, 1, cost.lane_counts);

  std::println("points:           {}, of which {} need trials", job.size(),
               scheduler.get_trial_pool().get_unfinished_point_count());
  for (const Axis& axis : job.axes) {
    std::println("  {:<15} {} values, from {} to {}", axis.key, axis.values.size(),
                 to_string(axis.values.front()), to_string(axis.values.back()));
  }
  for (const std::string& line : describe_input_arrays(job)) std::println("input:            {}", line);
  std::println("trials per point: {}{}", has_stop_rule(rule) ? "at most " : "", rule.trials);
  std::println("memory per rank:  {}", describe_memory(job, cost.per_rank));
  if (cost.statistics.max_bytes > 1e6)
    std::println("rank 0 also:      {}", describe_memory(job, cost.statistics));
  std::fflush(stdout);
  check_memory(job, cost, memory);

  select_plans_within_budget(results, cost);
  print_trials_estimate(results, rule, scheduler);
  print_theory_estimate(results);
}

}  // namespace haarvest
