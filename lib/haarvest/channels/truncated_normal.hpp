// Moments of a standard normal u truncated to a bin, accurate far into the tails.
#pragma once

#include "haarvest/numeric/special.hpp"

namespace haarvest {

template <class P>
struct TruncatedMoments {
  P probability;  ///< of the bin
  P mean;
  P explained_variance;  ///< 1 - variance
  P variance;
};

/// For u > low.
template <class P>
inline TruncatedMoments<P> truncate_below(P low) {
  const P abs_low = simd::abs(low);
  const P density = simd::normal_density(low);
  const P tail_excess = simd::normal_excess(abs_low);
  const P hazard = abs_low + tail_excess;
  const auto in_tail = low >= 0;
  const P mean = in_tail ? hazard : density * hazard / (hazard - density);
  const P explained = mean * (in_tail ? tail_excess : mean + abs_low);
  return {in_tail ? density / hazard : 1 - density / hazard, mean, explained, 1 - explained};
}

/// Truncation to bins of equal `width`.
template <class Real>
class NormalBins {
 public:
  using P = simd::Pack<Real>;

  explicit NormalBins(double width) : width_(width) {
    // Cumulants of the standard normal truncated to ±half, as series in half².
    const double half = width / 2;
    const double h2 = std::min(half * half, 1.0);
    cumulant2_ = h2 * (1.0 / 3 + h2 * (-2.0 / 45 + h2 * (2.0 / 945)));
    cumulant4_ = h2 * h2 * (-2.0 / 15 + h2 * (16.0 / 315));
    cumulant6_ = h2 * h2 * h2 * (16.0 / 63);
    series_limit_ = (simd::is_single<P> ? 1.0 / 4 : 1.0 / 32) / half - 1;
  }

  /// For low < u < low + width, with a non-negative bin centre. In `unbounded` lanes the upper edge is
  /// infinite, and `low` may have any value.
  TruncatedMoments<P> operator()(P low, simd::Mask<P> unbounded) const {
    constexpr Real log2e = std::numbers::log2e;
    const P one = simd::broadcast<Real>(1);
    const P abs_low = simd::abs(low);
    const P high = simd::abs(low + width_);
    const P centre = low + width_ / 2;
    const P low_excess = simd::normal_excess(abs_low);
    const P high_excess = simd::normal_excess(high);
    const P density = simd::normal_density(low);
    const P ratio = unbounded ? P{} : simd::exp2(-log2e * width_ * centre);  // φ(high)/φ(low)
    const P low_tail = 1 / (abs_low + low_excess);                           // Q(|low|)/φ(low)
    const P high_tail = ratio / (high + high_excess);                        // Q(high)/φ(low)

    // A bin in the tail is measured in units of φ(low), which may underflow.
    const auto in_tail = low >= 0;
    const P mass = in_tail ? low_tail - high_tail : 1 - density * (low_tail + high_tail);
    const P edge_density = (in_tail ? one : density) / mass;  // the posterior density at `low`
    const P mean = edge_density * (1 - ratio);
    const P excess = in_tail ? edge_density * (low_excess * low_tail - high_tail * (high_excess + width_))
                             : mean + abs_low;
    const P explained = mean * excess + edge_density * ratio * width_;
    TruncatedMoments<P> moments{in_tail ? mass * density : mass, mean, explained, 1 - explained};
    if (series_limit_ <= 0) return moments;

    // In a narrow bin the two tails cancel. There u - centre is the truncated normal, tilted by -centre.
    const auto use_series = (unbounded ? simd::broadcast(series_limit_) : centre) < series_limit_;
    const P c2 = centre * centre;
    const P variance = cumulant2_ + c2 * (cumulant4_ / 2 + c2 * (cumulant6_ / 24));
    moments.mean =
        use_series ? centre * (1 - cumulant2_ - c2 * (cumulant4_ / 6 + c2 * (cumulant6_ / 120))) : mean;
    moments.explained_variance = use_series ? 1 - variance : explained;
    moments.variance = use_series ? variance : moments.variance;
    return moments;
  }

 private:
  Real width_, cumulant2_, cumulant4_, cumulant6_;
  Real series_limit_;  // the series are accurate for centres below this
};

}  // namespace haarvest
