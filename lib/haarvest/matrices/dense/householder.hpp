// Householder reflections Hᵢ = I - τᵢ uᵢ uᵢᴴ, and their unitary product Q = H₀ᴴ H₁ᴴ ...
#pragma once

#include <vector>

#include "haarvest/matrices/dense/planar.hpp"

namespace haarvest {

/// Loops process this many columns or rows at a time, to hide the latency of each accumulator.
inline constexpr Index unroll = 4;

/// Unrolled, so that small arrays stay in registers.
[[gnu::always_inline]] inline void for_each_unrolled(auto action) {
#pragma GCC unroll 4
  for (Index k = 0; k < unroll; ++k) action(k);
}

template <class Scalar>
class Householder {
  using Real = RealOf<Scalar>;

 public:
  using Column = PlanarColumn<Real, is_complex<Scalar>>;
  using Entry = typename Column::Entry;
  using Pack = typename Column::Pack;

  /// Allocates `count` vectors uᵢ of `rows` entries, each 0 above entry i + offset, then `extra_columns` for
  /// the caller. All start as zeros, padded by at least `unroll` entries to a multiple of the pack size.
  Householder(Index rows, Index count, Index offset = 0, Index extra_columns = 0)
      : rows_(rows),
        offset_(offset),
        imag_offset_((rows + unroll + 15) / 16 * 16),
        numbers_(Vector<Real>::Zero(imag_offset_ * real_dimensions_v<Scalar> * (count + extra_columns))),
        taus_(count) {}

  Column operator[](Index j) const {
    return {numbers_.data() + j * real_dimensions_v<Scalar> * imag_offset_, imag_offset_};
  }
  Entry get_tau(Index i) const { return taus_[i]; }

  struct Reflection {
    Real image;  ///< the vector is mapped to (image, 0, 0, ...)
    Entry unit;  ///< uᵢ = unit · (vector - image e₀)
  };

  /// Replaces column i, from entry i + offset on, by the uᵢ that reflects it onto its first axis.
  Reflection reflect(Index i);

  /// Finds the reflections of `matrix` = Q R, for an offset of 0. Returns the diagonal of R.
  Vector<Real> triangularise(const Matrix<Scalar>& matrix);

  /// The first `count` columns of Q.
  Matrix<Scalar> make_basis() const;

 private:
  /// The rows of adjacent columns, one column per lane, which avoids horizontal sums.
  using Strip = std::vector<Pack>;

  /// Applies Hᵢ for i from `first` up to `end`, or with `adjoint`, the adjoint of that product.
  template <bool adjoint>
  void apply(Strip& strip, Index first, Index end) const;

  Index rows_, offset_, imag_offset_;
  mutable Vector<Real> numbers_;
  std::vector<Entry> taus_;
};

}  // namespace haarvest
