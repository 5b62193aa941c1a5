#include "haarvest/matrices/dense/dense_matrix.hpp"

#include <algorithm>
#include <numeric>

#include "haarvest/matrices/bidiagonal.hpp"

namespace haarvest {

template <class Scalar>
Matrix<Scalar>& DenseMatrix<Scalar>::new_entries(Index outputs, Index inputs) {
  factors_.reset();
  spectrum_.reset();
  normalized_.reset();
  last_regulariser_ = quiet_nan;
  entries_.resize(outputs, inputs);
  return entries_;
}

template <class Scalar>
const Factorisation<Scalar>& DenseMatrix<Scalar>::get_factorisation() const {
  const std::scoped_lock lock(mutex_);
  if (factors_) return *factors_;
  if (zero_column_count_ == 0) return factors_.emplace(entries_);

  Matrix<Scalar> nonzero(entries_.rows(), get_nonzero_column_count());
  for (Index column = 0, next = 0; column < entries_.cols(); ++column) {
    if (column_scales_[column] > 0) nonzero.col(next++) = entries_.col(column);
  }
  Factorisation<Scalar>& factors = factors_.emplace(nonzero);
  Matrix<Scalar> right = Matrix<Scalar>::Zero(entries_.cols(), factors.right.cols());
  for (Index column = 0, next = 0; column < entries_.cols(); ++column) {
    if (column_scales_[column] > 0) right.row(column) = factors.right.row(next++);
  }
  factors.right.swap(right);
  return factors;
}

template <class Scalar>
const Spectrum& DenseMatrix<Scalar>::get_spectrum() const {
  const Factorisation<Scalar>& factorisation = get_factorisation();
  const std::scoped_lock lock(mutex_);
  if (!spectrum_) {
    const double beta =
        static_cast<double>(get_nonzero_column_count()) / static_cast<double>(entries_.rows());
    spectrum_ = make_eigenvalue_spectrum(beta, factorisation.compute_eigenvalues());
  }
  return *spectrum_;
}

template <class Scalar>
void DenseMatrix<Scalar>::compute_lmmse_gains(double regulariser,
                                              std::span<RealOf<Scalar>> lmmse_gains) const {
  const Factorisation<Scalar>& factorisation = get_factorisation();
  const std::scoped_lock lock(mutex_);
  if (regulariser != last_regulariser_) {
    // With v = Vᴴeᵢ, entry i is vᴴ Bᵀ(BBᵀ + ρ)⁻¹B v = -vᴴ correction, for the mean v and rhs = 0.
    const Index rank = factorisation.right.cols();
    Bidiagonal<RealOf<Scalar>> core(rank, real_dimensions_v<Scalar>);
    core.assign(factorisation.diagonal, factorisation.subdiagonal);
    const Vector<Scalar> zero = Vector<Scalar>::Zero(rank);
    Vector<Scalar> v(rank), correction(rank), residual(rank);
    lmmse_gains_.resize(entries_.cols());
    for (Index input = 0; input < entries_.cols(); ++input) {
      v = factorisation.right.row(input).adjoint();
      core.solve(regulariser, as_reals(zero), as_reals(v), as_reals(correction), as_reals(residual));
      lmmse_gains_[input] = -std::real(v.dot(correction));
    }
    last_regulariser_ = regulariser;
  }
  std::ranges::copy(lmmse_gains_, lmmse_gains.begin());
}

template <class Scalar>
const DenseMatrix<Scalar>& DenseMatrix<Scalar>::normalize_columns() const {
  const std::scoped_lock lock(mutex_);
  if (normalized_) return *normalized_;
  const Index outputs = entries_.rows(), inputs = entries_.cols();
  std::vector<double> powers(inputs);
  for (Index column = 0; column < inputs; ++column) powers[column] = squared_norm(entries_.col(column));
  const double total = std::reduce(powers.begin(), powers.end());
  if (!(total > 0)) return *this;

  const double negligible = rounding_variance<Scalar> * total / static_cast<double>(inputs);
  normalized_ = std::make_unique<DenseMatrix>();
  normalized_->entries_ = entries_;
  normalized_->zero_column_count_ =
      std::ranges::count_if(powers, [&](double power) { return power <= negligible; });
  normalized_->column_scales_.resize(inputs);
  const double target_power =
      static_cast<double>(outputs) / static_cast<double>(normalized_->get_nonzero_column_count());
  for (Index column = 0; column < inputs; ++column) {
    const double column_scale = powers[column] > negligible ? std::sqrt(powers[column] / target_power) : 0;
    normalized_->column_scales_[column] = static_cast<RealOf<Scalar>>(column_scale);
    scale(normalized_->entries_.col(column), column_scale > 0 ? 1 / column_scale : 0);
  }
  return *normalized_;
}

HAARVEST_FOR_EACH_SCALAR(class DenseMatrix);

}  // namespace haarvest
