// H = outer · inner. Lazy and fast factors keep their form.
#pragma once

#include <memory>

#include "haarvest/matrices/dense_operator.hpp"

namespace haarvest {

/// If the product is small or a factor stores its entries, solves use the dense product. Otherwise they
/// iterate messages between the factors' solves to convergence. The estimates are then exact, and the traces
/// have a sampling error that vanishes with the size, if the singular vectors between the factors are random.
template <class Scalar>
class ProductOperator : public Operator<Scalar> {
 public:
  ProductOperator(std::shared_ptr<Operator<Scalar>> outer, std::shared_ptr<Operator<Scalar>> inner);

  void draw(const Random& random) final;
  void rotate(Vector<Scalar>& z) final {
    outer_->rotate(z);
    invalidate_cache();
  }
  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) final {
    inner_->apply(x, previous_);
    outer_->apply(previous_, z);
  }
  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) final {
    outer_->adjoint(z, previous_);
    inner_->adjoint(previous_, x);
  }
  void set_right_hand_side(const Vector<Scalar>& rhs) final;
  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) final;
  bool compute_lmmse_gains(double regulariser, std::span<RealOf<Scalar>> lmmse_gains) final {
    if (solves_densely_) return dense_.compute_lmmse_gains(regulariser, lmmse_gains);
    return inner_->compute_lmmse_gains(outer_variance_, lmmse_gains);
  }
  const Matrix<Scalar>* get_dense_entries() const final {
    return has_dense_factor() ? get_dense_product().get_dense_entries() : nullptr;
  }
  const Spectrum* get_empirical_spectrum() final {
    return has_dense_factor() ? get_dense_product().get_empirical_spectrum() : nullptr;
  }

 protected:
  Operator<Scalar>& get_outer() const { return *outer_; }

 private:
  /// The entries of the product. By default the outer factor is applied to each column of the inner one.
  virtual Matrix<Scalar> multiply_factors() const;
  bool has_dense_factor() const {
    return outer_->get_dense_entries() != nullptr || inner_->get_dense_entries() != nullptr;
  }
  ExplicitMatrixOperator<Scalar>& get_dense_product() const;
  void invalidate_cache();

  std::shared_ptr<Operator<Scalar>> outer_, inner_;
  mutable ExplicitMatrixOperator<Scalar> dense_;
  mutable bool dense_is_valid_ = false;
  bool solves_densely_ = false;

  // Messages about inner · x, which warm-start the next solve. Variances are relative to that of x.
  Vector<Scalar> from_inner_, from_outer_, previous_;
  double inner_variance_ = 0;  // 0 before the first solve
  double outer_variance_ = 0;
  Vector<Scalar> rhs_, mean_;
};

/// Whether a product of this size is formed densely, which makes its traces exact.
bool is_small_product(Index outputs, Index inputs);

/// The peak bytes of a ProductOperator, excluding its factors.
double estimate_product_memory(Index outputs, Index inputs, const Usage& usage);

}  // namespace haarvest
