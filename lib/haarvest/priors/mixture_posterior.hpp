// The posterior of a Gaussian mixture under Gaussian noise, for the denoiser and for the theory.
#pragma once

#include <array>
#include <numbers>

#include "haarvest/numeric/special.hpp"
#include "haarvest/priors/mixture.hpp"

namespace haarvest {

template <class Real, Field field>
class MixturePosterior {
 public:
  using P = simd::Pack<Real>;
  using Point = simd::Pair<P>;  ///< in the real field, `im` is unused

  struct Moments {
    Point mean;
    P within;   ///< the within-component variance
    P between;  ///< the between-component variance; the posterior variance is within + between
    P density;  ///< of r, times (2π/d)^(d/2) for d real dimensions
  };

  MixturePosterior(std::span<const MixtureComponent> components, double noise_variance)
      : size_(static_cast<int>(components.size())) {
    // At low noise the posterior means of continuous components are all close to r. Computing them relative
    // to r avoids cancellation in their differences.
    int continuous = 0;
    for (const MixtureComponent& component : components) continuous += component.variance > 0 ? 1 : 0;
    const bool relative_to_r = continuous > 1 && noise_variance < 1;
    r_coefficient_ = relative_to_r ? 1 : 0;
    constexpr double half_dimensions = get_dimensions(field) / 2.0;
    for (int k = 0; k < size_; ++k) {
      const auto [weight, re, im, variance] = components[k];
      const double precision = 1 / (variance + noise_variance);
      const double gain = variance * precision;
      const double shrinkage = noise_variance * precision;
      const double peak = weight * (complex ? precision : std::sqrt(precision));
      terms_[k] = {.re = Real(re),
                   .im = Real(im),
                   .log_peak = Real(std::log2(peak)),
                   .rate = Real(half_dimensions * std::numbers::log2e * precision),
                   .slope = Real(relative_to_r ? -shrinkage : gain),
                   .offset_re = Real(shrinkage * re),
                   .offset_im = Real(shrinkage * im),
                   .variance = Real(gain * noise_variance)};
    }
  }

  [[gnu::always_inline]] Moments operator()(Point r) const {
    // Weights and means are relative to the most probable component, to avoid overflow and cancellation.
    P log_weights[max_components];
    P max_log_weight = simd::broadcast(-std::numeric_limits<Real>::infinity());
    Point centre{};
    for (int k = 0; k < size_; ++k) {
      const Term& term = terms_[k];
      log_weights[k] = term.log_peak - term.rate * abs2({r.re - term.re, r.im - term.im});
      const auto is_max = log_weights[k] > max_log_weight;
      const Point mean = term.mean(r);
      max_log_weight = is_max ? log_weights[k] : max_log_weight;
      centre = {is_max ? mean.re : centre.re, is_max ? mean.im : centre.im};
    }
    P total{}, within{}, second{};
    Point first{};
    for (int k = 0; k < size_; ++k) {
      const P weight = simd::exp2(log_weights[k] - max_log_weight);
      const Point mean = terms_[k].mean(r);
      const Point offset{mean.re - centre.re, mean.im - centre.im};
      total += weight;
      within += weight * terms_[k].variance;
      first = {first.re + weight * offset.re, first.im + weight * offset.im};
      second += weight * abs2(offset);
    }
    const P normaliser = 1 / total;
    const Point shift{normaliser * first.re, normaliser * first.im};
    return {
        .mean = {r_coefficient_ * r.re + centre.re + shift.re, r_coefficient_ * r.im + centre.im + shift.im},
        .within = normaliser * within,
        .between = normaliser * second - abs2(shift),
        .density = total * simd::exp2(max_log_weight)};
  }

 private:
  static constexpr bool complex = field == Field::complex;

  struct Term {
    Real re, im, log_peak, rate, slope, offset_re, offset_im, variance;

    /// This component's posterior mean, minus r_coefficient_ * r.
    Point mean(Point r) const { return {slope * r.re + offset_re, slope * r.im + offset_im}; }
  };

  static P abs2(Point z) { return complex ? z.re * z.re + z.im * z.im : z.re * z.re; }

  int size_;
  Real r_coefficient_;
  std::array<Term, max_components> terms_;
};

}  // namespace haarvest
