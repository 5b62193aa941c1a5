#include "runner/scheduler/scheduler.hpp"

#include <algorithm>
#include <cmath>

namespace haarvest {
namespace {

/// A worker whose task is shorter than this prefetches a second one. With a longer task, message latency is
/// negligible, and the second task would only be delayed.
constexpr double short_task_seconds = 2;
/// A task is overdue after twice its expected duration plus this grace period.
constexpr double min_grace_seconds = 0.25;
constexpr double target_theory_seconds = 0.2;

double zero_if_infinite(double seconds) { return std::isinf(seconds) ? 0 : seconds; }

}  // namespace

Scheduler::Scheduler(std::span<TrialStatistics> point_statistics, const StopRule& rule,
                     std::span<const double> sizes, TheoryPlan* theory, std::size_t workers,
                     std::span<const std::int64_t> lane_counts)
    : pool_(point_statistics, rule, sizes, workers, lane_counts), theory_(theory), workers_(workers) {
  for (std::size_t worker = 0; worker < workers; ++worker) idle_.insert(idle_.end(), worker);
}

std::optional<Assignment> Scheduler::assign_task(double now) {
  if (!start_) start_ = now;
  if (idle_.empty() && prefetching_.empty()) return {};
  const bool idle = !idle_.empty();
  const std::size_t worker = idle ? *idle_.begin() : *prefetching_.begin();
  std::optional<Task> task = reassign_overdue_task(worker, now, true);
  if (!task) task = make_task(worker, now);
  if (!task && idle) task = reassign_overdue_task(worker, now, false);
  if (!task) return {};
  workers_[worker].task_count += 1;
  workers_[worker].latest_seconds = pending_.at(task->id).seconds;
  update_idle_sets(worker);
  return Assignment{worker, std::move(*task)};
}

void Scheduler::accept_report(std::size_t worker, Report report) {
  workers_[worker].task_count -= 1;
  update_idle_sets(worker);
  const auto entry = pending_.extract(report.task);
  if (entry.empty()) return;  // another worker was faster
  const Task& task = entry.mapped().task;
  deadlines_.erase({entry.mapped().deadline, task.id});
  max_task_seconds_ = std::max(max_task_seconds_, report.seconds);
  theory_seconds_ahead_ += task.is_theory() ? report.seconds : -report.seconds;

  if (task.is_theory()) {
    theory_task_seconds_ = report.seconds;
    // Slow theory gets smaller tasks, which balance the load and lose little work when a run stops.
    const double point_budget =
        target_theory_seconds * static_cast<double>(task.theory.points.size()) / report.seconds;
    theory_points_ =
        static_cast<std::size_t>(std::clamp<double>(point_budget, 1, TheoryPlan::default_point_count));
    // A task that failed or never started terminates the run, and the next run repeats it.
    const bool computed = !report.theory.predictions.empty() || !report.theory.transitions.empty();
    if (computed) theory_->commit(task.theory, report.theory);
    return;
  }
  report.blocks.resize(task.blocks.size());
  for (std::size_t b = 0; b < task.blocks.size(); ++b)
    pool_.commit_block(task.blocks[b], std::move(report.blocks[b]));
}

void Scheduler::record_overhead(double seconds) {
  // The cap keeps one stall of the process from dominating the moving average.
  message_seconds_ += (std::min(seconds, 10 * message_seconds_) - message_seconds_) / 64;
}

bool Scheduler::is_complete() const {
  return pool_.get_unfinished_point_count() == 0 && (theory_ == nullptr || theory_->is_complete());
}

std::optional<Task> Scheduler::make_task(std::size_t worker, double now) {
  Worker& state = workers_[worker];
  const double queued = state.task_count > 0 ? state.latest_seconds : 0;
  Task task{.id = next_id_, .blocks = {}, .theory = {}};
  double seconds = 0;

  const auto issue_theory = [&] {
    std::optional<TheoryTask> theory =
        theory_ != nullptr ? theory_->issue_task(theory_points_) : std::nullopt;
    if (!theory) return false;
    task.theory = std::move(*theory);
    seconds = theory_task_seconds_;
    return true;
  };
  const auto issue_trials = [&] {
    // The last trials are not prefetched, but reserved for the first idle workers.
    if (pool_.get_available_seconds() < queued * static_cast<double>(workers_.size())) return false;
    const double target_seconds = compute_task_seconds(now);
    BlockBatch batch = pool_.issue_batch(target_seconds, state.affinity);
    task.blocks = std::move(batch.blocks);
    task.max_seconds = 1.5 * target_seconds;
    seconds = batch.seconds;
    return !task.blocks.empty();
  };
  // Theory and trials alternate, so that both get about the same time.
  if (theory_seconds_ahead_ <= 0 ? !issue_theory() && !issue_trials() : !issue_trials() && !issue_theory())
    return {};

  const double deadline = now + min_grace_seconds + 2 * (queued + zero_if_infinite(seconds));
  deadlines_.emplace(deadline, task.id);
  pending_.emplace(next_id_++, PendingTask{task, worker, seconds, now, deadline});
  return task;
}

/// Speculative execution: assigns the most overdue task to a second worker, and the first report counts.
/// While there is other work, only a stalled task is reassigned, since it blocks the commit of its points'
/// later trials.
std::optional<Task> Scheduler::reassign_overdue_task(std::size_t worker, double now, bool only_if_stalled) {
  if (deadlines_.empty() || deadlines_.begin()->first > now) return {};
  PendingTask& overdue = pending_.at(deadlines_.begin()->second);
  const double age = now - overdue.assigned_at;
  const bool stalled = age > 10 + 10 * std::max(max_task_seconds_, zero_if_infinite(overdue.seconds));
  if (overdue.worker == worker || (only_if_stalled && !stalled)) return {};
  deadlines_.erase(deadlines_.begin());
  overdue.worker = worker;
  overdue.deadline = now + age;
  deadlines_.emplace(overdue.deadline, overdue.task.id);
  return overdue.task;
}

/// Tasks are short at first, so that an early checkpoint has results, and shrink with the remaining work, so
/// that all workers finish together.
double Scheduler::compute_task_seconds(double now) const {
  const auto workers = static_cast<double>(workers_.size());
  const double message_round_seconds = std::min(workers * message_seconds_, 3.0);
  return std::clamp(std::min((now - *start_) / 2, pool_.get_available_seconds() / workers / 3),
                    std::max(0.002, 1.5 * message_round_seconds), std::max(0.2, 20 * message_round_seconds));
}

void Scheduler::update_idle_sets(std::size_t worker) {
  const Worker& state = workers_[worker];
  idle_.erase(worker);
  prefetching_.erase(worker);
  if (state.task_count == 0) idle_.insert(worker);
  if (state.task_count == 1 && state.latest_seconds < short_task_seconds) prefetching_.insert(worker);
}

}  // namespace haarvest
