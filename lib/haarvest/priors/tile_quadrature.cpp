#include "haarvest/priors/tile_quadrature.hpp"

#include <algorithm>
#include <numbers>

#include "haarvest/numeric/special.hpp"
#include "haarvest/numerical_methods/quadrature.hpp"

namespace haarvest {
namespace {

using P = simd::Pack<double>;
constexpr int node_count = KronrodRule::size;

/// A component convolved with the noise. Its posterior mean given y is y + shrinkage · (mean - y).
struct NoisyComponent {
  std::complex<double> mean;
  double variance, shrinkage;
  double log_peak;  ///< of its weighted density at its mean
};

struct Tile {
  std::complex<double> centre;
  double half_width;

  /// The logarithm of a component's maximum density on the tile.
  double get_log_peak(const NoisyComponent& component) const {
    const std::complex<double> offset = component.mean - centre;
    const auto gap = [&](double part) { return std::norm(std::max(std::abs(part) - half_width, 0.0)); };
    return component.log_peak - (gap(offset.real()) + gap(offset.imag())) / component.variance;
  }

  /// A bound on the distance from y to the component's posterior mean.
  double get_max_shift(const NoisyComponent& component) const {
    const std::complex<double> offset = component.mean - centre;
    return component.shrinkage * (std::abs(offset.real()) + std::abs(offset.imag()) + 2 * half_width);
  }
};

/// Along one axis of a tile: a component's density, times its posterior mean to the powers 0, 1 and 2.
struct AxisFactors {
  alignas(simd::pack_bytes) Nodes density, first, second;

  /// `part` selects the axis. Posterior means are relative to that of `reference`, to avoid cancellation.
  void set(const Tile& tile, auto part, const NoisyComponent& component, const NoisyComponent& reference) {
    const double mean = part(component.mean - tile.centre),
                 reference_mean = part(reference.mean - tile.centre);
    const double separation = part(component.mean - reference.mean), rate = 1 / component.variance;
    simd::for_each<double>(node_count, [&, &rule = get_kronrod_rule()](auto at) {
      const P y = tile.half_width * (2 * at.load(rule.node.data()) - 1);
      const P weight =
          simd::exp2(std::numbers::log2e * (component.log_peak / 2 - rate * (y - mean) * (y - mean)));
      const P posterior_mean = component.shrinkage * separation +
                               (component.shrinkage - reference.shrinkage) * (reference_mean - y);
      at.store(density.data(), weight);
      at.store(first.data(), weight * posterior_mean);
      at.store(second.data(), weight * posterior_mean * posterior_mean);
    });
  }
};

/// For a pack of nodes in one row: sums over the components of the density, and of the density times the real
/// part, imaginary part and squared modulus of the posterior mean.
struct MomentSums {
  P density = simd::broadcast(1e-300), re{}, im{}, square{};

  void add(const AxisFactors& re_axis, auto at, const AxisFactors& im_axis, int row) {
    const P weight = at.load(re_axis.density.data());
    density += weight * im_axis.density[row];
    re += at.load(re_axis.first.data()) * im_axis.density[row];
    im += weight * im_axis.first[row];
    square += at.load(re_axis.second.data()) * im_axis.density[row];
    square += weight * im_axis.second[row];
  }
};

/// Rows per register block; they share each load.
constexpr int block_rows = simd::pack_bytes / 16;

class TileIntegrator {
 public:
  explicit TileIntegrator(double lower_bound) : lower_bound_(lower_bound) {}

