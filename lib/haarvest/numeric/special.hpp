// Exponentials, logarithms and Gaussian tails on packs, accurate to a few units in the last place.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "haarvest/numeric/simd.hpp"

namespace haarvest::simd {

template <class P>
inline constexpr bool is_single = std::is_same_v<Lane<P>, float>;

/// Horner's scheme; `coefficients` are in ascending order of degree.
template <class P, class Real, std::size_t size>
inline P polynomial(P x, const std::array<Real, size>& coefficients) {
  P value = broadcast(coefficients[size - 1]);
#pragma GCC unroll 16
  for (std::size_t i = size - 1; i > 0; --i) value = value * x + coefficients[i - 1];
  return value;
}

namespace detail {

/// (2^f - 1)/f for |f| ≤ 1/2, interpolated at Chebyshev points in 60 digits (mpmath.chebyfit). The relative
/// errors are 5e-7 and 2e-17, and at most 0.4 of that in 2^f.
template <class P>
inline P exp2m1_over_x(P f) {
  if constexpr (is_single<P>) {
    return polynomial(f,
                      std::array{0.693147181F, 0.24022349F, 0.0555038101F, 0.00966636852F, 0.00133813025F});
  } else {
    return polynomial(f, std::array{0.6931471805599453, 0.24022650695910097, 0.0555041086648216,
                                    0.009618129107606888, 0.0013333558146416936, 0.0001540353044173605,
                                    1.525273382983612e-05, 1.321544258792169e-06, 1.0178062445845774e-07,
                                    7.072585949269223e-09, 4.4549605981865186e-10});
  }
}

/// Splits 2^x into 2^integer * 2^fraction, with |fraction| ≤ 1/2.
template <class P>
class Exp2Split {
 public:
#if defined(__AVX512DQ__)
  explicit Exp2Split(P x) {
    constexpr int nearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
    if constexpr (is_single<P>) {
      fraction_ = _mm512_reduce_ps(x, nearest);
    } else {
      fraction_ = _mm512_reduce_pd(x, nearest);
    }
    integer_ = x - fraction_;
  }

  /// value * 2^integer
  P scale(P value) const {
    if constexpr (is_single<P>) {
      return _mm512_scalef_ps(value, integer_);
    } else {
      return _mm512_scalef_pd(value, integer_);
    }
  }
#else
  explicit Exp2Split(P x) {
    constexpr Lane<P> bias = std::numeric_limits<Lane<P>>::max_exponent - 1;
    // Adding this rounds to an integer and leaves the biased exponent in the low bits.
    constexpr Lane<P> rounding_offset = static_cast<Lane<P>>(std::uint64_t{1} << fraction_bits) + bias;
    x = min(broadcast(bias + 1), max(broadcast(-bias), x));
    integer_ = x + rounding_offset;
    fraction_ = x - (integer_ - rounding_offset);
  }

  /// value * 2^integer
  P scale(P value) const {
    using Bits = Pack<std::conditional_t<is_single<P>, std::uint32_t, std::uint64_t>>;
    return value * (P)((Bits)integer_ << fraction_bits);
  }
#endif

  /// 2^fraction - 1
  P fraction_exp2m1() const { return fraction_ * exp2m1_over_x(fraction_); }

 private:
  static constexpr int fraction_bits = std::numeric_limits<Lane<P>>::digits - 1;
  P integer_, fraction_;
};

}  // namespace detail

/// 2^x, infinities included. Kernels fold log2(e) into their constants.
template <class P>
inline P exp2(P x) {
  const detail::Exp2Split<P> split(x);
  return split.scale(split.fraction_exp2m1() + 1);
}

template <class P>
struct Exp2Result {
  P value;       ///< 2^x
  P complement;  ///< 1 - 2^x, without cancellation
};

/// For x ≤ 0. tanh(-x ln(2)/2) = complement / (1 + value).
template <class P>
inline Exp2Result<P> exp2_complement(P x) {
  const detail::Exp2Split<P> split(x);
  const P integer_power = split.scale(broadcast<Lane<P>>(1));
  const P fraction_exp2m1 = split.fraction_exp2m1();
  return {integer_power * fraction_exp2m1 + integer_power,
          (1 - integer_power) - integer_power * fraction_exp2m1};
}

/// ln x, for a positive x that is not denormal.
template <class P>
inline P log(P x) {
  using Real = Lane<P>;
  // x = 2^exponent * m with m within a factor √2 of 1, and ln m = 2 atanh s = 2 (s + s³/3 + ...).
  constexpr int fraction_bits = std::numeric_limits<Real>::digits - 1;
  const Mask<P> exponent =
      ((Mask<P>)x - (Mask<P>)broadcast(std::numbers::sqrt2_v<Real> / 2)) >> fraction_bits;
  const auto m = (P)((Mask<P>)x - exponent * (Lane<Mask<P>>{1} << fraction_bits));
  const P s = (m - 1) / (m + 1);
  P series{};
#pragma GCC unroll 16
  for (int degree = is_single<P> ? 9 : 21; degree > 0; degree -= 2)
    series = series * (s * s) + Real(2) / Real(degree);
  return s * series + std::numbers::ln2_v<Real> * __builtin_convertvector(exponent, P);
}

/// φ(x), the standard normal density.
template <class P>
inline P normal_density(P x) {
  constexpr Lane<P> peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  constexpr Lane<P> rate = -std::numbers::log2e / 2;
  return peak * exp2(rate * x * x);
}

/// The mean excess E[u - x | u > x] = φ(x)/Q(x) - x of a standard normal u, for x ≥ 0. It decays as 1/x, and
/// gives the Mills ratio Q/φ = 1/(x + excess) and far-tail moments without cancellation.
///
/// The monic rational functions interpolate it, in 60 digits, at the Chebyshev points of x/(x + 3) and
/// x/(x + 4) on (0, 1). The relative errors are 3e-7 and 2e-16.
template <class P>
inline P normal_excess(P x) {
  P numerator, denominator;
  if constexpr (is_single<P>) {
    numerator = polynomial(x, std::array{145.158812F, 114.177872F, 43.7895127F, 9.35727086F, 1.F});
    denominator =
        polynomial(x, std::array{181.929563F, 225.958315F, 132.923498F, 45.7890627F, 9.35727182F, 1.F});
  } else {
    numerator =
        polynomial(x, std::array{3785861.948808591, 5530260.287564169, 4069343.1810895395, 1949641.0922859318,
                                 666901.2632059193, 169322.0794794093, 32263.035258143515, 4562.26421581496,
                                 460.4490353377605, 30.239254719776334, 1.0});
    denominator =
        polynomial(x, std::array{4744874.302366618, 9092109.495571187, 8592737.268519724, 5228490.90312803,
                                 2262181.764340746, 728706.6383166296, 178265.17240156088, 33177.933328641564,
                                 4622.742725255367, 462.4490353377589, 30.239254719776334, 1.0});
  }
  constexpr Lane<P> overflow_threshold = is_single<P> ? 1e7 : 1e27;
  const auto is_large = x > overflow_threshold;
  return (is_large ? broadcast<Lane<P>>(1) : numerator) / (is_large ? x : denominator);
}

}  // namespace haarvest::simd

namespace haarvest {

/// Q(x), the probability that a standard normal number exceeds x.
inline double normal_tail(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }

}  // namespace haarvest
