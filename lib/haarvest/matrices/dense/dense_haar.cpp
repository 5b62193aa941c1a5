#include "haarvest/matrices/dense/dense_haar.hpp"

#include "haarvest/matrices/dense/householder.hpp"
#include "haarvest/numeric/columns.hpp"

namespace haarvest {
namespace {

/// Gram-Schmidt with one reorthogonalisation.
template <class Scalar>
void orthonormalise(Matrix<Scalar>& matrix) {
  Vector<Scalar> overlaps(matrix.cols());
  for (Index index = 0; index < matrix.cols(); ++index) {
    const Columns<Scalar> previous{matrix.data(), matrix.rows(), index, matrix.rows()};
    Scalar* const column = matrix.col(index).data();
    for (int pass = 0; pass < 2; ++pass) {
      previous.project(column, overlaps.data());
      scale(overlaps.head(index), -1);
      previous.add(column, overlaps.data(), column);
    }
    scale(matrix.col(index), 1 / std::sqrt(squared_norm(matrix.col(index))));
  }
}

}  // namespace

// The Q of a Gaussian matrix is Haar once its columns have the signs that give R a positive diagonal
// (Mezzadri, Notices of the AMS 54, 2007).
template <class Scalar>
Matrix<Scalar> DenseHaar<Scalar>::draw(Random& random, Index rows, Index columns) {
  Matrix<Scalar> q(rows, columns);
  random.normal(as_real_span(q));
  // Both methods give the same Q. Householder uses one lane per column, so it is fast only for many columns.
  if (columns <= 2 * simd::lanes<RealOf<Scalar>>) {
    orthonormalise(q);
    return q;
  }
  Householder<Scalar> reflections(rows, columns);
  const Vector<RealOf<Scalar>> diagonal = reflections.triangularise(q);
  q = reflections.make_basis();
  for (Index i = 0; i < columns; ++i) scale(q.col(i), diagonal[i] < 0 ? -1 : 1);
  return q;
}

template <class Scalar>
Matrix<Scalar> DenseHaar<Scalar>::draw_with_singular_values(Random& random, Index outputs, Index inputs,
                                                            std::span<const double> singular_values) {
  if (outputs < inputs)
    return draw_with_singular_values(random, inputs, outputs, singular_values).transpose();
  Matrix<Scalar> left = draw(random, outputs, inputs);
  for (Index i = 0; i < inputs; ++i) scale(left.col(i), singular_values[i]);
  // With equal singular values, the Haar matrix of the longer side absorbs that of the shorter.
  if (singular_values.front() == singular_values.back()) return left;
  Matrix<Scalar> product = Matrix<Scalar>::Zero(outputs, inputs);
  add_product(left, draw(random, inputs, inputs), product);
  return product;
}

template <class Scalar>
void DenseHaar<Scalar>::add_product(const Eigen::Ref<const Matrix<Scalar>>& left,
                                    const Eigen::Ref<const Matrix<Scalar>>& right, Matrix<Scalar>& out) {
  out.noalias() += left * right.adjoint();
}

HAARVEST_FOR_EACH_SCALAR(struct DenseHaar);

}  // namespace haarvest