  /// Subdivides `tile` into quadrants until the rule converges, dropping negligible components.
  double integrate(const Tile& tile, const std::vector<NoisyComponent>& candidates) {
    std::vector<NoisyComponent> relevant;
    double min_variance = infinity;
    const NoisyComponent& dominant = *std::ranges::max_element(
        candidates, {}, [&](const NoisyComponent& one) { return tile.get_log_peak(one); });
    for (const NoisyComponent& component : candidates) {
      // It contributes at most its density times the squared distance between the two posterior means.
      const double separation = tile.get_max_shift(component) + tile.get_max_shift(dominant);
      const double bound =
          std::norm(2 * tile.half_width * separation) * std::exp(tile.get_log_peak(component));
      if (bound < 1e-13 * lower_bound_ && &component != &dominant) continue;
      relevant.push_back(component);
      min_variance = std::min(min_variance, component.variance);
    }
    if (relevant.size() < 2) return 0;
    // On a wider tile, the nodes could miss the narrowest component.
    if (std::norm(tile.half_width) <= 12 * min_variance) {
      const auto [value, error] = apply_rule(tile, relevant, dominant);
      if (!(error > 1e-11 * (lower_bound_ + value)) || std::norm(tile.half_width) < 1e-4 * min_variance)
        return value;
    }
    double total = 0;
    for (const std::complex<double> corner : {std::complex<double>{-1, -1}, {-1, 1}, {1, -1}, {1, 1}}) {
      total += integrate({tile.centre + tile.half_width / 2 * corner, tile.half_width / 2}, relevant);
    }
    return total;
  }

 private:
  /// The integral and its error.
  std::pair<double, double> apply_rule(const Tile& tile, const std::vector<NoisyComponent>& relevant,
                                       const NoisyComponent& dominant) {
    factors_.resize(std::max(factors_.size(), relevant.size()));
    for (std::size_t k = 0; k < relevant.size(); ++k) {
      factors_[k].first.set(tile, [](std::complex<double> z) { return z.real(); }, relevant[k], dominant);
      factors_[k].second.set(tile, [](std::complex<double> z) { return z.imag(); }, relevant[k], dominant);
    }
    const KronrodRule& rule = get_kronrod_rule();
    // Row and column errors could cancel along a diagonal ridge, so their absolute values are summed.
    P value{}, uncentred{};
    Nodes column_errors{};
    double error = 0;
    std::array<P, node_count> row_errors{};
    simd::for_each<double>(node_count, [&](auto at) {
      for (int first = 0; first < node_count; first += block_rows) {
        std::array<MomentSums, block_rows> rows;
        for (const auto& [re_axis, im_axis] : std::span(factors_).first(relevant.size())) {
#pragma GCC unroll 4
          for (int k = 0; k < block_rows; ++k) rows[k].add(re_axis, at, im_axis, first + k);
        }
#pragma GCC unroll 4
        for (int k = 0; k < block_rows; ++k) {
          const auto& [density, re, im, square] = rows[k];
          const int row = first + k;
          const P between = square - (re * re + im * im) / density;
          value += between * at.load(rule.weight.data()) * rule.weight[row];
          uncentred += square * at.load(rule.weight.data()) * rule.weight[row];
          row_errors[row] += between * at.load(rule.error_weight.data());
          at.store(column_errors.data(), at.load(column_errors.data()) + between * rule.error_weight[row]);
        }
      }
    });
    for (int row = 0; row < node_count; ++row)
      error += rule.weight[row] * std::abs(simd::sum(row_errors[row]));
    for (int column = 0; column < node_count; ++column)
      error += rule.weight[column] * std::abs(column_errors[column]);
    // `error` is that of the Gauss rule. The relative Kronrod error is about its power 1.5.
    const double integral = simd::sum(value), area = std::norm(2 * tile.half_width);
    error *= std::sqrt(error / std::max(integral, error + 1e-300));
    return {area * integral, area * (error + 1e-17 * simd::sum(uncentred))};
  }

  double lower_bound_;
  std::vector<std::pair<AxisFactors, AxisFactors>> factors_;
};

}  // namespace

double integrate_on_tiles(std::span<const MixtureComponent> components, double noise_variance,
                          double lower_bound) {
  std::vector<NoisyComponent> noisy;
  double half_width = 0;
  for (const MixtureComponent& component : components) {
    const double variance = component.variance + noise_variance;
    noisy.push_back({component.mean(), variance, noise_variance / variance,
                     std::log(component.weight / (std::numbers::pi * variance))});
    half_width = std::max(half_width, std::abs(component.mean()) + 7 * std::sqrt(variance));
  }
  return TileIntegrator(lower_bound).integrate({0, half_width}, noisy);
}

}  // namespace haarvest
