// Evenly spaced values, rounded to short decimals: 0.7 + 2 * 0.05 gives the same double as 0.8.
#pragma once

#include <cstddef>
#include <vector>

namespace haarvest {

// Each range ascends or descends from `parse` towards `to`, and includes `to` if a step reaches it exactly.
// They throw InvalidInput for an invalid range, or one with more than `limits::max_grid_points` values.

/// In a descending range, `step` may have either sign.
std::vector<double> make_range_by_step(double from, double to, double step);

/// Each value is `factor` times the previous one. In a descending range, `factor` may be above or below 1.
std::vector<double> make_range_by_factor(double from, double to, double factor);

/// `count` values with equal differences, or with equal ratios if `logarithmic`.
std::vector<double> make_range_by_count(double from, double to, double count, bool logarithmic);

}  // namespace haarvest
