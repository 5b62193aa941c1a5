// The linear estimate of least mean squared error: x̂ = mean + (HᴴH + ρ)⁻¹ Hᴴ(y - H mean), where ρ is the
// noise variance over that of x. It shrinks input i by the gain 1 - ρ [(HᴴH + ρ)⁻¹]ᵢᵢ, which the decision
// statistic undoes. Under a nonlinear channel this is Bussgang's linear estimate.
#include <algorithm>

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/detectors/input_gains.hpp"
#include "haarvest/detectors/lane_output_denoiser.hpp"
#include "haarvest/detectors/linear_estimate.hpp"

namespace haarvest {
namespace {

/// From the entries of H. Small systems run in lanes.
template <class Simd>
class Lmmse final : public Detector<Simd> {
  using Base = Detector<Simd>;
  using Base::equations_, Base::model_, Base::shape_;
  using Real = simd::Lane<Simd>;

 public:
  explicit Lmmse(const Model& model) : Base(model) {
    for (Index i = 0; i < shape_.count_unknowns(); ++i)
      linear_.mean[i] = splat<Simd>(this->get_prior_mean(i));
  }

  void start(const ProblemBatch<Simd>& problems) override {
    Base::start(problems);
    noise_variance_ = this->compute_noise_variance();
    if (model_.channel->is_awgn()) return;
    equations_.apply(linear_.mean, target_);
    const Simd output_variance =
        equations_.compute_trace() * (prior_variance_ / Real(shape_.count_equations()));
    noise_variance_ = simd::max(
        noise_variance_, output_denoiser_.compute_extrinsic(problems.y, target_, output_variance, target_));
    equations_.set_right_hand_side(target_.data());
  }

  IterationSummary<Simd> iterate() override {
    std::ranges::fill(linear_.regulariser, noise_variance_ / prior_variance_);
    linear_.solve(equations_);
    for (Index i = 0; i < shape_.count_unknowns(); ++i) {
      this->estimate_[i] = linear_.get_posterior_mean(i);
      this->decision_statistic_[i] = linear_.get_unbiased_mean(i);
      this->decision_variances_[i] = noise_variance_ * linear_.get_amplification(i);
    }
    return {};
  }

 private:
  const Real prior_variance_ = static_cast<Real>(model_.prior->variance() / shape_.real_dimensions);
  LinearEstimate<Simd> linear_{shape_.count_unknowns()};
  LaneOutputDenoiser<Simd> output_denoiser_{model_};
  SimdVector<Simd> target_ = SimdVector<Simd>(shape_.count_equations());
  Simd noise_variance_{};
};

/// Large systems, through the matrix's own solve, so that it stays lazy or fast.
template <class Scalar>
class OperatorLmmse final : public Decoder<Scalar> {
  using Decoder<Scalar>::estimate_, Decoder<Scalar>::model_;

 public:
  explicit OperatorLmmse(const Model& model)
      : Decoder<Scalar>(model),
        mean_(Vector<Scalar>::Constant(model.inputs, to_scalar<Scalar>(model.prior->mean()))),
        unbiased_(model.inputs),
        gains_(model.inputs) {}

  void start(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    noise_variance_ = output_denoiser_.get_noise_variance();
    if (output_denoiser_.is_additive()) return h.set_right_hand_side(y);
    h.apply(mean_, prediction_);
    noise_variance_ = output_denoiser_.compute_extrinsic(y, prediction_, prior_variance_, target_);
    h.set_right_hand_side(target_);
  }

  double iterate(Operator<Scalar>& h, const Vector<Scalar>& /*y*/) override {
    traces_ = h.solve(noise_variance_ / prior_variance_, mean_, unbiased_, nullptr);
    axpby(traces_.normalized_mse, mean_, traces_.mean_gain, unbiased_, estimate_);
    gains_differ_ = h.compute_lmmse_gains(noise_variance_ / prior_variance_, as_real_span(gains_));
    if (!gains_differ_ && measures_gains_) {
      measure_gains(h, noise_variance_ / prior_variance_, gains_);
      gains_differ_ = true;
    }
    for (Index i = 0; gains_differ_ && i < gains_.size(); ++i) {
      unbiased_[i] = gains_[i] > 0 ? mean_[i] + (estimate_[i] - mean_[i]) / gains_[i] : mean_[i];
    }
    return prior_variance_ * traces_.normalized_mse;
  }

  const Vector<Scalar>& get_decision_statistic() const override { return unbiased_; }

  Vector<double> get_decision_variances() const override {
    if (!gains_differ_)
      return Vector<double>::Constant(gains_.size(),
                                      prior_variance_ * traces_.normalized_mse / traces_.mean_gain);
    return prior_variance_ * (gains_.template cast<double>().array().inverse() - 1);
  }

 private:
  const double prior_variance_ = model_.prior->variance();
  const bool measures_gains_ = needs_per_input_gains(model_);
  Vector<Scalar> mean_, unbiased_;
  Vector<RealOf<Scalar>> gains_;
  OutputDenoiser<Scalar> output_denoiser_{model_, rounding_variance<Scalar>};
  Vector<Scalar> prediction_ = Vector<Scalar>(model_.outputs), target_ = Vector<Scalar>(model_.outputs);
  double noise_variance_ = 0;
  LmmseTraces traces_{};
  bool gains_differ_ = false;
};

/// Whether to solve from HᴴH, and not through the matrix's own solve.
bool uses_normal_equations(const Model& model, bool per_input_gains) {
  const bool built = model.ensemble->factorises_each_trial();
  // Almost without noise, the rounding of HᴴH would hide the small singular values that these can have.
  const bool noiseless = model.noise_variance < 1e-8 && model.channel->is_awgn();
  if (noiseless && (built || model.ensemble->get_condition_number() > 1)) return false;
  // Factorising HᴴH costs less than factorising H up to about twice as many inputs as outputs. Small systems
  // in lanes keep that advantage up to a larger width, and large complex ones to a smaller.
  const Index parts = get_dimensions(model.field);
  const Index max_inputs = fits_in_lanes(model) ? 2 * model.outputs + 64 / parts : 2 * model.outputs / parts;
  if (built && model.inputs <= max_inputs) return true;
  // Where the gains matter, building H is cheaper than measuring them, up to about this size.
  const bool small = model.inputs <= 32 || (per_input_gains && model.inputs * parts <= 224);
  return small && fits_in_lanes(model);
}

std::shared_ptr<const Algorithm> make_lmmse(const Model& model) {
  require_observed_phase(model);
  DecoderTraits traits{.forecast = predict_lmmse, .iterative = false, .rotation_invariant = true};
  const bool per_input_gains = needs_per_input_gains(model);
  if (uses_normal_equations(model, per_input_gains)) return make_detector_algorithm<Lmmse>(traits);
  // The gains of few inputs are not measured, so they must come from the entries.
  traits.reads_entries =
      model.ensemble->factorises_each_trial() || (model.inputs <= gain_probe_count && fits_in_lanes(model));
  if (per_input_gains) traits.products_per_iteration += 2 * gain_probe_count;
  return make_serial_algorithm<OperatorLmmse>(traits);
}

const Registration<Algorithm> lmmse({.name = "lmmse",
                                     .help = "the linear estimate of least mean squared error",
                                     .revision = "4"},
                                    make_lmmse);

}  // namespace
}  // namespace haarvest
