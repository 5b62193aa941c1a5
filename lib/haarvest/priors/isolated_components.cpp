// Let one component have density p and posterior mean m at y, and the mixture of all others P and M. By the
// law of total variance, it adds ∫ |m - M|² p P / (p + P) dy to the between-component variance.
#include <algorithm>
#include <array>
#include <numbers>
#include <optional>

#include "haarvest/numerical_methods/quadrature.hpp"
#include "haarvest/priors/mixture_posterior.hpp"
#include "haarvest/priors/tile_quadrature.hpp"

namespace haarvest {
namespace {

using Components = std::vector<MixtureComponent>;
using Posterior = MixturePosterior<double, Field::complex>;

/// The other components within `cutoff` deviations of `narrow`, relative to its mean. Empty if any has less
/// than 64 times its variance, noise included.
Components find_wide_neighbours(const MixtureComponent& narrow, const Components& components,
                                double noise_variance, double cutoff) {
  const double variance = narrow.variance + noise_variance;
  Components neighbours;
  for (const MixtureComponent& other : components) {
    const std::complex<double> offset = other.mean() - narrow.mean();
    const double overlap_distance =
        cutoff * (std::sqrt(variance) + std::sqrt(other.variance + noise_variance));
    if (&other == &narrow || std::norm(offset) > overlap_distance * overlap_distance) continue;
    if (other.variance < 64 * variance) return {};
    neighbours.push_back({other.weight, offset.real(), offset.imag(), other.variance});
  }
  return neighbours;
}

/// Trapezoidal rule in the angle, whose error is squared when ray_count doubles. Empty if 64 rays fail.
std::optional<double> compute_added_variance(const MixtureComponent& narrow, const Components& neighbours,
                                             double noise_variance, double cutoff, double lower_bound) {
  const MixtureComponent centred[] = {{narrow.weight, 0, 0, narrow.variance}};
  const Posterior inner_posterior(centred, noise_variance), outer_posterior(neighbours, noise_variance);
  const double end = cutoff * std::sqrt(narrow.variance + noise_variance);
  const auto integrate_ray = [&](double revolutions) {
    const std::complex<double> direction = std::polar(1.0, 2 * std::numbers::pi * revolutions);
    const auto integrand = [&](simd::Pack<double> radius) {
      const Posterior::Point r{radius * direction.real(), radius * direction.imag()};
      const Posterior::Moments inner = inner_posterior(r), outer = outer_posterior(r);
      const auto re = inner.mean.re - outer.mean.re, im = inner.mean.im - outer.mean.im;
      return 2 * radius * (re * re + im * im) * inner.density *
             (outer.density / (inner.density + outer.density + 1e-300));
    };
    return integrate(make_simd_integrand(integrand), std::array{0.0, 0.4 * end, 0.7 * end, end}, lower_bound);
  };
  double mean = (integrate_ray(0) + integrate_ray(0.25) + integrate_ray(0.5) + integrate_ray(0.75)) / 4;
  for (int ray_count = 4; ray_count <= 32; ray_count *= 2) {
    double midpoint_mean = 0;
    for (int ray = 0; ray < ray_count; ++ray)
      midpoint_mean += integrate_ray((ray + 0.5) / ray_count) / ray_count;
    const double change = (midpoint_mean - mean) / 2;
    mean += change;
    if (change * change <= 1e-14 * mean * lower_bound) return mean;
  }
  return std::nullopt;
}

}  // namespace

double remove_isolated_components(Components& components, double noise_variance, double lower_bound) {
  const double cutoff = std::sqrt(
      32 + std::max(std::log(noise_variance / std::max(lower_bound, 1e-100 * noise_variance)), 0.0));
  std::ranges::stable_sort(components, {}, &MixtureComponent::variance);
  double total = 0;
  for (auto narrow = components.begin(); narrow != components.end();) {
    const Components neighbours = find_wide_neighbours(*narrow, components, noise_variance, cutoff);
    const std::optional<double> added =
        neighbours.empty() ? std::nullopt
                           : compute_added_variance(*narrow, neighbours, noise_variance, cutoff, lower_bound);
    total += added.value_or(0);
    narrow = added ? components.erase(narrow) : narrow + 1;
  }
  return total;
}

}  // namespace haarvest
