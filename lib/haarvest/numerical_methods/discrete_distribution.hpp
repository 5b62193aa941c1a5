// Discrete distributions as lists of weighted points.
#pragma once

#include <compare>
#include <vector>

namespace haarvest {

struct WeightedPoint {
  double value;
  double weight;

  auto operator<=>(const WeightedPoint&) const = default;
};

using DiscreteDistribution = std::vector<WeightedPoint>;

double average_over(const DiscreteDistribution& points, auto function) {
  double sum = 0;
  for (const WeightedPoint& point : points) sum += point.weight * function(point.value);
  return sum;
}

/// Returns fewer points, ascending, with the same means of smooth functions of ln(value). Each panel of at
/// most `panel_width` in ln(value) is replaced by its Gauss rule of `node_count` nodes, whose weights are
/// positive. Values must be non-negative; zeros are merged into one point.
DiscreteDistribution compress_distribution(DiscreteDistribution points, double panel_width, int node_count);

}  // namespace haarvest
