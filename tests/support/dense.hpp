// Replayed trials as plain dense matrices, in complex double precision whatever the field.
#pragma once

#include "haarvest/numeric/vector.hpp"
#include "haarvest/registry/parameters.hpp"

namespace haarvest::testing {

using Complex = std::complex<double>;

inline Matrix<Complex> to_dense(const Array& array) {
  const Index rows = array.shape[0], columns = array.shape.size() == 2 ? array.shape[1] : 1;
  const Index stride = get_dimensions(array.field);
  Matrix<Complex> matrix(rows, columns);
  for (Index i = 0; i < matrix.size(); ++i) {
    matrix(i / columns, i % columns) = {array.values[stride * i], stride == 2 ? array.values[2 * i + 1] : 0};
  }
  return matrix;
}

/// By Gauss-Jordan elimination, for a positive definite matrix. It compiles much faster than Eigen's.
inline Matrix<Complex> invert_matrix(Matrix<Complex> a) {
  for (Index k = 0; k < a.rows(); ++k) {
    const Complex pivot = std::exchange(a(k, k), 1);
    a.row(k) /= pivot;
    for (Index i = 0; i < a.rows(); ++i) {
      if (i != k) a.row(i) -= std::exchange(a(i, k), 0) * a.row(k);
    }
  }
  return a;
}

/// A plain matrix product, which also compiles much faster than Eigen's.
inline Matrix<Complex> matmul(const Matrix<Complex>& a, const Matrix<Complex>& b) { return a.lazyProduct(b); }

}  // namespace haarvest::testing
