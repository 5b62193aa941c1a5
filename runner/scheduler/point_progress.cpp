#include "runner/scheduler/point_progress.hpp"

#include <algorithm>
#include <cmath>

namespace haarvest {

PointProgress::PointProgress(std::size_t point, TrialStatistics& committed, const StopRule& rule)
    : point_(point), committed_(&committed), rule_(&rule), issued_(committed.trials) {
  apply_stop_rule();
}

std::int64_t PointProgress::get_available_count() const {
  return finished_ ? 0 : requeued_trials_ + std::max<std::int64_t>(issue_limit_ - issued_, 0);
}

void PointProgress::allow_speculative_trials(std::int64_t trials) {
  issue_limit_ = std::max(issue_limit_, std::min(get_committed_count() + trials, rule_->trials));
}

Block PointProgress::issue_block(std::int64_t max_count, std::int64_t lane_count) {
  const std::int64_t start = requeued_.empty() ? issued_ : requeued_.begin()->first;
  max_count = (start + max_count + lane_count - 1) / lane_count * lane_count - start;
  Block block{.point = point_};
  if (rule_->errors) block.max_frame_errors = *rule_->errors - committed_->frame_errors;
  if (requeued_.empty()) {
    block.first = issued_;
    block.count = std::min(max_count, std::min(issue_limit_, rule_->find_next_check(issued_)) - issued_);
    issued_ += block.count;
    return block;
  }
  const auto [first, count] = *requeued_.begin();
  requeued_.erase(requeued_.begin());
  requeued_trials_ -= count;
  block.first = first;
  block.count = std::min(max_count, count);
  requeue(first + block.count, count - block.count);
  return block;
}

void PointProgress::commit_block(const Block& block, TrialStatistics statistics) {
  if (finished_) return;
  const bool point_ends_within = statistics.frame_errors == block.max_frame_errors;
  if (!point_ends_within) requeue(block.first + statistics.trials, block.count - statistics.trials);
  if (statistics.trials == 0) return;
  completed_blocks_.emplace(block.first, CompletedBlock{std::move(statistics), block.max_frame_errors});

  while (!finished_ && !completed_blocks_.empty() &&
         completed_blocks_.begin()->first == get_committed_count()) {
    const CompletedBlock next = std::move(completed_blocks_.extract(completed_blocks_.begin()).mapped());
    if (exceeds_error_limit(next)) {
      // Statistics cannot be truncated, so these trials run again with the exact error limit.
      requeue(get_committed_count(), next.statistics.trials);
      issue_limit_ = 0;
      return;
    }
    committed_->merge(next.statistics);
    apply_stop_rule();
  }
}

void PointProgress::requeue(std::int64_t first, std::int64_t count) {
  if (count == 0) return;
  requeued_.emplace(first, count);
  requeued_trials_ += count;
}

/// Whether the block may extend past the trial at which the point reaches `stop_at_errors`.
bool PointProgress::exceeds_error_limit(const CompletedBlock& next) const {
  if (!rule_->errors) return false;
  const std::int64_t needed = *rule_->errors - committed_->frame_errors;
  return next.statistics.frame_errors >= needed && next.max_frame_errors != needed;
}

void PointProgress::apply_stop_rule() {
  finished_ = rule_->get_status(*committed_) != Status::unfinished;
  if (finished_) {
    requeued_.clear();
    completed_blocks_.clear();
    return;
  }
  expected_trials_ = rule_->estimate_trials(*committed_);
  if (!rule_->errors && !rule_->has_checks()) {
    issue_limit_ = rule_->trials;
    return;
  }
  // Trials past termination are wasted, so issue only half of the expected remainder, and few while the
  // sample is small.
  const auto committed_count = static_cast<double>(get_committed_count());
  const double speculation_limit =
      std::min(std::ceil((committed_count + expected_trials_) / 2), 16 * committed_count + 64);
  issue_limit_ = std::max(static_cast<std::int64_t>(speculation_limit), get_committed_count() + 1);
  if (rule_->has_checks() && !rule_->errors) issue_limit_ = rule_->find_next_check(issue_limit_ - 1);
}

}  // namespace haarvest
