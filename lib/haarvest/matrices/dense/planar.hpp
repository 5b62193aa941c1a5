// Real or complex numbers and columns in planar (split) layout, whose packs multiply without shuffles. In the
// real field the imaginary part is never accessed.
#pragma once

#include "haarvest/numeric/vector.hpp"

namespace haarvest {

/// `Part` is a real number or a SIMD pack.
template <class Part, bool complex>
struct Planar {
  Part re{}, im{};

  Planar conj() const { return {re, -im}; }
  Planar operator-() const { return {-re, -im}; }

  /// this += a·b
  template <class A, class B>
  void add_product(const Planar<A, complex>& a, const Planar<B, complex>& b) {
    re += a.re * b.re;
    if constexpr (complex) {
      re -= a.im * b.im;
      im += a.re * b.im;
      im += a.im * b.re;
    }
  }

  /// this += a·conj(b)
  template <class A, class B>
  void add_conjugate_product(const Planar<A, complex>& a, const Planar<B, complex>& b) {
    re += a.re * b.re;
    if constexpr (complex) {
      re += a.im * b.im;
      im += a.im * b.re;
      im -= a.re * b.im;
    }
  }

  template <class Other>
  Planar operator*(const Planar<Other, complex>& other) const {
    Planar product;
    product.add_product(*this, other);
    return product;
  }
};

/// A view of a column whose imaginary parts start `imag_offset` numbers after the real parts.
template <class Real, bool complex>
struct PlanarColumn {
  using Entry = Planar<Real, complex>;
  using Pack = Planar<simd::Pack<Real>, complex>;

  Real* data;
  Index imag_offset;

  Entry operator[](Index i) const { return {data[i], complex ? data[i + imag_offset] : 0}; }
  void set(Index i, Entry value) const {
    data[i] = value.re;
    if constexpr (complex) data[i + imag_offset] = value.im;
  }

  /// The pack that starts at entry i.
  Pack load(Index i) const {
    return {at(i).load(data), complex ? at(i + imag_offset).load(data) : simd::Pack<Real>{}};
  }
  void store(Index i, const Pack& value) const {
    at(i).store(data, value.re);
    if constexpr (complex) at(i + imag_offset).store(data, value.im);
  }

 private:
  static simd::Step<Real, true> at(Index i) { return {i, simd::lanes<Real>}; }
};

}  // namespace haarvest
