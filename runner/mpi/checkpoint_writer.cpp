#include "runner/mpi/checkpoint_writer.hpp"

#include <algorithm>
#include <format>

#include "runner/process/clock.hpp"
#include "runner/terminal/progress.hpp"

namespace haarvest {
namespace {

constexpr double run_to_save_time_ratio = 100;
/// Checkpoint time that is exempt from the 1% overhead budget; covers HDF5 initialization.
constexpr double exempt_seconds = 0.05;

/// Memory is low once only this fraction of the initially available bytes remains.
constexpr double low_memory_fraction = 0.15;
constexpr double memory_check_period = 0.1;

}  // namespace

// The first checkpoint is early, to give the user preliminary results and to detect a full disk.
CheckpointWriter::CheckpointWriter(const Results& results, const Output& output, double period,
                                   std::function<double()> get_available_bytes)
    : results_(results),
      output_(output),
      period_(period),
      next_save_time_(get_wall_seconds() + std::min(period, 5.0)),
      budget_time_(get_wall_seconds() - run_to_save_time_ratio * exempt_seconds),
      get_available_bytes_(std::move(get_available_bytes)),
      bytes_at_start_(get_available_bytes_()) {
  allocate_reserve();
}

void CheckpointWriter::save_if_due(double now) {
  if (pending_write_.valid()) {
    if (pending_write_.wait_for(Seconds(0)) != std::future_status::ready) return;
    budget_time_ += run_to_save_time_ratio * pending_write_.get();
    next_save_time_ = std::max(last_start_time_ + period_, budget_time_);
  }
  if (!changed_) return;
  if (is_memory_low(now)) {
    save();
    allocate_reserve();
    next_memory_check_ = now + std::max(1.0, 10 * (get_wall_seconds() - now));
  } else if (now >= next_save_time_) {
    start_in_background(now);
  }
}

void CheckpointWriter::finish() {
  if (pending_write_.valid()) pending_write_.get();
  if (changed_) save();
}

/// The thread writes a copy of the results. If a copy might not fit in memory, the save is synchronous.
void CheckpointWriter::start_in_background(double now) {
  last_start_time_ = now;
  // The resident set size bounds the size of a copy.
  if (get_available_bytes_() < get_resident_memory() + low_memory_fraction * bytes_at_start_) {
    save();
    allocate_reserve();
    next_save_time_ = now + std::max(period_, run_to_save_time_ratio * (get_wall_seconds() - now));
    return;
  }
  const double copy_start = get_cpu_seconds();
  Results copy = results_;
  const double copy_seconds = get_cpu_seconds() - copy_start;
  pending_write_ = std::async(std::launch::async, [this, copy_seconds, copy = std::move(copy)]() mutable {
    const std::int64_t ranks = copy.provenance.ranks;
    write_results(Results(std::move(copy)), output_);
    // Copying blocks the master, and thus all ranks. Writing takes one core, which the master shares.
    return copy_seconds + get_cpu_seconds() / std::min(static_cast<double>(ranks), 8.0);
  });
  changed_ = false;
}

void CheckpointWriter::allocate_reserve() {
  const double save_bytes = 32e6 + 1e3 * static_cast<double>(results_.job.size());
  reserve_.reserve(static_cast<std::size_t>(std::min(bytes_at_start_ / 4, save_bytes)));
}

void CheckpointWriter::save() {
  reserve_ = std::vector<char>();
  write_results(results_, output_);
  changed_ = false;
}

bool CheckpointWriter::is_memory_low(double now) {
  if (now < next_memory_check_) return false;
  next_memory_check_ = now + memory_check_period;
  const double available_bytes = get_available_bytes_();
  if (available_bytes > low_memory_fraction * bytes_at_start_) return false;
  if (!warned_)
    log_message(std::format("Only {} of memory is left, so results are now saved often.",
                            format_bytes(available_bytes)));
  warned_ = true;
  return true;
}

}  // namespace haarvest
