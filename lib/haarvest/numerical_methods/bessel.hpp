// Exponentially scaled modified Bessel functions of x > 0, and the ratio I₁/I₀.
#pragma once

#include "haarvest/numeric/special.hpp"

namespace haarvest {

/// From this argument upwards, Hankel's series is accurate to rounding error.
inline constexpr double large_bessel_argument = 20;

/// Hankel's asymptotic series: for K of this `order` at x, or for I at -x.
inline double hankel_series(int order, double x) {
  double sum = 1, term = 1;
  for (int k = 1; std::abs(term) > 1e-16; ++k) {
    term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    sum += term;
  }
  return sum;
}

/// exp(-x) I₀(x). The power series is several times as fast as the standard library's function.
inline double scaled_i0(double x) {
  if (x >= large_bessel_argument) return hankel_series(0, -x) / std::sqrt(2 * std::numbers::pi * x);
  double sum = 1, term = 1;
  for (int k = 1; term > 1e-16 * sum; ++k) {
    term *= x * x / (4 * k * k);
    sum += term;
  }
  return sum * std::exp(-x);
}

/// exp(x) K₁(x). It is slow below `large_bessel_argument`.
inline double scaled_k1(double x) {
  return x < large_bessel_argument ? std::cyl_bessel_k(1, x) * std::exp(x)
                                   : hankel_series(1, x) * std::sqrt(std::numbers::pi / (2 * x));
}

/// The offset c in I₁(κ)/I₀(κ) = κ/(κ + c), the mean cosine of a von Mises angle, for κ ≥ 0. It decreases
/// from 2 to 1/2, and gives both ratio/κ and 1 - ratio without cancellation.
///
/// Perron's continued fraction is c = 2 - 3κ/(3 + 2κ - 5κ/(4 + 2κ - 7κ/(5 + 2κ - ...))). At the depths used
/// here, the relative errors are at most 8e-7 (float) and 2e-13 (double).
template <class P>
inline P bessel_ratio_offset(P kappa) {
  using Real = simd::Lane<P>;
  // The tail is numerator/denominator; each level is multiplied by `scale` to prevent overflow.
  const P scale = 1 / (1 + kappa);
  const P scaled = kappa * scale;
  P numerator{};
  P denominator = simd::broadcast<Real>(1);
  for (int depth = simd::is_single<P> ? 18 : 40; depth > 0; --depth) {
    const P next = (Real(depth + 2) * scale + 2 * scaled) * denominator - scale * numerator;
    numerator = Real(2 * depth + 1) * scaled * denominator;
    denominator = next;
  }
  return 2 - numerator / denominator;
}

}  // namespace haarvest
