#include "haarvest/decoders/sparse/splitting.hpp"

#include <algorithm>

namespace haarvest {
namespace {

/// The first iterations take one step each, which suffices for well-conditioned problems.
constexpr Index single_step_iterations = 50;

/// Other problems need thousands of steps. The limit per iteration keeps the memory of a lazy matrix within
/// that at 2^17 inputs.
Index get_max_steps(const Model& model) { return std::clamp<Index>((1 << 17) / model.inputs, 1, 256); }

}  // namespace

DecoderTraits make_splitting_traits(const Model& model) {
  // Single precision meets the optimality conditions only if the gradients far exceed its rounding error. On
  // a large i.i.d. matrix or a fast transform, the gradients have the magnitude of the noise.
  const bool well_conditioned =
      model.ensemble->independent_entries() || !model.ensemble->mixes_constant_input();
  const bool allows_single = well_conditioned && model.inputs >= 512 && model.power_spread_db == 0;
  return {.rotation_invariant = true,
          .min_float_noise_variance = allows_single ? 2e-4 * std::max(model.beta, 1.0) : infinity,
          .products_per_iteration = 2 * get_max_steps(model),
          .access_pattern = AccessPattern::mostly_solves};
}

template <class Scalar>
SplittingSolver<Scalar>::SplittingSolver(const Model& model, double initial_regulariser)
    : Decoder<Scalar>(model),
      initial_regulariser_(initial_regulariser),
      constrained_(initial_regulariser * initial_regulariser <= 2 * rounding_variance<Scalar>),
      tolerance_(model.options.tolerance),
      max_steps_(get_max_steps(model)),
      mean_(model.inputs),
      prox_input_(model.inputs),
      u_(model.inputs),
      gradient_(model.inputs) {}

template <class Scalar>
void SplittingSolver<Scalar>::start(Operator<Scalar>& h, const Vector<Scalar>& y) {
  const auto [matrix, scales] = h.normalize_columns(ColumnScaling::measured);
  column_scales_ = Eigen::Map<const Vector<RealOf<Scalar>>>(scales.data(), std::ssize(scales));
  inverse_scales_ =
      column_scales_.unaryExpr([](auto column_scale) { return column_scale > 0 ? 1 / column_scale : 0; });
  power_range_ = scales.empty() ? 1 : std::pow(column_scales_.maxCoeff() * inverse_scales_.maxCoeff(), 2);
  matrix_ = matrix;
  matrix_->set_right_hand_side(y);
  this->estimate_.setZero();
  mean_.setZero();
  regulariser_ = initial_regulariser_;
  step_count_ = 0;
  stall_detector_.reset();
  anchored_ = optimal_ = false;
}

template <class Scalar>
double SplittingSolver<Scalar>::iterate(Operator<Scalar>& /*h*/, const Vector<Scalar>& /*y*/) {
  for (Index remaining = anchored_ || step_count_ >= single_step_iterations ? max_steps_ : 1;
       remaining > 0 && !optimal_; --remaining) {
    take_step();
    optimal_ = is_optimal();
    anchored_ ? update_halpern() : update_vamp();
  }
  this->estimate_ = u_;
  for (Index i = 0; i < column_scales_.size(); ++i) this->estimate_[i] *= inverse_scales_[i];
  return estimate_mse(slope_, precision_);
}

// The linear solve returns mean + δ, at which the gradient of ½‖y - Hx‖² is -regulariser · δ.
template <class Scalar>
void SplittingSolver<Scalar>::take_step() {
  const LmmseTraces traces = matrix_->solve(regulariser_, mean_, prox_input_, nullptr);
  if (traces.mean_gain == 0) prox_input_ = mean_;  // H is 0
  Vector<Scalar>& solved = gradient_;
  axpby(traces.normalized_mse, mean_, traces.mean_gain, prox_input_, solved);
  precision_ = anchored_ || traces.mean_gain == 0 ? regulariser_
                                                  : regulariser_ * traces.mean_gain / traces.normalized_mse;
  if (anchored_) axpby(2, solved, -1, mean_, prox_input_);

  slope_ = apply_prox(prox_input_, precision_, u_);
  gap_ = squared_distance(solved, u_) / static_cast<double>(u_.size());
  axpby(1, prox_input_, -1, u_, gradient_);
  scale(gradient_, precision_);
  ++step_count_;
}

// At u, the two gradients sum to (HᴴH + precision) times the gap. In the units of x, that sum must be small
// relative to either gradient; its largest entry is about 4 times its RMS. If `constrained_`, this would
// require an exact solution, so the gap is compared with u and with the gradient step instead.
template <class Scalar>
bool SplittingSolver<Scalar>::is_optimal() const {
  const auto inputs = static_cast<double>(u_.size());
  const double power = squared_norm(u_) / inputs, gradient = squared_norm(gradient_) / inputs;
  const double curvature =
      precision_ + (constrained_ ? regulariser_ : 4 * std::max(1.0, 1 / this->model_.beta));
  double scale = gradient / (curvature * curvature);
  // The regulariser nears its upper bound only near an exact solution, so continue until VAMP stalls.
  const bool is_polishing = !anchored_ && regulariser_ > clamp_regulariser(infinity) / 2;
  if (constrained_) scale = is_polishing ? 0 : std::min(scale, power);
  return gap_ <= std::max(tolerance_ * scale / power_range_, 16 * rounding_variance<Scalar> * power);
}

// The gradient step has a length of about initial_regulariser / regulariser. If that is far above |x|, its
// rounding error dominates x. If it is far below and `constrained_`, any x that fits y appears optimal.
template <class Scalar>
double SplittingSolver<Scalar>::clamp_regulariser(double regulariser) const {
  return std::clamp(regulariser, 1e-2 * initial_regulariser_,
                    constrained_ ? 1e7 * initial_regulariser_ : infinity);
}

template <class Scalar>
void SplittingSolver<Scalar>::update_vamp() {
  constexpr Index stall_iteration_limit = 6;
  if (stall_detector_.update(gap_)) {
    set_anchor(std::sqrt(regulariser_ * precision_));
  } else if (stall_detector_.get_stalled_iterations() == stall_iteration_limit ||
             !(gap_ < 100 * stall_detector_.get_best_residual())) {
    // VAMP steps can diverge, so the Halpern iteration starts from the best iterate.
    return restart_from_anchor();
  }

  // A pseudocount of ½ on each side keeps `slope` away from 0 and 1.
  const auto inputs = static_cast<double>(u_.size());
  const double slope = (slope_ * inputs + 0.5) / (inputs + 1);
  const double damping = step_count_ == 1 ? 0 : 0.15, retained_variance = damping / regulariser_;
  regulariser_ = clamp_regulariser(precision_ * (1 - slope) / slope);
  axpby(1, u_, -1 / regulariser_, gradient_, prox_input_);
  axpby(damping, mean_, 1 - damping, prox_input_, mean_);
  regulariser_ = 1 / (retained_variance + (1 - damping) / regulariser_);
}

template <class Scalar>
void SplittingSolver<Scalar>::set_anchor(double regulariser) {
  anchor_.u = u_;
  anchor_.gradient = gradient_;
  anchor_.regulariser = clamp_regulariser(regulariser);
}

template <class Scalar>
void SplittingSolver<Scalar>::restart_from_anchor() {
  anchored_ = true;
  anchor_.age = 0;
  regulariser_ = anchor_.regulariser;
  axpby(1, anchor_.u, -1 / regulariser_, anchor_.gradient, mean_);
}

template <class Scalar>
void SplittingSolver<Scalar>::update_halpern() {
  if (++anchor_.age == 1) anchor_.initial_gap = anchor_.last_gap = gap_;
  const bool rising = gap_ > std::exchange(anchor_.last_gap, gap_);
  const bool restart = gap_ <= (rising ? 0.36 : 0.04) * anchor_.initial_gap || 5 * anchor_.age >= step_count_;
  if (restart) {
    // The optimal regulariser balances the displacements of u and the gradient. Move to the geometric mean of
    // that value and the current one.
    const double balance =
        std::sqrt(squared_distance(gradient_, anchor_.gradient) / squared_distance(u_, anchor_.u)) /
        regulariser_;
    set_anchor(std::isnan(balance) ? regulariser_ : regulariser_ * std::sqrt(std::clamp(balance, 1e-2, 1e2)));
    return restart_from_anchor();
  }
  const double anchor_weight = 1 / static_cast<double>(anchor_.age + 1);
  axpby(anchor_weight, anchor_.u, 1 - anchor_weight, u_, prox_input_);
  axpby(anchor_weight, anchor_.gradient, 1 - anchor_weight, gradient_, mean_);
  axpby(1, prox_input_, -1 / regulariser_, mean_, mean_);
}

HAARVEST_FOR_EACH_SCALAR(class SplittingSolver);

}  // namespace haarvest
