#include "runner/scheduler/trial_pool.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace haarvest {
namespace {

constexpr std::size_t max_blocks = 256;
constexpr double min_trial_seconds = 1e-8;

}  // namespace

std::size_t compute_scatter_stride(std::size_t points) {
  auto stride = static_cast<std::size_t>(static_cast<double>(points) / std::numbers::phi);
  while (std::gcd(stride, points) != 1) ++stride;
  return stride;
}

TrialPool::TrialPool(std::span<TrialStatistics> point_statistics, const StopRule& rule,
                     std::span<const double> sizes, std::size_t workers,
                     std::span<const std::int64_t> lane_counts)
    : rule_(rule), workers_(workers) {
  points_.reserve(point_statistics.size());
  for (std::size_t index = 0; index < point_statistics.size(); ++index) {
    points_.push_back({PointProgress(index, point_statistics[index], rule_), sizes[index],
                       lane_counts.empty() ? 1 : lane_counts[index]});
    if (!points_.back().progress.is_finished()) ++unfinished_;
  }
  const std::size_t stride = compute_scatter_stride(points_.size());
  for (std::size_t step = 0; step < points_.size(); ++step) {
    const std::size_t index = step * stride % points_.size();
    record_time(points_[index], point_statistics[index]);
    enqueue(index);
    add_to_totals(points_[index], +1);
  }
}

BlockBatch TrialPool::issue_batch(double seconds, PointAffinity& affinity) {
  BlockBatch batch;
  while (batch.seconds < seconds && batch.blocks.size() < max_blocks) {
    const bool keeps_point = affinity.point && points_[*affinity.point].progress.get_available_count() > 0 &&
                             affinity.seconds < compute_time_slice(points_[*affinity.point], seconds);
    if (!keeps_point && !advance_to_next_point(affinity)) break;
    Point& point = points_[*affinity.point];
    const double cost = estimate_trial_seconds(point);
    // A long trial gets a separate task, so that it can go to an idle worker.
    if (!batch.blocks.empty() && cost > seconds) break;
    if (affinity.seconds == 0) batch.seconds += point.setup_seconds;

    const double remaining_seconds =
        std::min(seconds - batch.seconds, compute_time_slice(point, seconds) - affinity.seconds);
    add_to_totals(point, -1);
    const Block block = point.progress.issue_block(
        std::isinf(cost) ? 1 : std::llround(std::max(std::ceil(remaining_seconds / cost), 1.0)),
        point.lane_count);
    add_to_totals(point, +1);
    batch.blocks.push_back(block);
    batch.seconds += static_cast<double>(block.count) * cost;
    affinity.seconds += std::isinf(cost) ? min_trial_seconds : static_cast<double>(block.count) * cost;
  }
  return batch;
}

void TrialPool::commit_block(const Block& block, BlockResult result) {
  Point& point = points_[block.point];
  if (point.progress.is_finished()) return;
  add_to_totals(point, -1);
  record_time(point, result.statistics);
  if (result.setup_seconds > 0) point.setup_seconds = result.setup_seconds;
  committed_trials_ -= point.progress.get_committed_count();
  point.progress.commit_block(block, std::move(result.statistics));
  committed_trials_ += point.progress.get_committed_count();
  if (point.progress.is_finished()) --unfinished_;
  enqueue(block.point);
  add_to_totals(point, +1);
}

double TrialPool::compute_max_seconds() const {
  double total = 0;
  for (const Point& point : points_) {
    if (point.progress.is_finished()) continue;
    total += static_cast<double>(rule_.trials - point.progress.get_committed_count()) *
             estimate_trial_seconds(point);
  }
  return total;
}

double TrialPool::estimate_seconds(const Work& work) const {
  if (timed_points_ == 0) return unfinished_ == 0 ? 0 : infinity;
  return std::max(work.timed_seconds.value() + work.untimed_size.value() * first_seconds_ / first_sizes_,
                  0.0);
}

double TrialPool::estimate_trial_seconds(const Point& point) const {
  if (timed_points_ == 0) return infinity;
  const bool timed = point.timed_trials > 0;
  return std::max(
      timed ? point.timed_seconds / point.timed_trials : point.size * first_seconds_ / first_sizes_,
      min_trial_seconds);
}

/// Time slices start short, so that all points advance together, and grow, to amortize the setup cost.
double TrialPool::compute_time_slice(const Point& point, double task_seconds) const {
  const double cost = estimate_trial_seconds(point);
  if (std::isinf(cost)) return min_trial_seconds;
  const double issued_seconds = static_cast<double>(point.progress.get_issued_count()) * cost;
  const double max_slice_seconds = std::max({task_seconds, 0.5, 16 * cost});
  return std::max(
      {0.002, task_seconds / 32, 50 * point.setup_seconds, std::min(issued_seconds / 4, max_slice_seconds)});
}

void TrialPool::record_time(Point& point, const TrialStatistics& statistics) {
  if (statistics.trials == 0) return;
  if (point.timed_trials == 0) {
    ++timed_points_;
    first_seconds_ += statistics.seconds / static_cast<double>(statistics.trials);
    first_sizes_ += point.size;
  }
  point.timed_seconds += statistics.seconds;
  point.timed_trials += static_cast<double>(statistics.trials);
}

/// `sign` is -1 to subtract a point from the totals before it changes, and +1 to add it again.
void TrialPool::add_to_totals(const Point& point, double sign) {
  const auto add = [&](Work& work, double trials) {
    if (point.timed_trials > 0) {
      work.timed_seconds.add(sign * trials * estimate_trial_seconds(point));
    } else {
      work.untimed_size.add(sign * trials * point.size);
    }
  };
  add(available_, static_cast<double>(point.progress.get_available_count()));
  add(outstanding_, point.progress.estimate_outstanding_count());
}

void TrialPool::enqueue(std::size_t index) {
  Point& point = points_[index];
  if (point.progress.is_finished()) return;
  // A speculative trial is better than an idle worker.
  point.progress.allow_speculative_trials(
      static_cast<std::int64_t>((workers_ + unfinished_ - 1) / unfinished_));
  if (point.queued || point.progress.get_available_count() == 0) return;
  point.queued = true;
  queue_.push_back(index);
}

bool TrialPool::advance_to_next_point(PointAffinity& affinity) {
  while (!queue_.empty()) {
    const std::size_t index = queue_.front();
    queue_.pop_front();
    points_[index].queued = points_[index].progress.get_available_count() > 0;
    if (!points_[index].queued) continue;
    queue_.push_back(index);
    affinity = {.point = index};
    return true;
  }
  return false;
}

}  // namespace haarvest
