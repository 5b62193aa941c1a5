#include "haarvest/matrices/lazy/lazy_operator.hpp"

#include <algorithm>
#include <optional>

#include "haarvest/matrices/bidiagonal.hpp"
#include "haarvest/matrices/lazy/lazy_haar.hpp"
#include "haarvest/matrices/lazy/one_sided.hpp"
#include "haarvest/matrices/operator.hpp"

namespace haarvest {
namespace {

enum Purpose { core_purpose = first_matrix_purpose, left_purpose, right_purpose, one_sided_purpose };

bool is_multiple_of_identity(const Core& core) {
  return !core.redraw && core.subdiagonal.empty() &&
         std::ranges::adjacent_find(core.diagonal, std::not_equal_to{}) == core.diagonal.end();
}

template <class Scalar>
std::shared_ptr<OneSided<Scalar>> make_one_sided(Index outputs, Index inputs, const Core& core,
                                                 const Usage& usage) {
  using Pointer = std::shared_ptr<OneSided<Scalar>>;
  if (usage.rotated) return nullptr;
  if (usage.access_pattern == AccessPattern::products_only && core.gaussian) {
    return std::get<Pointer>(make_one_sided_gaussian(outputs, inputs, usage));
  }
  if (usage.access_pattern == AccessPattern::mostly_solves && outputs < inputs &&
      is_multiple_of_identity(core)) {
    return std::get<Pointer>(make_one_sided_rows(outputs, inputs, usage));
  }
  return nullptr;
}

template <class Scalar>
class LazyOperator final : public Operator<Scalar> {
 public:
  LazyOperator(Index outputs, Index inputs, Core core, const Usage& usage)
      : Operator<Scalar>(outputs, inputs),
        distribution_(std::move(core)),
        core_(std::min(outputs, inputs), real_dimensions_v<Scalar>),
        needs_left_(outputs > inputs || !is_multiple_of_identity(distribution_)),
        one_sided_(make_one_sided<Scalar>(outputs, inputs, distribution_, usage)),
        inner_input_(inputs),
        inner_output_(outputs),
        rhs_(outputs),
        correction_(Vector<Scalar>::Zero(inputs)) {
    if (outputs <= inputs || !is_multiple_of_identity(distribution_)) right_.emplace(inputs);
    core_.assign(distribution_.diagonal, distribution_.subdiagonal);
  }

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) override {
    Vector<Scalar>& inner = rotated_ ? inner_output_ : z;
    if (one_sided_started_) {
      one_sided_->apply(x, inner);
    } else {
      core_.apply(as_reals(apply_right(x)), as_reals(inner));
      inner.tail(this->outputs() - core_.size()).setZero();
      if (one_sided_) start_one_sided(x, inner);
    }
    if (rotated_) left_->apply(inner, z);
  }

  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) override {
    if (get_one_sided()) return one_sided_->adjoint(apply_left_adjoint(z, inner_output_), x);
    Vector<Scalar>& inner = right_ ? inner_input_ : x;
    core_.apply_transpose(as_reals(apply_left_adjoint(z, inner_output_)), as_reals(inner));
    inner.tail(this->inputs() - core_.size()).setZero();
    if (right_) right_->adjoint(inner, x);
  }

