#include "haarvest/numerical_methods/discrete_distribution.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "haarvest/numerical_methods/tridiagonal.hpp"

namespace haarvest {
namespace {

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// The Lanczos iteration gives the Jacobi matrix of the distribution's orthogonal polynomials, whose
/// eigenvalues are the nodes (Golub and Welsch, "Calculation of Gauss quadrature rules", 1969).
DiscreteDistribution make_gauss_rule(std::span<const WeightedPoint> points, int node_count) {
  const double first = points.front().value;
  const double total = std::transform_reduce(points.begin(), points.end(), 0.0, std::plus{},
                                             [](const WeightedPoint& point) { return point.weight; });
  std::vector<double> abscissas, next;
  for (const WeightedPoint& point : points) {
    abscissas.push_back(std::log(point.value / first));
    next.push_back(std::sqrt(point.weight / total));
  }
  Tridiagonal recurrence;
  std::vector<std::vector<double>> basis;
  while (true) {
    basis.push_back(next);
    std::ranges::transform(next, abscissas, next.begin(), std::multiplies{});
    recurrence.diagonal.push_back(dot(next, basis.back()));
    for (int pass = 0; pass < 2; ++pass) {
      for (const std::vector<double>& basis_vector : basis) {
        const double projection = dot(next, basis_vector);
        for (std::size_t i = 0; i < next.size(); ++i) next[i] -= projection * basis_vector[i];
      }
    }
    // Values that differ only by rounding need no further node.
    const double length = std::sqrt(dot(next, next));
    if (std::ssize(basis) == node_count || length < 1e-9) break;
    recurrence.subdiagonal.push_back(length);
    for (double& entry : next) entry /= length;
  }
  DiscreteDistribution rule = compute_spectral_measure(recurrence);
  for (WeightedPoint& node : rule) node = {first * std::exp(node.value), total * node.weight};
  return rule;
}

/// A Gauss rule preserves the moments that determine it, so a long panel can be compressed in halves.
DiscreteDistribution compress_panel(std::span<const WeightedPoint> panel, int node_count) {
  if (std::ssize(panel) <= node_count) return {panel.begin(), panel.end()};
  if (panel.size() <= 1024) return make_gauss_rule(panel, node_count);
  DiscreteDistribution merged = compress_panel(panel.first(panel.size() / 2), node_count);
  merged.append_range(compress_panel(panel.subspan(panel.size() / 2), node_count));
  return compress_panel(merged, node_count);
}

}  // namespace

DiscreteDistribution compress_distribution(DiscreteDistribution points, double panel_width, int node_count) {
  std::ranges::sort(points, {}, &WeightedPoint::value);
  DiscreteDistribution distinct;
  for (const WeightedPoint& point : points) {
    if (distinct.empty() || point.value != distinct.back().value) distinct.push_back({point.value, 0});
    distinct.back().weight += point.weight;
  }
  DiscreteDistribution compressed;
  for (auto first = distinct.begin(); first != distinct.end();) {
    const auto end = std::ranges::upper_bound(first, distinct.end(), first->value * std::exp(panel_width), {},
                                              &WeightedPoint::value);
    compressed.append_range(compress_panel({first, end}, node_count));
    first = end;
  }
  return compressed;
}

}  // namespace haarvest
