// H = U B Vᴴ for a dense matrix, by Householder bidiagonalisation (Golub and Kahan, 1965).
#pragma once

#include <vector>

#include "haarvest/numeric/vector.hpp"

namespace haarvest {

/// U and V have min(outputs, inputs) orthonormal columns, and B is real and lower bidiagonal.
template <class Scalar>
struct Factorisation {
  explicit Factorisation(const Matrix<Scalar>& matrix);

  /// The min(outputs, inputs) squared singular values. Those at rounding level are set to 0.
  std::vector<double> compute_eigenvalues() const;

  Matrix<Scalar> left, right;
  std::vector<double> diagonal, subdiagonal;
};

}  // namespace haarvest
