// Saves the results periodically, on a background thread so that no worker waits for the disk.
#pragma once

#include <functional>
#include <future>
#include <vector>

#include "runner/preflight/memory.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

class CheckpointWriter {
 public:
  /// `results` and `output` must outlive it. `period` is extended if saving would take over 1% of the run.
  CheckpointWriter(
      const Results& results, const Output& output, double period,
      std::function<double()> get_available_bytes = [] { return get_available_memory(); });

  void mark_changed() { changed_ = true; }
  /// Starts a checkpoint if one is due. If memory is low, it saves synchronously, because the kernel may kill
  /// the process without warning. Rethrows an exception of the previous checkpoint.
  void save_if_due(double now);
  /// Writes the final checkpoint, and returns once the current results are in the file. Also works after
  /// std::bad_alloc.
  void finish();

 private:
  void start_in_background(double now);
  void allocate_reserve();
  void save();
  bool is_memory_low(double now);

  const Results& results_;
  const Output& output_;
  double period_;
  double last_start_time_ = 0;
  double next_save_time_;
  double budget_time_;  ///< the time from which the checkpoints so far are within the budget
  bool changed_ = true;
  std::future<double> pending_write_;  ///< yields the checkpoint's cost in seconds per rank

  std::function<double()> get_available_bytes_;
  double bytes_at_start_;
  double next_memory_check_ = 0;  ///< the time of the next check for low memory
  bool warned_ = false;
  /// Never written, so it is not resident. Freeing it leaves address space for a save under a `ulimit`.
  std::vector<char> reserve_;
};

}  // namespace haarvest
