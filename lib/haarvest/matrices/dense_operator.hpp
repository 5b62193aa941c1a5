// An operator that stores its entries. A subclass implements only `draw`.
#pragma once

#include <memory>

#include "haarvest/matrices/bidiagonal.hpp"
#include "haarvest/matrices/dense/dense_matrix.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/matrices/operator.hpp"

namespace haarvest {

template <class Scalar>
class DenseOperator : public Operator<Scalar> {
 public:
  DenseOperator(Index outputs, Index inputs)
      : Operator<Scalar>(outputs, inputs), core_(0, real_dimensions_v<Scalar>) {}

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) final;
  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) final;
  /// The first call on new entries factorises them, in O(n³).
  void set_right_hand_side(const Vector<Scalar>& rhs) final;
  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) final;
  bool compute_lmmse_gains(double regulariser, std::span<RealOf<Scalar>> lmmse_gains) final {
    matrix_->compute_lmmse_gains(regulariser, lmmse_gains);
    return true;
  }
  NormalizedOperator<Scalar> normalize_columns(ColumnScaling scaling) final;
  const Matrix<Scalar>* get_dense_entries() const final { return &matrix_->get_entries(); }
  const Spectrum* get_empirical_spectrum() final { return &matrix_->get_spectrum(); }

 protected:
  /// Returns the entries for `draw` to overwrite.
  Matrix<Scalar>& new_entries() {
    attach_matrix(storage_);
    return storage_.new_entries(this->outputs(), this->inputs());
  }

  /// Acts as `matrix` from now on, without a copy. The caller keeps it alive and unchanged.
  void attach_matrix(const DenseMatrix<Scalar>& matrix) {
    matrix_ = &matrix;
    factors_ = nullptr;
    normalized_is_valid_ = false;
  }

 private:
  DenseMatrix<Scalar> storage_;
  const DenseMatrix<Scalar>* matrix_ = &storage_;
  const Factorisation<Scalar>* factors_ = nullptr;  // null until `core_` holds their B
  std::unique_ptr<DenseOperator> normalized_;
  bool normalized_is_valid_ = false;

  // With H = U B Vᴴ, inner vectors are in B's coordinates. `rhs_complement_` is rhs - U Uᴴ rhs.
  Bidiagonal<RealOf<Scalar>> core_;
  Vector<Scalar> rhs_, rhs_complement_;
  Vector<Scalar> inner_rhs_, inner_mean_, correction_, residual_;
};

/// A dense operator whose owner sets the entries.
template <class Scalar>
class ExplicitMatrixOperator final : public DenseOperator<Scalar> {
 public:
  using DenseOperator<Scalar>::DenseOperator;
  using DenseOperator<Scalar>::new_entries;
  using DenseOperator<Scalar>::attach_matrix;
  void draw(const Random& /*random*/) override {}
};

/// The peak bytes of a DenseOperator, while it is drawn or factorised.
inline double dense_operator_memory(Index outputs, Index inputs, const Usage& usage) {
  return 7 * static_cast<double>(outputs) * static_cast<double>(inputs) *
         get_entry_bytes(usage.field, usage.precision);
}

}  // namespace haarvest
