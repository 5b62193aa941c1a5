// Dense Haar matrices, in O(n³).
#pragma once

#include "haarvest/numeric/vector.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

template <class Scalar>
struct DenseHaar {
  /// The first `columns` columns of a Haar matrix.
  static Matrix<Scalar> draw(Random& random, Index rows, Index columns);

  /// U diag(singular_values) Vᴴ with Haar U and V. There are min(outputs, inputs) values, sorted.
  static Matrix<Scalar> draw_with_singular_values(Random& random, Index outputs, Index inputs,
                                                  std::span<const double> singular_values);

  /// out += left rightᴴ. Defined here so that Eigen's matrix product is compiled once.
  static void add_product(const Eigen::Ref<const Matrix<Scalar>>& left,
                          const Eigen::Ref<const Matrix<Scalar>>& right, Matrix<Scalar>& out);
};

}  // namespace haarvest
