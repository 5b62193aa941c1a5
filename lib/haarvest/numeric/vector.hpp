// Vectors and matrices of the four scalar types, their views as real arrays, and level-1 kernels.
#pragma once

#include <Eigen/Core>
#include <span>

#include "haarvest/numeric/simd.hpp"

namespace haarvest {

template <class Scalar>
using Vector = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

/// Views contiguous entries as real numbers, the layout that priors, channels and random streams use.
auto as_real_span(auto&& entries) {
  using Scalar = std::remove_pointer_t<decltype(entries.data())>;
  using Real = std::conditional_t<std::is_const_v<Scalar>, const RealOf<Scalar>, RealOf<Scalar>>;
  return std::span(reinterpret_cast<Real*>(entries.data()),
                   entries.size() * real_dimensions_v<std::remove_cv_t<Scalar>>);
}

/// The same view as a pointer, for kernels.
auto* as_reals(auto&& entries) { return as_real_span(entries).data(); }

/// out = a·x + b·y, where `out` may be x or y.
template <class Scalar>
void axpby(double a, const Vector<Scalar>& x, double b, const Vector<Scalar>& y, Vector<Scalar>& out) {
  using Real = RealOf<Scalar>;
  simd::for_each<Real>(out.size() * real_dimensions_v<Scalar>,
                       [a = Real(a), b = Real(b), x = as_reals(x), y = as_reals(y),
                        out = as_reals(out)](auto at) { at.store(out, a * at.load(x) + b * at.load(y)); });
}

/// entries *= factor. Eigen would make `factor` complex, and version 3.4 would load it misaligned.
void scale(auto&& entries, double factor) {
  const auto x = as_real_span(entries);
  using Real = decltype(x)::value_type;
  simd::for_each<Real>(std::ssize(x),
                       [x = x.data(), factor = Real(factor)](auto at) { at.store(x, factor * at.load(x)); });
}

/// Unlike Eigen's squaredNorm, this stays accurate for millions of floats.
template <class Entries>
double squared_norm(const Entries& entries) {
  const auto x = as_real_span(entries);
  return simd::sum_over<RealOf<typename Entries::Scalar>>(
      std::ssize(x), [x = x.data()](auto at) { return at.load(x) * at.load(x); });
}

/// The real part of aᴴb.
template <class Scalar>
double real_dot(const Vector<Scalar>& a, const Vector<Scalar>& b) {
  return simd::sum_over<RealOf<Scalar>>(
      a.size() * real_dimensions_v<Scalar>,
      [a = as_reals(a), b = as_reals(b)](auto at) { return at.load(a) * at.load(b); });
}

template <class Scalar>
double squared_distance(const Vector<Scalar>& x, const Vector<Scalar>& y) {
  return simd::sum_over<RealOf<Scalar>>(x.size() * real_dimensions_v<Scalar>,
                                        [x = as_reals(x), y = as_reals(y)](auto at) {
                                          const auto difference = at.load(x) - at.load(y);
                                          return difference * difference;
                                        });
}

/// Converts to Scalar, discarding the imaginary part if Scalar is real.
template <class Scalar>
Scalar to_scalar(std::complex<double> value) {
  if constexpr (is_complex<Scalar>) {
    return Scalar(value);
  } else {
    return Scalar(value.real());
  }
}

/// An upper bound on the variance of the rounding error in a product of unit power.
template <class Scalar>
inline constexpr double rounding_variance =
    64.0 * std::numeric_limits<RealOf<Scalar>>::epsilon() * std::numeric_limits<RealOf<Scalar>>::epsilon();

}  // namespace haarvest
