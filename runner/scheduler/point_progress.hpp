// Tracks the trials of one point: which are issued, and which are complete but wait for earlier ones.
#pragma once

#include <cstdint>
#include <map>

#include "haarvest/statistics/stop_rule.hpp"
#include "runner/scheduler/task.hpp"

namespace haarvest {

class PointProgress {
 public:
  /// `get_committed_count` holds a prefix of the point's trials, and is only extended in order. It and `rule`
  /// must outlive this object.
  PointProgress(std::size_t point, TrialStatistics& committed, const StopRule& rule);

  bool is_finished() const { return finished_; }
  std::int64_t get_committed_count() const { return committed_->trials; }
  std::int64_t get_issued_count() const { return issued_; }
  /// The number of trials that can be issued now.
  std::int64_t get_available_count() const;
  /// The estimated number of trials still to be committed.
  double estimate_outstanding_count() const {
    return finished_ ? 0 : expected_trials_ - static_cast<double>(get_committed_count());
  }

  /// Allows at least `get_trial_pool` trials beyond the committed ones, even if a stop rule may not need
  /// them.
  void allow_speculative_trials(std::int64_t trials);

  /// Issues the lowest available trials: at least one, and at most `max_count`, rounded up so that the block
  /// ends at a multiple of `lane_count`.
  Block issue_block(std::int64_t max_count, std::int64_t lane_count = 1);

  /// Call once per issued block, in any order. Trials that `statistics` lacks are requeued.
  void commit_block(const Block& block, TrialStatistics statistics);

 private:
  struct CompletedBlock {
    TrialStatistics statistics;
    std::int64_t max_frame_errors;
  };

  void requeue(std::int64_t first, std::int64_t count);
  bool exceeds_error_limit(const CompletedBlock& next) const;
  void apply_stop_rule();

  std::size_t point_;
  TrialStatistics* committed_;
  const StopRule* rule_;
  bool finished_ = false;
  double expected_trials_ = 0;    ///< the predicted trial count at termination
  std::int64_t issue_limit_ = 0;  ///< new trials are issued only below this index
  std::int64_t issued_;
  std::int64_t requeued_trials_ = 0;
  std::map<std::int64_t, std::int64_t> requeued_;            ///< first trial -> count
  std::map<std::int64_t, CompletedBlock> completed_blocks_;  ///< by first trial
};

}  // namespace haarvest
