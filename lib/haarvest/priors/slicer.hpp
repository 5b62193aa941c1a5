// Hard decisions: the nearest symbol of a discrete prior.
#pragma once

#include <set>
#include <vector>

#include "haarvest/numeric/simd.hpp"
#include "haarvest/priors/prior.hpp"

namespace haarvest {

class Slicer {
 public:
  explicit Slicer(const Prior& prior) {
    std::set<double> real_parts, imaginary_parts;
    for (const Symbol& symbol : prior.alphabet()) {
      for (const std::complex<double> other : points_) {
        min_squared_distance_ = std::min(min_squared_distance_, std::norm(symbol.value - other));
      }
      points_.push_back(symbol.value);
      real_parts.insert(symbol.value.real());
      imaginary_parts.insert(symbol.value.imag());
    }
    if (real_parts.size() * imaginary_parts.size() != points_.size()) return;
    real_levels_.assign(real_parts.begin(), real_parts.end());
    imaginary_levels_.assign(imaginary_parts.begin(), imaginary_parts.end());
  }

  /// If false, no other member function may be called.
  bool is_discrete() const { return !points_.empty(); }

  /// The real levels if the alphabet is a Cartesian product of real and imaginary levels; otherwise empty.
  const std::vector<double>& get_real_levels() const { return real_levels_; }
  const std::vector<std::complex<double>>& get_points() const { return points_; }

  /// The nearest symbol in each lane. Ties are broken deterministically.
  template <class P>
  simd::Pair<P> slice(simd::Pair<P> value) const {
    using Real = simd::Lane<P>;
    if (!real_levels_.empty())
      return {slice_level(real_levels_, value.re), slice_level(imaginary_levels_, value.im)};
    simd::Pair<P> best{};
    P min_distance = P{} + std::numeric_limits<Real>::infinity();
    for (const std::complex<double> point : points_) {
      const P re = P{} + Real(point.real()), im = P{} + Real(point.imag());
      const P distance = (value.re - re) * (value.re - re) + (value.im - im) * (value.im - im);
      const auto is_min = distance < min_distance;
      min_distance = is_min ? distance : min_distance;
      best = {is_min ? re : best.re, is_min ? im : best.im};
    }
    return best;
  }

  /// 1 in each lane where the symbol nearest to `decision` differs from `sent`, and 0 elsewhere.
  template <class P>
  P count_errors(simd::Pair<P> decision, simd::Pair<P> sent) const {
    const auto [re, im] = slice(decision);
    const P distance = (re - sent.re) * (re - sent.re) + (im - sent.im) * (im - sent.im);
    return distance < simd::Lane<P>(min_squared_distance_ / 4) ? P{} : P{} + 1;
  }

 private:
  template <class P>
  static P slice_level(const std::vector<double>& levels, P value) {
    using Real = simd::Lane<P>;
    P best = P{} + Real(levels.front());
    for (std::size_t k = 1; k < levels.size(); ++k) {
      best = value > Real((levels[k - 1] + levels[k]) / 2) ? P{} + Real(levels[k]) : best;
    }
    return best;
  }

  std::vector<std::complex<double>> points_;
  std::vector<double> real_levels_, imaginary_levels_;  // ascending
  double min_squared_distance_ = infinity;
};

}  // namespace haarvest
