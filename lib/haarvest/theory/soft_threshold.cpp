#include "haarvest/theory/soft_threshold.hpp"

#include <algorithm>
#include <numbers>

#include "haarvest/numerical_methods/bessel.hpp"
#include "haarvest/numerical_methods/quadrature.hpp"
#include "haarvest/priors/mixture.hpp"

namespace haarvest {
namespace {

/// Means over a Gaussian r, with r and θ in units of its deviation.
struct Tail {
  double slope;
  double clipped;  ///< E min(|r|, θ)²
  double excess;   ///< E (|r|² - θ²)₊
  double power;    ///< E (|r| - θ)₊²
};

Tail compute_real_tail(double t) {
  const double above = std::erfc(t / std::numbers::sqrt2);
  const double edge = t * std::exp(-t * t / 2) * std::numbers::inv_sqrtpi * std::numbers::sqrt2;
  const double excess = above == 0 ? 0 : (1 - t * t) * above + edge;
  const double clipped = t < 1e-3 ? t * t * (1 - edge * 2 / 3) : 1 - excess;
  return {above, clipped, excess, above == 0 ? 0 : (1 + t * t) * above - edge};
}

Tail compute_complex_tail(double t) {
  const double above = std::exp(-t * t), inverse = t * std::erfc(t) / std::numbers::inv_sqrtpi;
  return {above - inverse / 2, -std::expm1(-t * t), above, above - inverse};
}

/// For r with a positive mean, by quadrature over the density of |r|: a folded normal one, or Rice's.
Tail integrate_tail(double mean, double t, Field field) {
  const bool real = field == Field::real;
  const auto density = [&](double offset) {
    const double magnitude = mean + offset;
    if (real) {
      return std::exp(-offset * offset / 2) * (1 + std::exp(-2 * mean * magnitude)) *
             std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    }
    return std::exp(-offset * offset) * 2 * magnitude * scaled_i0(2 * mean * magnitude);
  };
  const double integration_limit = real ? 9 : 6.5;
  const auto integral = [&](double from, double to, auto function) {
    if (from >= to) return 0.0;
    const std::array breakpoints = {from, std::lerp(from, to, 1.0 / 3), std::lerp(from, to, 2.0 / 3), to};
    return integrate(
        make_scalar_integrand([&](double offset) { return density(offset) * function(mean + offset); }),
        breakpoints, 1e-30);
  };
  const double start = std::max(-mean, -integration_limit), edge = std::max(t - mean, start);
  const auto outside = [&](auto function) {
    return integral(edge, std::max(edge, 0.0) + integration_limit, function);
  };
  const double inside = integral(start, std::min(edge, integration_limit),
                                 [](double magnitude) { return magnitude * magnitude; });
  const double above = outside([](double) { return 1.0; });
  return {real ? above : outside([&](double magnitude) { return 1 - t / (2 * magnitude); }),
          inside + t * t * above,
          outside([&](double magnitude) { return (magnitude - t) * (magnitude + t); }),
          outside([&](double magnitude) { return (magnitude - t) * (magnitude - t); })};
}

}  // namespace

SoftThreshold::SoftThreshold(const std::vector<MixtureComponent>& components, Field field) : field_(field) {
  for (const MixtureComponent& component : components) {
    const double magnitude = std::abs(component.mean());
    const auto is_duplicate = [&](const MixtureComponent& other) {
      return std::abs(other.re - magnitude) <= 1e-14 * magnitude && other.variance == component.variance;
    };
    merge_component(components_, {component.weight, magnitude, 0, component.variance}, is_duplicate);
  }
}

// By Stein's lemma the error is E min(|r|, θ)² - σ² + 2 σ² slope, for the noise variance σ². Where |r| is
// mostly below θ the first two terms nearly cancel, so their difference is computed from the tail.
SoftThreshold::Means SoftThreshold::compute_means(double threshold, double noise_variance) const {
  Means total{0, 0, 0};
  for (const MixtureComponent& component : components_) {
    const double variance = component.variance + noise_variance, deviation = std::sqrt(variance);
    const double t = threshold / deviation, mean = component.re / deviation;
    const Tail tail = mean > 1e-8             ? integrate_tail(mean, t, field_)
                      : field_ == Field::real ? compute_real_tail(t)
                                              : compute_complex_tail(t);
    const double power = component.re * component.re + component.variance;
    const double difference =
        t > mean + 1 ? power - variance * tail.excess : variance * tail.clipped - noise_variance;
    total.slope += component.weight * tail.slope;
    total.error += component.weight * (difference + 2 * noise_variance * tail.slope);
    total.power += component.weight * variance * tail.power;
  }
  return total;
}

}  // namespace haarvest
