#include "runner/execution/task_executor.hpp"

#include <format>

#include "runner/process/clock.hpp"

namespace haarvest {
namespace {

/// Runs `action`, and records any exception in `report`, prefixed by `format_context(trials)`.
/// `get_trial_pool` names the failed trials if the exception does, and is otherwise empty.
void run_and_record_failure(Report& report, auto action, auto format_context) {
  try {
    action();
  } catch (const TrialError& error) {
    report.failure = std::format("{}: {}", format_context(error.trials), error.what());
  } catch (const std::exception& error) {
    report.invalid_input = dynamic_cast<const InvalidInput*>(&error) != nullptr;
    report.failure = std::format("{}: {}", format_context(""), describe_exception(error));
  } catch (...) {
    report.failure = std::format("{}: an exception of unknown type", format_context(""));
  }
}

}  // namespace

Report TaskExecutor::execute(const Task& task, const std::atomic<bool>& interrupted) {
  Report report;
  report.task = task.id;
  const double start = get_wall_seconds();
  if (task.is_theory()) {
    run_and_record_failure(
        report, [&] { report.theory = compute_theory(job_, task.theory); },
        [&](const std::string& /*get_trial_pool*/) {
          return "the theory from " + format_point_name(job_, task.theory.points.front()) + " on";
        });
  }

  bool may_continue = true;
  for (const Block& block : task.blocks) {
    BlockResult result;
    run_and_record_failure(
        report, [&] { result.setup_seconds = load_point(block.point); },
        [&](const std::string& /*get_trial_pool*/) {
          return std::format("{}, before trial {}", format_point_name(job_, block.point), block.first);
        });
    if (!report.failure.empty()) break;

    StatisticsAccumulator accumulator(scoring_);
    const double block_start = get_wall_seconds();
    std::int64_t trial = block.first;
    const auto run_trials = [&] {
      const std::int64_t end = block.first + block.count;
      while (may_continue && trial < end && accumulator.get_frame_errors() < block.max_frame_errors) {
        for (const TrialResult& trial_result : experiment_->run_block(trial, end - trial)) {
          if (accumulator.get_frame_errors() < block.max_frame_errors) accumulator.add(trial++, trial_result);
        }
        may_continue =
            !interrupted.load(std::memory_order_relaxed) && get_wall_seconds() - start < task.max_seconds;
      }
    };
    run_and_record_failure(report, run_trials, [&](const std::string& trials) {
      return format_point_name(job_, block.point) + ", " +
             (trials.empty() ? std::format("trial {}", trial) : trials);
    });
    result.statistics = accumulator.get_statistics();
    result.statistics.seconds = get_wall_seconds() - block_start;
    report.blocks.push_back(std::move(result));
    if (!may_continue || !report.failure.empty()) break;
  }
  report.seconds = get_wall_seconds() - start;
  return report;
}

double TaskExecutor::load_point(std::size_t point) {
  if (point_ == point) return 0;
  const double start = get_cpu_seconds();
  point_.reset();
  experiment_.reset();
  model_ = make_model(job_.get_point(point));
  scoring_ = make_scoring_options(model_);
  experiment_ = make_experiment(model_);
  point_ = point;
  return get_cpu_seconds() - start;
}

}  // namespace haarvest
