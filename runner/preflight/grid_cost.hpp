// Estimates the time and memory cost of the unfinished points.
#pragma once

#include <cstddef>
#include <vector>

#include "runner/result_file/results.hpp"

namespace haarvest {

/// An unfinished point that represents all with the same components, sizes and precision.
struct RepresentativePoint {
  std::size_t point;
  double trials = 0;     ///< the estimated total over the represented points
  bool started = false;  ///< a point with this matrix, length and precision already has trials
};

/// In bytes. Lazy matrices and traces grow with each iteration, and the iteration count is not known in
/// advance.
struct MemoryRequirement {
  double min_bytes = 0;
  double max_bytes = 0;  ///< if trials use all their `iterations`
};

struct GridCostEstimate {
  std::vector<double> sizes;              ///< per point: the scheduler's initial estimate of a trial's cost
  std::vector<std::int64_t> lane_counts;  ///< per point: the trials that run together in SIMD lanes
  MemoryRequirement per_rank;
  MemoryRequirement statistics;   ///< additional memory on rank 0
  std::size_t largest_point = 0;  ///< the point that determines `per_rank.min_bytes`
  std::vector<RepresentativePoint> representatives;
};

GridCostEstimate estimate_grid_cost(const Results& results);

/// Constructs the experiments of `representatives`, so that an invalid model throws before any work. It
/// returns after one second; a worker detects the remaining errors.
void validate_experiments(const Job& job, const std::vector<RepresentativePoint>& representatives);

}  // namespace haarvest
