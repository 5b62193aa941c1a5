// The interface to one matrix H, whether it is lazy, dense or a fast transform.
//
// Output vectors must be sized, and must not alias inputs. Methods are not const, because a lazy matrix is
// drawn as it is used.
#pragma once

#include "haarvest/matrices/large_system.hpp"
#include "haarvest/numeric/vector.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

/// Random streams with this purpose or a higher one belong to the matrix.
inline constexpr int first_matrix_purpose = 16;

template <class Scalar>
class Operator;

/// H = H₀ diag(column_scales), where the columns of H₀ have similar powers and tr H₀ᴴH₀ = outputs.
///
/// A column of scale 0 is 0 in H₀, and solves omit it: they copy its mean, and their traces are over the
/// nonzero columns, with β = nonzero columns / outputs.
template <class Scalar>
struct NormalizedOperator {
  Operator<Scalar>* matrix;                       ///< H₀, with the same outputs as H
  std::span<const RealOf<Scalar>> column_scales;  ///< one for each input; empty if H₀ is H
};

template <class Scalar>
class Operator {
 public:
  Operator(Index outputs, Index inputs) : outputs_(outputs), inputs_(inputs) {}
  virtual ~Operator() = default;

  Index outputs() const { return outputs_; }
  Index inputs() const { return inputs_; }

  /// z = H x
  virtual void apply(const Vector<Scalar>& x, Vector<Scalar>& z) = 0;
  /// x = Hᴴ z
  virtual void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) = 0;

  /// Sets the right-hand side of the following solves.
  virtual void set_right_hand_side(const Vector<Scalar>& rhs) = 0;

  /// The linear (LMMSE) step of message passing, for x Gaussian about `mean` and rhs = Hx + noise. The
  /// regulariser ρ > 0 is the noise variance over the variance of x.
  ///
  /// Returns the traces of this realisation. With u = (HHᴴ + ρ)⁻¹ (rhs - H mean), it writes
  ///     extrinsic_mean = mean + Hᴴu / mean_gain          the estimate of x, extrinsic to `mean`
  ///     predicted      = rhs - ρ u / residual_fraction   the estimate of Hx, extrinsic to rhs
  /// `extrinsic_mean` may alias `mean`, and `predicted` may be null.
  virtual LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                            Vector<Scalar>* predicted) = 0;

  /// Draws a new matrix from the matrix streams of `random`. If H = U H' with an independent Haar matrix U,
  /// the operator may act as H' until `rotate` is called. Most decoders are invariant to U.
  virtual void draw(const Random& random) = 0;
  /// From now on acts as H, and replaces `z` by U z.
  virtual void rotate(Vector<Scalar>& /*z*/) {}

  /// After a solve with this regulariser, writes each input's LMMSE gain, the diagonal of (HᴴH + ρ)⁻¹ HᴴH.
  /// Returns false, and writes nothing, if `mean_gain` applies to all inputs.
  virtual bool compute_lmmse_gains(double /*regulariser*/, std::span<RealOf<Scalar>> /*lmmse_gains*/) {
    return false;
  }

  /// Factors the selected column scales out of H. The result is valid until the next `draw`.
  virtual NormalizedOperator<Scalar> normalize_columns(ColumnScaling /*scaling*/) { return {this, {}}; }

  /// The entries of H if the operator stores them, and otherwise null. Valid until the next `draw`.
  virtual const Matrix<Scalar>* get_dense_entries() const { return nullptr; }

  /// The unnormalized eigenvalues of this H if its entries are stored, or null. Valid until the next `draw`.
  virtual const Spectrum* get_empirical_spectrum() { return nullptr; }

  /// The entries of H. Unless they are stored, this takes min(outputs, inputs) products.
  Matrix<Scalar> to_dense() {
    if (const Matrix<Scalar>* stored = get_dense_entries()) return *stored;
    const bool by_rows = outputs_ < inputs_;
    Matrix<Scalar> matrix(outputs_, inputs_);
    Vector<Scalar> unit = Vector<Scalar>::Zero(by_rows ? outputs_ : inputs_);
    Vector<Scalar> image(by_rows ? inputs_ : outputs_);
    for (Index i = 0; i < unit.size(); unit[i++] = 0) {
      unit[i] = 1;
      if (by_rows) {
        adjoint(unit, image);
        matrix.row(i) = image.adjoint();
      } else {
        apply(unit, image);
        matrix.col(i) = image;
      }
    }
    return matrix;
  }

 private:
  Index outputs_;
  Index inputs_;
};

}  // namespace haarvest
