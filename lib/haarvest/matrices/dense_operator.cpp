#include "haarvest/matrices/dense_operator.hpp"

#include "haarvest/numeric/columns.hpp"

namespace haarvest {
namespace {

template <class Scalar>
Columns<Scalar> view_columns(const Matrix<Scalar>& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols(), matrix.rows()};
}

}  // namespace

template <class Scalar>
void DenseOperator<Scalar>::apply(const Vector<Scalar>& x, Vector<Scalar>& z) {
  view_columns(matrix_->get_entries()).add(nullptr, x.data(), z.data());
}

template <class Scalar>
void DenseOperator<Scalar>::adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) {
  view_columns(matrix_->get_entries()).project(z.data(), x.data());
}

template <class Scalar>
void DenseOperator<Scalar>::set_right_hand_side(const Vector<Scalar>& rhs) {
  if (factors_ == nullptr) {
    factors_ = &matrix_->get_factorisation();
    if (const Index rank = std::ssize(factors_->diagonal); rank != core_.size()) {
      core_ = Bidiagonal<RealOf<Scalar>>(rank, real_dimensions_v<Scalar>);
      for (Vector<Scalar>* inner : {&inner_rhs_, &inner_mean_, &correction_, &residual_}) inner->resize(rank);
      rhs_complement_.setZero(this->outputs());
    }
    core_.assign(factors_->diagonal, factors_->subdiagonal);
  }
  rhs_ = rhs;
  view_columns(factors_->left).project(rhs.data(), inner_rhs_.data());
  if (this->outputs() == core_.size()) return;
  view_columns(factors_->left).add(nullptr, inner_rhs_.data(), rhs_complement_.data());
  axpby(1, rhs, -1, rhs_complement_, rhs_complement_);
}

template <class Scalar>
LmmseTraces DenseOperator<Scalar>::solve(double regulariser, const Vector<Scalar>& mean,
                                         Vector<Scalar>& extrinsic_mean, Vector<Scalar>* predicted) {
  const Factorisation<Scalar>& factors = *factors_;
  view_columns(factors.right).project(mean.data(), inner_mean_.data());
  const EigenvalueSums sums = core_.solve(regulariser, as_reals(inner_rhs_), as_reals(inner_mean_),
                                          as_reals(correction_), as_reals(residual_));
  const LmmseTraces traces = make_traces(sums.gain, sums.complement, static_cast<double>(core_.size()),
                                         static_cast<double>(matrix_->get_nonzero_column_count()),
                                         static_cast<double>(this->outputs()));
  scale(correction_, 1 / traces.mean_gain);
  view_columns(factors.right).add(mean.data(), correction_.data(), extrinsic_mean.data());
  if (predicted != nullptr) {
    view_columns(factors.left).add(rhs_complement_.data(), residual_.data(), predicted->data());
    axpby(1, rhs_, -1 / traces.residual_fraction, *predicted, *predicted);
  }
  return traces;
}

template <class Scalar>
NormalizedOperator<Scalar> DenseOperator<Scalar>::normalize_columns(ColumnScaling scaling) {
  if (scaling != ColumnScaling::measured) return {this, {}};
  if (!normalized_)
    normalized_ = std::make_unique<ExplicitMatrixOperator<Scalar>>(this->outputs(), this->inputs());
  if (!std::exchange(normalized_is_valid_, true)) normalized_->attach_matrix(matrix_->normalize_columns());
  return {normalized_.get(), normalized_->matrix_->get_column_scales()};
}

HAARVEST_FOR_EACH_SCALAR(class DenseOperator);

}  // namespace haarvest
