// Averages over the mean use the trapezoidal rule. Its error decays as exp(-2π d / spacing) for an integrand
// analytic within d of the real axis; the nearest zero of a bin probability is at d = 2.8 deviations.
#include "haarvest/channels/quantizer_theory.hpp"

#include <algorithm>

#include "haarvest/channels/truncated_normal.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

using P = simd::Pack<double>;
constexpr double integration_limit = 9;  // in deviations; the normal density is 1e-18 there
constexpr double spacing = 0.4;          // in deviations

/// first + stride * i, for the indices i of the loop's step.
P make_sequence(double first, double stride, auto at) {
  return first + stride * (static_cast<double>(at.first) + simd::generate<double>([](int i) { return i; }));
}

struct Variances {
  double explained = 0, residual = 0;

  void add(P weight, const TruncatedMoments<P>& bin) {
    explained += simd::sum(weight * bin.probability * bin.explained_variance);
    residual += simd::sum(weight * bin.probability * bin.variance);
  }
};

/// For a large `deviation`: quadrature over the mean, summing over all bins at each node.
Variances integrate_over_means(int levels, double step, double deviation) {
  const double mean_deviation = std::sqrt((1 - deviation) * (1 + deviation));
  const double stride = 1.5 * spacing * deviation;  // in units of mean_deviation
  const double width = step / deviation;
  const NormalBins<double> bins(width);
  Variances sums;
  for (int node = 0; node * stride < integration_limit; ++node) {
    const double mean = node * stride * mean_deviation;
    const P weight = (node == 0 ? 1 : 2) * stride * simd::normal_density(simd::broadcast(node * stride));
    simd::for_each<double>(levels, [&](auto at) {
      const P level = make_sequence((1 - levels) / 2.0, 1, at);
      const auto unbounded = simd::abs(level) > levels / 2.0 - 1;
      const P centre = (level * step - mean) / deviation;
      const P low = ((unbounded ? level : centre) < 0 ? -centre : centre) - width / 2;
      sums.add(at.mask_tail(weight), bins(low, unbounded));
    });
  }
  return sums;
}

/// For a small `deviation`: quadrature over the distance from the mean to a bin's lower edge, weighted by its
/// density. Bins below the mean follow by symmetry.
Variances integrate_over_distances(int levels, double step, double deviation) {
  const double mean_deviation = std::sqrt((1 - deviation) * (1 + deviation));
  const double width = step / deviation;
  const double max_edge = (levels / 2.0 - 1) * step;  // the highest threshold
  const NormalBins<double> bins(width);
  Variances sums;
  const auto add_bins = [&](bool unbounded, double first, double lowest_edge, int edges) {
    simd::for_each<double>(static_cast<Index>((integration_limit - first) / spacing) + 1, [&](auto at) {
      const P low = make_sequence(first, spacing, at);
      P density{};
      for (int k = 0; k < edges; ++k) {
        density += simd::normal_density((lowest_edge + k * step - deviation * low) * (1 / mean_deviation));
      }
      const P weight = (low == first ? density : 2 * density) * (spacing * deviation / mean_deviation);
      sums.add(at.mask_tail(weight), bins(low, simd::broadcast(unbounded ? 1.0 : 0.0) > 0));
    });
  };
  // Means far from every threshold add no explained variance. They are integrated only if the residual
  // variance is too small to compute as 1 - explained.
  const bool is_residual_small = width < 1 && max_edge > 1;
  add_bins(true,
           is_residual_small ? std::min(-integration_limit, (max_edge - integration_limit) / deviation)
                             : -integration_limit,
           max_edge, 1);
  if (levels > 2) add_bins(false, std::max(-integration_limit, -width / 2), -max_edge, levels - 2);
  if (!is_residual_small) sums.residual = 1 - sums.explained;
  return sums;
}

Variances average_variances(int bits, double step, double deviation) {
  if (deviation < 0.75) return integrate_over_distances(1 << bits, step, deviation);
  return integrate_over_means(1 << bits, step, std::min(deviation, 1.0));
}

/// Below this deviation, the thresholds do not interact.
double get_min_panel_width(double step) { return std::min(step, 1.0) / 32; }

struct OptimalStep {
  double value = 0;

  /// Bisects on the derivative of the squared error, summed by parts over the thresholds.
  explicit OptimalStep(int bits) {
    for (double increment = 1; increment > 1e-15; increment /= 2) {
      const double step = value + increment;
      const auto density = [](double x) { return simd::normal_density(simd::broadcast(x))[0]; };
      double slope = step / 8 - density(0) / 2;
      for (int k = 1; k < 1 << (bits - 1) && k * step < integration_limit; ++k) {
        slope += 2 * k * step * normal_tail(k * step) - density(k * step);
      }
      if (slope < 0) value = step;
    }
  }
};

}  // namespace

double get_optimal_step(int bits) { return make_cached<OptimalStep>(bits)->value; }

QuantizerTheory::QuantizerTheory(int bits, double step)
    : explained_per_deviation(
          [=](double deviation) { return average_variances(bits, step, deviation).explained / deviation; },
          get_min_panel_width(step)),
      residual([=](double deviation) { return average_variances(bits, step, deviation).residual; },
               get_min_panel_width(step)) {}

}  // namespace haarvest
