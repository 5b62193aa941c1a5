// A lazy matrix that stores, in effect, only a basis of the input space.
//
// U B V stores two bases for V, one of which only maps vectors to and from B. For some matrices and decoders
// a few coordinates replace it, which halves the cost of a product. This form replaces U B V after the first
// product of a trial, so that y is the same for every decoder.
#pragma once

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/matrices/lazy/implicit_qr_basis.hpp"
#include "haarvest/matrices/lazy/reflectors.hpp"

namespace haarvest {

template <class Scalar>
class OneSided {
 public:
  OneSided(Index outputs, Index inputs)
      : input_basis_(inputs), output_basis_(outputs), input_(inputs), output_(outputs) {}
  virtual ~OneSided() = default;

  /// Starts a new matrix conditioned on H x = z. `basis_random` draws input directions, `random` all else.
  void start(const Vector<Scalar>& x, const Vector<Scalar>& z, const Random& basis_random,
             const Random& random) {
    random_ = random;
    reset();
    input_basis_.clear(basis_random);
    output_basis_.clear();
    if (!input_basis_.add_vector(x, input_.data())) return;
    const bool has_image = output_basis_.add_vector(z, output_.data()).has_value();
    set_first_column(has_image ? output_[0] / input_[0] : Scalar{});
  }

  // As in Operator.
  virtual void apply(const Vector<Scalar>& x, Vector<Scalar>& z) = 0;
  virtual void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) = 0;
  virtual void set_right_hand_side(const Vector<Scalar>& rhs) = 0;
  virtual LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                            Vector<Scalar>* predicted) = 0;

 protected:
  virtual void reset() = 0;
  /// H maps the first input direction to `gain` times the first output direction.
  virtual void set_first_column(Scalar gain) = 0;

  ImplicitQrBasis<Scalar> input_basis_;
  Reflectors<Scalar> output_basis_;
  Vector<Scalar> input_, output_;  // coordinates in those bases
  Random random_;
};

AnyScalar<OneSided> make_one_sided_gaussian(Index outputs, Index inputs, const Usage& usage);
AnyScalar<OneSided> make_one_sided_rows(Index outputs, Index inputs, const Usage& usage);

}  // namespace haarvest
