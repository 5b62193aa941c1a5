// The posterior of equiprobable levels ±1, ±3, ... under Gaussian noise of variance 1/snr. The mean is odd in
// r, so all variants take abs_r = |r|. Each needs at most three exponentials, for any number of levels.
#pragma once

#include <array>
#include <numbers>

#include "haarvest/numeric/special.hpp"

namespace haarvest {

template <class P>
struct PamMoments {
  P mean;
  P variance;  ///< in units of the squared spacing, 4
};

/// Level i, in descending order, has weight c_i e^i, with e = exp(-2 snr |r|) and c_i = exp(-snr level²/2),
/// so the moments are rational in e. Above `max_snr` the dynamic range of c_i is too large.
template <class Real, int levels>
class PamPolynomials {
 public:
  using P = simd::Pack<Real>;
  static constexpr double max_snr =
      levels == 2 ? infinity : (std::is_same_v<Real, float> ? 1.5 : 3.5) / (levels > 8 ? 5 : 1);

  explicit PamPolynomials(double snr)
      : rate_(-2 * std::numbers::log2e * std::min<double>(snr, std::numeric_limits<Real>::max() / 4)) {
    if constexpr (levels > 2) {
      const double step = std::exp(-4 * snr);
      double weight = 1;
      double ratio = 1;
      for (int i = levels / 2; i < levels; ++i, ratio *= step, weight *= ratio) {
        total_[i] = total_[levels - 1 - i] = weight;
      }
      for (int i = 1; i < levels; ++i) {
        first_[i - 1] = i * total_[i];
        second_[i - 1] = i * i * total_[i];
      }
      // The mean's numerator vanishes at e = 1. Dividing by 1 - e leaves only positive terms.
      Real sum = 0;
      for (int i = 0; i < levels / 2; ++i) {
        sum += (levels - 1 - 2 * i) * total_[i];
        mean_[i] = mean_[levels - 2 - i] = sum;
      }
    }
  }

  simd::Exp2Result<P> compute_weights(P abs_r) const { return simd::exp2_complement(rate_ * abs_r); }

  PamMoments<P> compute_moments(simd::Exp2Result<P> weights) const {
    const auto [e, one_minus_e] = weights;
    if constexpr (levels == 2) {
      const P normaliser = 1 / (1 + e);
      return {one_minus_e * normaliser, e * normaliser * normaliser};
    } else {
      const P normaliser = 1 / simd::polynomial(e, total_);
      const P first = e * normaliser * simd::polynomial(e, first_);
      return {one_minus_e * normaliser * simd::polynomial(e, mean_),
              e * normaliser * simd::polynomial(e, second_) - first * first};
    }
  }

 private:
  Real rate_;
  std::array<Real, levels> total_{};
  std::array<Real, levels - 1> mean_{}, first_{}, second_{};
};

/// Above `min_snr`, only the nearest level and two on each side have non-negligible weight in `Real`.
template <class Real, int levels>
class PamNeighbours {
 public:
  using P = simd::Pack<Real>;
  static constexpr double min_snr = std::is_same_v<Real, float> ? 1.5 : 3.5;

  explicit PamNeighbours(double snr)
      : rate_(2 * std::numbers::log2e * std::min<double>(snr, std::numeric_limits<Real>::max() / 4)),
        step_(snr < 100 ? std::exp(-4 * snr) : 0) {}

  /// The nearest level, and the weights of its two neighbours relative to its own.
  struct Weights {
    P nearest, up, down;
  };

  Weights compute_weights(P abs_r) const {
    P nearest = simd::broadcast<Real>(1);
#pragma GCC unroll 4
    for (int edge = 2; edge < levels; edge += 2) nearest = abs_r > Real(edge) ? nearest + 2 : nearest;
    return {nearest, nearest < levels - 1 ? simd::exp2(rate_ * (abs_r - (nearest + 1))) : P{},
            simd::exp2(rate_ * ((nearest - 1) - abs_r))};
  }

  PamMoments<P> compute_moments(Weights weights) const {
    const auto [nearest, up, down] = weights;
    const P two_up = nearest < levels - 3 ? step_ * up * up : P{};
    const P two_down = step_ * down * down;
    const P normaliser = 1 / (1 + (up + down) + (two_up + two_down));
    const P first = normaliser * ((up - down) + 2 * (two_up - two_down));
    return {nearest + 2 * first, normaliser * ((up + down) + 4 * (two_up + two_down)) - first * first};
  }

 private:
  Real rate_, step_;
};

/// The general variant, with one `snr` per lane. The weights of successive levels from the nearest differ by
/// a ratio that shrinks by exp(-4 snr) at each step.
template <int levels, class P>
inline PamMoments<P> compute_pam_moments(P abs_r, P snr) {
  using Real = simd::Lane<P>;
  const P rate = 2 * std::numbers::log2e_v<Real> * snr;
  P nearest = simd::broadcast<Real>(1);
#pragma GCC unroll 8
  for (int edge = 2; edge < levels; edge += 2) nearest = abs_r > Real(edge) ? nearest + 2 : nearest;

  const P ratio_decay = simd::exp2(-2 * rate);
  P total = simd::broadcast<Real>(1), first{}, second{};
  const auto accumulate = [&](int direction, int max_steps) {
    const P headroom = Real(levels - 1) - Real(direction) * nearest;
    P ratio = simd::exp2(rate * (Real(direction) * (abs_r - nearest) - 1));
    P weight = simd::broadcast<Real>(1);
#pragma GCC unroll 16
    for (int step = 1; step <= max_steps; ++step, ratio *= ratio_decay) {
      weight = headroom >= Real(2 * step) ? weight * ratio : P{};
      total += weight;
      first += Real(direction * step) * weight;
      second += Real(step * step) * weight;
    }
  };
  accumulate(1, levels / 2 - 1);
  accumulate(-1, levels - 1);
  const P normaliser = 1 / total;
  first *= normaliser;
  return {nearest + 2 * first, normaliser * second - first * first};
}

/// The general variant, for SNRs between PamPolynomials::max_snr and PamNeighbours::min_snr.
template <class Real, int levels>
struct PamAllLevels {
  using P = simd::Pack<Real>;

  explicit PamAllLevels(double value) : snr(static_cast<Real>(value)) {}
  P compute_weights(P abs_r) const { return abs_r; }
  PamMoments<P> compute_moments(P abs_r) const {
    const PamMoments<P> result = compute_pam_moments<levels>(abs_r, simd::broadcast(snr));
    return {simd::abs(result.mean), result.variance};
  }

  Real snr;
};

}  // namespace haarvest
