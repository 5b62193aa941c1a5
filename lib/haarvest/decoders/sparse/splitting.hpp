// Minimises ½‖y - Hx‖² plus a separable convex penalty by Peaceman-Rachford splitting: a regularised solve
// alternates with the penalty's proximal operator, which a subclass implements.
//
// The optimum is the fixed point for any step sizes. They start as those of VAMP (`turbo`), which is fast
// where state evolution holds. After a stall they are made equal and the iteration is anchored, which always
// converges (Halpern iteration with restarts, as in HPR-LP by Chen, Sun, Yuan, Zhang and Zhao, 2024).
//
// The solver works on u = diag(column scales) x and on the column-normalised operator H₀.
#pragma once

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/decoders/stall_detector.hpp"

namespace haarvest {

template <class Scalar>
class SplittingSolver : public Decoder<Scalar> {
 public:
  /// `initial_regulariser` is the magnitude of the penalty's gradient at |x| = 1.
  SplittingSolver(const Model& model, double initial_regulariser);

  void start(Operator<Scalar>& h, const Vector<Scalar>& y) final;
  double iterate(Operator<Scalar>& h, const Vector<Scalar>& y) final;

  // Only the optimality conditions end a trial, since the estimate can stagnate long before they hold.
  ConvergenceState get_convergence_state() const final {
    return {.message_change = infinity, .finished = optimal_ && tolerance_ > 0};
  }

 protected:
  /// Writes the `u` that minimises ½ `precision` ‖u - prox_input‖² + penalty. Returns the mean derivative.
  virtual double apply_prox(const Vector<Scalar>& prox_input, double precision, Vector<Scalar>& u) = 0;

  /// The decoder's estimate of its MSE, given the mean derivative `slope` of the proximal operator.
  virtual double estimate_mse(double slope, double precision) const = 0;

  /// For the current trial; empty if all are 1. The inverse of a zero scale is 0.
  Vector<RealOf<Scalar>> column_scales_, inverse_scales_;

 private:
  void take_step();
  bool is_optimal() const;
  double clamp_regulariser(double regulariser) const;
  void update_vamp();
  void update_halpern();
  void set_anchor(double regulariser);
  void restart_from_anchor();

  const double initial_regulariser_;
  const bool constrained_;  // the penalty is so small that Hx = y acts as a constraint
  const double tolerance_;
  const Index max_steps_;  // per iteration
  Operator<Scalar>* matrix_ = nullptr;
  double power_range_ = 1;  // the ratio of the largest to the smallest column power

  // The inputs and outputs of one step.
  Vector<Scalar> mean_;
  double regulariser_ = 0;
  Vector<Scalar> prox_input_, u_;
  Vector<Scalar> gradient_;  // of the penalty at u
  double precision_ = 0, slope_ = 0;
  double gap_ = 0;  // the mean squared distance from u to the linear solution; 0 only at the optimum
  bool optimal_ = false;

  Index step_count_ = 0;
  StallDetector<> stall_detector_{0.7};

  struct Anchor {
    Vector<Scalar> u, gradient;
    double regulariser = 0;
    Index age = 0;  ///< in steps
    double initial_gap = 0, last_gap = 0;
  };
  bool anchored_ = false;
  Anchor anchor_;
};

/// The traits common to all decoders based on SplittingSolver.
DecoderTraits make_splitting_traits(const Model& model);

}  // namespace haarvest
