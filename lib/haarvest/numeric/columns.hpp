// Matrix-vector products on the leading block of a matrix: the inner loops of lazy matrices. Eigen's general
// kernels are slower on short, few or complex columns.
#pragma once

#include "haarvest/numeric/types.hpp"

namespace haarvest {

/// Columns per panel of interleaved storage.
inline constexpr int panel_width = 2;

/// A non-owning view of a matrix A.
template <class Scalar>
struct Columns {
  const Scalar* data;
  Index rows;
  Index count;   ///< number of columns
  Index stride;  ///< between consecutive columns
  /// If non-null, replaces the column-major `data` and `stride`. Each panel has its own address and
  /// interleaves its columns pack by pack. The resulting single memory stream is fetched 1.5 times as fast.
  const Scalar* const* interleaved_panels = nullptr;

  /// products = Aᴴ x
  void project(const Scalar* x, Scalar* products) const;
  /// Projects two vectors in one pass over the matrix.
  void project(const Scalar* x, Scalar* products, const Scalar* other_x, Scalar* other_products) const;
  /// out = addend + A weights. `addend` may alias `out`, or be null for zero.
  void add(const Scalar* addend, const Scalar* weights, Scalar* out) const;
};

}  // namespace haarvest
