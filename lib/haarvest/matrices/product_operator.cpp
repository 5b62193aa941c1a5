#include "haarvest/matrices/product_operator.hpp"

#include <format>
#include <stdexcept>

namespace haarvest {
namespace {

constexpr double max_entries = 1e8;
constexpr int max_passes = 500;

/// Convergence threshold on each message's squared change, relative to its variance.
constexpr double tolerance = 1e-10;

double count_entries(Index outputs, Index inputs) {
  return static_cast<double>(outputs) * static_cast<double>(inputs);
}

}  // namespace

template <class Scalar>
ProductOperator<Scalar>::ProductOperator(std::shared_ptr<Operator<Scalar>> outer,
                                         std::shared_ptr<Operator<Scalar>> inner)
    : Operator<Scalar>(outer->outputs(), inner->inputs()),
      outer_(std::move(outer)),
      inner_(std::move(inner)),
      dense_(this->outputs(), this->inputs()),
      from_inner_(inner_->outputs()),
      from_outer_(inner_->outputs()),
      previous_(inner_->outputs()) {}

template <class Scalar>
void ProductOperator<Scalar>::draw(const Random& random) {
  outer_->draw(random);
  inner_->draw(random);
  // The outer factor is not invariant to the inner one's output rotation, so that cannot be deferred.
  previous_.setZero();
  inner_->rotate(previous_);
  invalidate_cache();
}

template <class Scalar>
void ProductOperator<Scalar>::invalidate_cache() {
  dense_is_valid_ = false;
  solves_densely_ = has_dense_factor() || is_small_product(this->outputs(), this->inputs());
  inner_variance_ = 0;
}

template <class Scalar>
void ProductOperator<Scalar>::set_right_hand_side(const Vector<Scalar>& rhs) {
  if (solves_densely_) return get_dense_product().set_right_hand_side(rhs);
  rhs_ = rhs;
  outer_->set_right_hand_side(rhs);
}

// Multi-layer VAMP (Fletcher, Rangan and Schniter, 2018) with only linear layers.
template <class Scalar>
LmmseTraces ProductOperator<Scalar>::solve(double regulariser, const Vector<Scalar>& mean,
                                           Vector<Scalar>& extrinsic_mean, Vector<Scalar>* predicted) {
  if (solves_densely_) return dense_.solve(regulariser, mean, extrinsic_mean, predicted);
  mean_ = mean;
  const double inner_beta = static_cast<double>(inner_->inputs()) / static_cast<double>(inner_->outputs());
  if (inner_variance_ == 0) {
    inner_->apply(mean_, from_inner_);
    inner_variance_ = 1;
  }
  double last_change = infinity;
  for (int pass = 0; pass < max_passes; ++pass) {
    previous_.swap(from_outer_);
    const LmmseTraces outer =
        outer_->solve(regulariser / inner_variance_, from_inner_, from_outer_, predicted);
    outer_variance_ = inner_variance_ * outer.normalized_mse / outer.mean_gain;
    const double outer_change = pass == 0 ? infinity : squared_distance(previous_, from_outer_);

    previous_.swap(from_inner_);
    inner_->set_right_hand_side(from_outer_);
    const LmmseTraces inner = inner_->solve(outer_variance_, mean_, extrinsic_mean, &from_inner_);
    const double variance = outer_variance_ * inner_beta * inner.mean_gain / inner.residual_fraction;
    const double variance_change = std::abs(variance / std::exchange(inner_variance_, variance) - 1);
    const double inner_change = squared_distance(previous_, from_inner_);

    // The squared distance of the messages is the sum of their errors, which calibrates the variances.
    const double unit = squared_distance(from_inner_, from_outer_) / (inner_variance_ + outer_variance_);
    const double change = std::max(outer_change / outer_variance_, inner_change / inner_variance_);
    const double rounding = 1e4 * rounding_variance<Scalar> * squared_norm(from_outer_);
    const bool stalled = change >= std::exchange(last_change, change) && outer_change <= rounding;
    const bool converged = (change <= tolerance * unit || stalled) && variance_change < 1e-4;
    if (converged || std::isnan(change))
      return {inner.mean_gain, inner.normalized_mse, outer.residual_fraction};
  }
  solves_densely_ = true;
  set_right_hand_side(rhs_);
  return dense_.solve(regulariser, mean_, extrinsic_mean, predicted);
}

template <class Scalar>
ExplicitMatrixOperator<Scalar>& ProductOperator<Scalar>::get_dense_product() const {
  if (dense_is_valid_) return dense_;
  if (!has_dense_factor() && count_entries(this->outputs(), this->inputs()) > max_entries) {
    throw std::runtime_error(
        std::format("iterative solve for the {} x {} product operator did not converge, and the dense "
                    "fallback is limited to {:.0f} entries; reduce `inputs` or `output_correlation`",
                    this->outputs(), this->inputs(), max_entries));
  }
  dense_.new_entries() = multiply_factors();
  dense_is_valid_ = true;
  return dense_;
}

template <class Scalar>
Matrix<Scalar> ProductOperator<Scalar>::multiply_factors() const {
  const Matrix<Scalar> inner = inner_->to_dense();
  Matrix<Scalar> product(this->outputs(), this->inputs());
  Vector<Scalar> column, image(this->outputs());
  for (Index i = 0; i < this->inputs(); ++i) {
    outer_->apply(column = inner.col(i), image);
    product.col(i) = image;
  }
  return product;
}

HAARVEST_FOR_EACH_SCALAR(class ProductOperator);

bool is_small_product(Index outputs, Index inputs) { return count_entries(outputs, inputs) <= 256 * 256; }

double estimate_product_memory(Index outputs, Index inputs, const Usage& usage) {
  const bool dense = usage.dense || is_small_product(outputs, inputs);
  const double vectors =
      10 * static_cast<double>(outputs + inputs) * get_entry_bytes(usage.field, usage.precision);
  return vectors + (dense ? dense_operator_memory(outputs, inputs, usage) : 0);
}

}  // namespace haarvest