  void set_right_hand_side(const Vector<Scalar>& rhs) override {
    if (get_one_sided()) return one_sided_->set_right_hand_side(rhs);
    rhs_ = apply_left_adjoint(rhs, rhs_);
  }

  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) override {
    if (get_one_sided()) return one_sided_->solve(regulariser, mean, extrinsic_mean, predicted);
    const Vector<Scalar>& inner_mean = apply_right(mean);
    Vector<Scalar>& residual = inner_output_;
    const EigenvalueSums sums = core_.solve(regulariser, as_reals(rhs_), as_reals(inner_mean),
                                            as_reals(correction_), as_reals(residual));
    const LmmseTraces traces =
        make_traces(sums.gain, sums.complement, static_cast<double>(core_.size()),
                    static_cast<double>(this->inputs()), static_cast<double>(this->outputs()));

    // Adding the mean before the product keeps the correction's rounding error from counting as a direction.
    axpby(1, inner_mean, 1 / traces.mean_gain, correction_, right_ ? inner_input_ : extrinsic_mean);
    if (right_) right_->adjoint(inner_input_, extrinsic_mean);

    if (predicted != nullptr) {
      const Index excess_outputs = this->outputs() - core_.size();
      residual.tail(excess_outputs) = rhs_.tail(excess_outputs);
      axpby(1, rhs_, -1 / traces.residual_fraction, residual, rotated_ ? residual : *predicted);
      if (rotated_) left_->apply(residual, *predicted);
    }
    return traces;
  }

  void draw(const Random& random) override {
    random_ = random;
    rotated_ = one_sided_started_ = false;
    if (right_) right_->draw(random.stream(right_purpose));
    if (distribution_.redraw) {
      distribution_.redraw(random.stream(core_purpose), distribution_);
      core_.assign(distribution_.diagonal, distribution_.subdiagonal);
    }
  }

  void rotate(Vector<Scalar>& z) override {
    if (!needs_left_ || rotated_) return;
    rotated_ = true;
    if (!left_) left_.emplace(this->outputs());
    left_->draw(random_.stream(left_purpose));
    inner_output_ = z;
    left_->apply(inner_output_, z);
  }

 private:
  // These return V in and Uᴴ in, or `in` itself if that factor is omitted.
  const Vector<Scalar>& apply_right(const Vector<Scalar>& in) {
    if (right_) right_->apply(in, inner_input_);
    return right_ ? inner_input_ : in;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  const Vector<Scalar>& apply_left_adjoint(const Vector<Scalar>& in, Vector<Scalar>& out) {
    if (rotated_) left_->adjoint(in, out);
    return rotated_ ? out : in;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  /// The one-sided form, or null if there is none. It is initialized with x = 0 if no product has done so.
  OneSided<Scalar>* get_one_sided() {
    if (one_sided_ && !one_sided_started_) start_one_sided(correction_, rhs_);  // `correction_` stays 0
    return one_sided_.get();
  }

  // Continues the stream of V, so that the first new direction is the one that V would have drawn.
  void start_one_sided(const Vector<Scalar>& x, const Vector<Scalar>& z) {
    one_sided_->start(x, z, right_.value().get_stream(), random_.stream(one_sided_purpose));
    one_sided_started_ = true;
  }

  Core distribution_;
  Bidiagonal<RealOf<Scalar>> core_;
  // If B is a multiple of the identity, the smaller of U and V is absorbed by the larger.
  bool needs_left_;
  bool rotated_ = false;
  std::optional<LazyHaar<Scalar>> left_, right_;  // U and V
  std::shared_ptr<OneSided<Scalar>> one_sided_;
  bool one_sided_started_ = false;
  Random random_;
  // The inner vectors are in the coordinates of B.
  Vector<Scalar> inner_input_, inner_output_, rhs_, correction_;
};

}  // namespace

AnyScalar<Operator> make_lazy_operator(Index outputs, Index inputs, const Core& core, const Usage& usage) {
  return make_any<Operator, LazyOperator>(usage.field, usage.precision, outputs, inputs, core, usage);
}

double estimate_lazy_operator_memory(Index outputs, Index inputs, bool equal_singular_values,
                                     const Usage& usage) {
  const bool left = usage.rotated && (outputs > inputs || !equal_singular_values);
  const bool right = outputs <= inputs || !equal_singular_values;
  const double vectors =
      2 * static_cast<double>(outputs + inputs) * get_entry_bytes(usage.field, usage.precision);
  const double core = 72.0 * static_cast<double>(std::min(outputs, inputs));
  return vectors + core + (left ? estimate_lazy_haar_memory(outputs, usage) : 0) +
         (right ? estimate_lazy_haar_memory(inputs, usage) : 0);
}

}  // namespace haarvest
