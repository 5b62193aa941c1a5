// Assigns tasks to workers and commits their results, which do not depend on the assignment. It uses neither
// MPI nor a clock, so tests drive it with thousands of simulated workers.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runner/scheduler/trial_pool.hpp"

namespace haarvest {

struct Assignment {
  std::size_t worker;
  Task task;
};

class Scheduler {
 public:
  /// `point_statistics` and `theory`, which may be null, must outlive the scheduler. See TrialPool for
  /// `sizes` and `lane_counts`.
  Scheduler(std::span<TrialStatistics> point_statistics, const StopRule& rule, std::span<const double> sizes,
            TheoryPlan* theory, std::size_t workers, std::span<const std::int64_t> lane_counts = {});

  /// Call until the result is empty: after each report, and periodically, since tasks become overdue.
  std::optional<Assignment> assign_task(double now);
  /// A worker must report exactly once on each task assigned to it.
  void accept_report(std::size_t worker, Report report);
  /// Records the caller's time for one report and its reply. Tasks grow until this overhead is a small
  /// fraction of their duration.
  void record_overhead(double seconds);

  bool is_complete() const;
  bool are_all_idle() const { return idle_.size() == workers_.size(); }
  const TrialPool& get_trial_pool() const { return pool_; }

 private:
  struct Worker {
    int task_count = 0;
    double latest_seconds = 0;  ///< the expected duration of its latest task
    PointAffinity affinity;
  };

  /// An assigned task on which no worker has reported yet.
  struct PendingTask {
    Task task;
    std::size_t worker;  ///< the latest assignee
    double seconds;      ///< expected
    double assigned_at;
    double deadline;
  };

  std::optional<Task> make_task(std::size_t worker, double now);
  std::optional<Task> reassign_overdue_task(std::size_t worker, double now, bool only_if_stalled);
  double compute_task_seconds(double now) const;
  void update_idle_sets(std::size_t worker);

  TrialPool pool_;
  TheoryPlan* theory_;
  std::vector<Worker> workers_;
  std::set<std::size_t> idle_;
  std::set<std::size_t> prefetching_;  ///< workers that get a second task, to hide latency
  std::unordered_map<std::uint64_t, PendingTask> pending_;
  std::set<std::pair<double, std::uint64_t>> deadlines_;
  std::optional<double> start_;
  std::uint64_t next_id_ = 0;
  double message_seconds_ = 50e-6;
  double max_task_seconds_ = 0;
  double theory_task_seconds_ = infinity;
  std::size_t theory_points_ = 1;    ///< the size of the next theory task
  double theory_seconds_ahead_ = 0;  ///< time spent on theory minus time spent on trials
};

}  // namespace haarvest
