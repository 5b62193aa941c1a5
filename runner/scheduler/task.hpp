// The unit of work that the scheduler assigns to a worker, and the worker's report.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "haarvest/statistics/trial_statistics.hpp"
#include "runner/scheduler/theory_tasks.hpp"

namespace haarvest {

/// Consecutive trials of one point.
struct Block {
  std::size_t point = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;
  /// The block terminates with the trial that brings its frame errors to this count.
  std::int64_t max_frame_errors = std::numeric_limits<std::int64_t>::max();
};

/// Either blocks of trials or, if there are none, theory.
struct Task {
  std::uint64_t id = 0;
  std::vector<Block> blocks;
  TheoryTask theory;
  /// Only the first trial may start after this time, which bounds the effect of a wrong cost estimate or a
  /// slow worker.
  double max_seconds = infinity;

  bool is_theory() const { return blocks.empty(); }
};

struct BlockResult {
  TrialStatistics statistics;  ///< of a prefix of the block's trials
  double setup_seconds = 0;    ///< to construct the experiment; 0 if it was cached
};

struct Report {
  std::uint64_t task = 0;
  std::vector<BlockResult> blocks;  ///< one per started block
  TheoryResult theory;
  double seconds = 0;
  std::string failure;         ///< the message of an exception; earlier trials are valid
  bool invalid_input = false;  ///< the exception was an InvalidInput
};

/// Thrown from a block of trials by code that can identify the failed trials.
struct TrialError : std::runtime_error {
  TrialError(std::string failed_trials, const std::string& cause)
      : std::runtime_error(cause), trials(std::move(failed_trials)) {}

  std::string trials;  ///< such as "trial 17" or "trial 16 to 31"; empty if unknown
};

/// For messages, such as "point matrix=wbes ebn0_db=6".
inline std::string format_point_name(const Job& job, std::size_t point) {
  return job.axes.empty() ? "the job's only point" : "point " + job.format_label(point);
}

inline std::string describe_exception(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

}  // namespace haarvest
