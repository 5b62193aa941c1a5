#include "haarvest/matrices/lazy/reflectors.hpp"

#include <algorithm>

#include "haarvest/matrices/dense/dense_haar.hpp"

namespace haarvest {

template <class Scalar>
auto Reflectors<Scalar>::add_vector(const Vector<Scalar>& x, Scalar* coordinates) -> std::optional<Addition> {
  const Columns<Scalar> coupling = update_coupling();
  vectors_.get_columns_from(0).project(x.data(), overlaps_.data());
  coupling.project(overlaps_.data(), weights_.data());
  vectors_.get_columns_from(0).add(x.data(), weights_.data(), get_workspace().data());  // Qᴴ x
  std::copy_n(get_workspace().data(), rank_, coordinates);

  const double remainder = squared_norm(get_workspace().tail(size_ - rank_));
  if (!(remainder > rounding_variance<Scalar> * squared_norm(get_workspace().head(rank_)))) return {};
  const Addition addition = append(std::sqrt(remainder));
  coordinates[rank_ - 1] = addition.phase * static_cast<RealOf<Scalar>>(addition.length);
  return addition;
}

template <class Scalar>
auto Reflectors<Scalar>::add_random_direction(Random& random) -> Addition {
  auto tail = get_workspace().tail(size_ - rank_);
  random.normal(as_real_span(tail));
  return append(std::sqrt(squared_norm(tail)));
}

template <class Scalar>
void Reflectors<Scalar>::expand(const Scalar* coordinates, Vector<Scalar>& out) {
  const Columns<Scalar> coupling = update_coupling();
  vectors_.get_top_rows(rank_).project(coordinates, overlaps_.data());
  coupling.add(nullptr, overlaps_.data(), weights_.data());
  vectors_.get_columns_from(0).add(nullptr, weights_.data(), out.data());
  for (Index i = 0; i < rank_; ++i) out[i] += coordinates[i];
}

template <class Scalar>
auto Reflectors<Scalar>::append(double length) -> Addition {
  using Real = RealOf<Scalar>;
  Vector<Scalar>& vector = get_workspace();
  const Real pivot = std::sqrt(std::norm(vector[rank_]));
  // Reflecting to the opposite of the pivot's phase avoids cancellation.
  const Scalar phase = pivot > 0 ? vector[rank_] / pivot : Scalar(1);
  vector.head(rank_).setZero();
  vector[rank_++] += phase * static_cast<Real>(length);

  recent_diagonal_[vectors_.count() % 2] = static_cast<Real>(-1 / (length * (length + pivot)));
  vectors_.append(vector);
  if (vectors_.count() > overlaps_.size()) {
    for (Vector<Scalar>* buffer : {&overlaps_, &weights_, &column_}) buffer->resize(2 * vectors_.count());
  }
  if (vectors_.count() == coupling_.count() + 2) update_coupling();
  return {-phase, length};
}

template <class Scalar>
Columns<Scalar> Reflectors<Scalar>::update_coupling() {
  const Index first = coupling_.count(), count = vectors_.count();
  const Scalar *older = recent_[first % 2].data(), *newer = recent_[(first + 1) % 2].data();
  if (count == first + 1) vectors_.get_columns_from(0).project(older, overlaps_.data());
  if (count == first + 2)
    vectors_.get_columns_from(0).project(older, overlaps_.data(), newer, weights_.data());
  for (Index k = first; k < count; ++k) {
    Vector<Scalar>& overlaps = k == first ? overlaps_ : weights_;
    scale(overlaps.head(k), recent_diagonal_[k % 2]);
    coupling_.pad_to_rows(k).add(nullptr, overlaps.data(), column_.data());
    column_[k] = recent_diagonal_[k % 2];
    coupling_.append(column_.data(), k + 1);
  }
  return coupling_.pad_to_rows(count);
}

template <class Scalar>
void Reflectors<Scalar>::expand_adjoint(Matrix<Scalar>& matrix) {
  const Columns<Scalar> columns = update_coupling();
  const Eigen::Map<const Matrix<Scalar>, 0, Eigen::OuterStride<>> coupling(
      columns.data, columns.rows, columns.count, Eigen::OuterStride<>(columns.stride));
  const Matrix<Scalar> w = vectors_.to_matrix();
  // Q Aᴴ = Aᴴ + W (A W (-T)ᴴ)ᴴ
  Matrix<Scalar> overlaps = Matrix<Scalar>::Zero(size_, w.cols());
  Matrix<Scalar> weights = overlaps;
  DenseHaar<Scalar>::add_product(matrix, Matrix<Scalar>(w.adjoint()), overlaps);
  DenseHaar<Scalar>::add_product(overlaps, coupling, weights);
  matrix.adjointInPlace();
  DenseHaar<Scalar>::add_product(w, weights, matrix);
}

HAARVEST_FOR_EACH_SCALAR(class Reflectors);

}  // namespace haarvest
