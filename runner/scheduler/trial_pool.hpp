// The remaining trials of a grid, partitioned into blocks by their measured cost.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "runner/scheduler/point_progress.hpp"

namespace haarvest {

/// A golden-ratio stride coprime to `points`. Its multiples modulo `points` reach every index once, and any
/// consecutive run of them samples the whole grid.
std::size_t compute_scatter_stride(std::size_t points);

/// A worker's current point, and the seconds of trials assigned to it there. A worker stays at a point for
/// several tasks if its experiment is expensive to construct.
struct PointAffinity {
  std::optional<std::size_t> point;
  double seconds = 0;
};

struct BlockBatch {
  std::vector<Block> blocks;
  double seconds = 0;  ///< expected; infinite while no trial has been timed
};

class TrialPool {
 public:
  /// `point_statistics` must outlive the pool. `sizes` are proportional to an initial estimate of each
  /// point's cost. `lane_counts` is, per point, the number of trials that cost the same as one; by default 1.
  TrialPool(std::span<TrialStatistics> point_statistics, const StopRule& rule, std::span<const double> sizes,
            std::size_t workers, std::span<const std::int64_t> lane_counts = {});
  TrialPool(const TrialPool&) = delete;
  TrialPool& operator=(const TrialPool&) = delete;

  /// About `estimate_seconds` of work, from the points in round-robin order. Empty if no trial is available.
  BlockBatch issue_batch(double seconds, PointAffinity& affinity);
  void commit_block(const Block& block, BlockResult result);

  std::size_t get_unfinished_point_count() const { return unfinished_; }
  std::size_t get_timed_point_count() const { return timed_points_; }
  /// The trials committed since construction.
  std::int64_t get_committed_trials() const { return committed_trials_; }
  // The time on one worker of the trials that can be issued now, and of all uncommitted trials.
  double get_available_seconds() const { return estimate_seconds(available_); }
  double get_outstanding_seconds() const { return estimate_seconds(outstanding_); }
  /// The remaining time if no point meets its stop rule. Unlike the two above, this is O(points).
  double compute_max_seconds() const;

 private:
  struct Point {
    PointProgress progress;
    double size;
    std::int64_t lane_count;
    double timed_seconds = 0;
    double timed_trials = 0;
    double setup_seconds = 0;
    bool queued = false;
  };

  /// Work is counted in seconds at timed points, and in sizes at the others. The timed points give the
  /// conversion factor.
  struct Work {
    CompensatedSum timed_seconds;
    CompensatedSum untimed_size;
  };

  double estimate_seconds(const Work& work) const;
  double estimate_trial_seconds(const Point& point) const;
  double compute_time_slice(const Point& point, double task_seconds) const;
  void record_time(Point& point, const TrialStatistics& statistics);
  void add_to_totals(const Point& point, double sign);
  void enqueue(std::size_t index);
  bool advance_to_next_point(PointAffinity& affinity);

  StopRule rule_;
  std::size_t workers_;
  std::vector<Point> points_;
  std::deque<std::size_t> queue_;
  std::size_t unfinished_ = 0;
  std::size_t timed_points_ = 0;
  std::int64_t committed_trials_ = 0;
  // Sums over the timed points of the first measured trial time and of the size. Their ratio predicts the
  // trial time at the other points.
  double first_seconds_ = 0;
  double first_sizes_ = 0;
  Work available_;
  Work outstanding_;
};

}  // namespace haarvest
