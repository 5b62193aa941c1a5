// Theory curves. Theory is cheap, so it is also computed on a fine grid along one numeric axis. Each
// combination of the other axes has one curve.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "haarvest/theory/prediction.hpp"
#include "haarvest/theory/transitions.hpp"
#include "runner/job/job.hpp"

namespace haarvest {

struct Curves {
  std::string key;             ///< the axis that is refined; empty if the job has none to refine
  std::vector<double> values;  ///< the fine grid, ascending
  /// One per curve, in row-major order over the other axes. Empty until computed, and in a job without the
  /// key `thresholds`.
  std::vector<Thresholds> thresholds;
  /// Row-major over the curves and `get_values`, without traces. Empty until computed.
  std::vector<Prediction> predictions;
};

/// The `thresholds` axis, or else the longest axis of real numbers or of `outputs`. Null if there is none.
const Axis* find_refined_axis(const Job& job);

/// The finite values of a numeric axis, ascending.
std::vector<double> get_finite_values(const Axis& axis);

/// The maximum number of values that the fine grid adds to `find_axis`. It falls with the number of curves,
/// to bound their cost.
std::size_t get_max_added_values(const Job& job, const Axis& axis);

/// The values of `find_axis` plus at most `get_max_added_values` more: first one on each side of each of
/// `jumps`, then evenly spaced ones.
std::vector<double> make_fine_grid(const Job& job, const Axis& axis, std::span<const Jump> jumps);

}  // namespace haarvest
