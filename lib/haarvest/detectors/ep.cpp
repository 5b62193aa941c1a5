// Expectation propagation (Céspedes, Olmos, Sánchez-Fernández and Pérez-Cruz, 2014): the turbo decoder with a
// variance for each unknown.
//
// Each unknown's prior is replaced by a Gaussian site exp(γx - Λx²/2). A site is stored as its precision Λ,
// and as its slope γ - Λc at a centre c near the estimate, so that nothing cancels when Λ is large.
#include <algorithm>
#include <array>
#include <ranges>

#include "haarvest/decoders/message_passing/options.hpp"
#include "haarvest/detectors/ep_step_controller.hpp"
#include "haarvest/detectors/lane_input_denoiser.hpp"
#include "haarvest/detectors/lane_output_denoiser.hpp"

namespace haarvest {
namespace {

constexpr double usual_damping = 0.9;

template <class Simd>
class Ep final : public Detector<Simd> {
  using Base = Detector<Simd>;
  using Base::active_lanes_, Base::equations_, Base::model_, Base::shape_;
  using Real = simd::Lane<Simd>;
  using Mask = simd::Mask<Simd>;

 public:
  Ep(const Model& model, const MessagePassingOptions& options)
      : Base(model, has_real_values(*model.prior, model.field) && !options.learning.prior),
        options_(options) {}

  void start(const ProblemBatch<Simd>& problems) override {
    Base::start(problems);
    y_ = &problems.y;
    input_denoiser_.start(problems.y, equations_.compute_trace());
    signal_power_ = input_denoiser_.gather(&EmParameters::get_power);
    update_noise_variance();
    const Simd variance = input_denoiser_.gather(
        [&](const EmParameters& prior) { return prior.get_variance() * shape_.inputs / size_; });
    const std::array means{
        input_denoiser_.gather([](const EmParameters& prior) { return prior.get_mean().real(); }),
        input_denoiser_.gather([](const EmParameters& prior) { return prior.get_mean().imag(); })};
    for (Index i = 0; i < size_; ++i) {
      site_precision_[i] = 1 / variance;
      site_centre_[i] = cavity_mean_[i] = means[i * shape_.get_unknown_stride() % shape_.real_dimensions];
      site_slope_[i] = Simd{};
      cavity_variance_[i] = variance / epsilon;
    }
    step_size_ = splat<Simd>(1 - options_.damping.value_or(usual_damping));
    if (options_.adaptive) controller_.emplace();
    positive_sites_only_ = Mask{};
    relative_variance_floor_ =
        options_.adaptive && !discrete_ ? initial_continuous_variance_floor : min_variance_floor;
    if (additive_) return;
    equations_.apply(site_centre_, prediction_);
    prior_output_variance_ = equations_.compute_trace() * (variance / Real(shape_.count_equations()));
    update_target(prior_output_variance_, Simd{});
  }

  IterationSummary<Simd> iterate() override {
    compute_gaussian_posterior();                               // Σ and μ
    const CavitySteps<Simd> cavity_steps = compute_cavities();  // t and h²
    if (!additive_) update_outputs();
    if (options_.learning.noise) learn_noise();
    input_denoiser_.denoise(cavity_mean_, cavity_variance_, mean_, variance_, active_lanes_);  // μp and σp²
    const IterationSummary<Simd> summary = write_outputs(cavity_steps.current);
    if (controller_) step_size_ = controller_->update(cavity_steps, step_size_);
    update_sites();  // Λ and γ
    return summary;
  }

  void report(int lane, std::vector<Diagnostic>& diagnostics) const override {
    input_denoiser_.get_parameters(lane).report(diagnostics);
  }
  std::vector<MixtureComponent> get_learned_prior(int lane) const override {
    return input_denoiser_.get_parameters(lane).get_learned_prior();
  }

 private:
  /// Σ = (HᵀH/σ² + diag Λ)⁻¹ and μ = Σ (Hᵀy/σ² + γ), stored as Σᵢᵢ/σ² and μ - c.
  void compute_gaussian_posterior() {
    const auto solve = [&] {
      equations_.compute_residual(site_centre_, offset_);
      for (Index i = 0; i < size_; ++i) {
        regulariser_[i] = noise_variance_ * site_precision_[i];
        offset_[i] += noise_variance_ * site_slope_[i];
      }
      equations_.solve(regulariser_, offset_, inverse_diagonal_);
    };
    solve();
    // Negative sites can make the posterior improper. Its first row is then NaN.
    const Mask improper = !(inverse_diagonal_[0] > 0);
    if ((to_lane_mask(improper) & active_lanes_) == 0) return;
    positive_sites_only_ |= improper;
    for (Index i = 0; i < size_; ++i)
      site_precision_[i] = improper ? clamp_precision(site_precision_[i], i) : site_precision_[i];
    solve();
  }

  /// The cavity of unknown i has the precision 1/Σᵢᵢ - Λᵢ.
  CavitySteps<Simd> compute_cavities() {
    CavitySteps<Simd> steps;
    for (Index i = 0; i < size_; ++i) {
      const Simd gain = 1 - regulariser_[i] * inverse_diagonal_[i];
      const Simd variance = noise_variance_ * inverse_diagonal_[i] / gain;
      const Simd mean =
          site_centre_[i] + offset_[i] + (site_precision_[i] * offset_[i] - site_slope_[i]) * variance;
      const Mask proper = gain > epsilon;
      const Simd step = proper ? mean - cavity_mean_[i] : Simd{}, precision = proper ? 1 / variance : Simd{};
      steps.current += precision * step * step;
      steps.cross += precision * step * cavity_step_[i];
      steps.previous += precision * cavity_step_[i] * cavity_step_[i];
      cavity_step_[i] = step;
      cavity_mean_[i] = proper ? mean : cavity_mean_[i];
      cavity_variance_[i] = proper ? variance : cavity_variance_[i];
      positive_sites_only_ |= gain < 0;
    }
    return steps;
  }

  /// Moment matching: the new site gives the Gaussian posterior the denoiser's mean and variance.
  void update_sites() {
    const Simd damping = 1 - step_size_;
    for (Index i = 0; i < size_; ++i) {
      const Simd cavity_precision = 1 / cavity_variance_[i];
      const Simd matched = 1 / simd::max(variance_[i], compute_variance_floor(i)) - cavity_precision;
      const Simd precision = positive_sites_only_ ? clamp_precision(matched, i) : matched;
      const Simd slope = (mean_[i] - cavity_mean_[i]) * cavity_precision;
      const Simd old_slope = site_slope_[i] + site_precision_[i] * (site_centre_[i] - mean_[i]);
      const Mask rejected = matched <= min_site_precision_;
      site_slope_[i] = rejected ? old_slope : damping * old_slope + (1 - damping) * slope;
      site_precision_[i] =
          rejected ? site_precision_[i] : damping * site_precision_[i] + (1 - damping) * precision;
      site_centre_[i] = mean_[i];
    }
    relative_variance_floor_ = std::max(variance_floor_decay * relative_variance_floor_, min_variance_floor);
  }

  /// The paper's floor under a posterior variance. For a discrete prior it follows the cavity variance
  /// without interference. If it fell with the interference, late errors would outweigh early correct sites.
  Simd compute_variance_floor(Index i) const {
    constexpr Real min_cavity_fraction = 0.01;  // as far as rounding allows
    if (!discrete_) return relative_variance_floor_ * cavity_variance_[i];
    const Simd single_user = simd::min(noise_variance_ / equations_.get_gram(i, i), cavity_variance_[i]);
    return relative_variance_floor_ * simd::max(single_user, min_cavity_fraction * cavity_variance_[i]);
  }

  Simd clamp_precision(Simd precision, Index i) const {
    constexpr Real min_cavity_fraction = 0.05;
    return simd::max(precision, min_cavity_fraction / cavity_variance_[i]);
  }

  IterationSummary<Simd> write_outputs(Simd cavity_step) {
    // The cavities get a looser tolerance, since rounding in single precision keeps them moving.
    constexpr Index cavity_tolerance_factor = 1000;
    IterationSummary<Simd> summary{
        .rounding_step = signal_power_ * Real(rounding_variance<Real> * static_cast<double>(size_)),
        .step_size = step_size_,
        .message_change = cavity_step / (Real(cavity_tolerance_factor * size_) * step_size_ * step_size_)};
    for (Index i = 0; i < size_; ++i) {
      summary.squared_step += (mean_[i] - site_centre_[i]) * (mean_[i] - site_centre_[i]);
      summary.variance += variance_[i];
      this->estimate_[i * shape_.get_unknown_stride()] = mean_[i];
      this->decision_statistic_[i * shape_.get_unknown_stride()] = cavity_mean_[i];
      std::fill_n(&this->decision_variances_[i * shape_.get_unknown_stride()], shape_.get_unknown_stride(),
                  cavity_variance_[i]);
    }
    return summary;
  }

  /// Writes Hμ, and returns the posterior variance of an output over the noise variance.
  Simd predict_outputs() {
    Simd gain{};
    for (Index i = 0; i < size_; ++i) {
      gain += 1 - regulariser_[i] * inverse_diagonal_[i];
      mean_[i] = site_centre_[i] + offset_[i];
    }
    equations_.apply(mean_, prediction_);
    gain /= Real(shape_.count_equations());
    return simd::min(simd::max(gain, splat<Simd>(epsilon)), splat<Simd>(1 - 64 * epsilon));
  }

  /// Sends the extrinsic message about Hx to a nonlinear channel.
  void update_outputs() {
    // Negative sites can give that message a variance above the prior's, or below 0.
    const Simd gain =
        simd::min(predict_outputs(), prior_output_variance_ / (prior_output_variance_ + noise_variance_));
    for (std::size_t k = 0; k < target_.size(); ++k)
      prediction_[k] = target_[k] - (target_[k] - prediction_[k]) / (1 - gain);
    update_target(noise_variance_ * gain / (1 - gain), 1 - step_size_);
  }

  /// Damping acts on the natural parameters, as it does for the sites.
  void update_target(Simd prediction_variance, Simd damping) {
    const Simd variance =
        output_denoiser_.compute_extrinsic(*y_, prediction_, prediction_variance, new_target_);
    const Simd new_precision = (1 - damping) / simd::max(variance, this->compute_noise_floor());
    noise_variance_ = 1 / (damping / noise_variance_ + new_precision);
    const Simd weight = noise_variance_ * new_precision;
    for (std::size_t k = 0; k < target_.size(); ++k) {
      target_[k] = damping > 0 ? target_[k] + weight * (new_target_[k] - target_[k]) : new_target_[k];
    }
    equations_.set_right_hand_side(target_.data());
  }

  void learn_noise() {
    const Simd gain = predict_outputs();
    Simd residual_energy{};
    for (const auto [y, prediction] : std::views::zip(*y_, prediction_))
      residual_energy += (y - prediction) * (y - prediction);
    input_denoiser_.update_noise_variance(residual_energy, gain, active_lanes_);
    update_noise_variance();
  }

  void update_noise_variance() {
    const Simd assumed =
        input_denoiser_.gather(&EmParameters::get_noise_variance) / Real(shape_.real_dimensions);
    noise_variance_ = simd::max(assumed, signal_power_ * this->compute_noise_floor());
  }

  static constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
  // A sparse prior is certain of its zeros too early, so the adaptive variant starts with a high floor.
  static constexpr Real min_variance_floor = 1e-3, initial_continuous_variance_floor = 0.5,
                        variance_floor_decay = 0.7;

  const MessagePassingOptions options_;
  const Index size_ = shape_.count_unknowns();
  const bool additive_ = model_.channel->is_awgn(), discrete_ = !model_.prior->alphabet().empty();
  /// The paper rejects a negative site. Accepting it gives the better fixed points of turbo.
  const Real min_site_precision_ = options_.adaptive ? -infinity : 0;
  LaneInputDenoiser<Simd> input_denoiser_{model_, shape_, options_.learning};
  LaneOutputDenoiser<Simd> output_denoiser_{model_};
  std::optional<EpStepController<Simd>> controller_;

  Real relative_variance_floor_ = 0;
  Simd step_size_{}, noise_variance_{}, signal_power_{};
  Simd prior_output_variance_{};  // of one real output
  Mask positive_sites_only_{};    // lanes in which negative sites have made the posterior improper
  const SimdVector<Simd>* y_ = nullptr;
  SimdVector<Simd> mean_ = SimdVector<Simd>(size_), variance_ = mean_;
  SimdVector<Simd> site_precision_ = mean_, site_centre_ = mean_, site_slope_ = mean_;
  SimdVector<Simd> regulariser_ = mean_, offset_ = mean_, inverse_diagonal_ = mean_;
  SimdVector<Simd> cavity_mean_ = mean_, cavity_variance_ = mean_, cavity_step_ = mean_;
  SimdVector<Simd> prediction_ = SimdVector<Simd>(shape_.count_equations()), target_ = prediction_,
                   new_target_ = prediction_;
};

std::shared_ptr<const Algorithm> make_ep(const Model& model) {
  require_observed_phase(model);
  const MessagePassingOptions options = parse_message_passing_options(model);
  require_inputs_up_to(model, 8192);
  const auto predict = [options](const Model& truth) -> DecoderPrediction {
    if (!options.adaptive)
      return {.reason = "the published ep rejects negative sites, for which there is no theory"};
    return remove_traces(bind_prediction(predict_vamp, options)(truth));
  };
  return make_detector_algorithm<Ep>(
      {.forecast = predict, .adaptive_revision = options.adaptive ? std::optional(1) : std::nullopt},
      options);
}

const Registration<Algorithm> ep({.name = "ep",
                                  .help = "expectation propagation: turbo with a variance for each input",
                                  .keys = {make_variant_key(), make_damping_key(), make_learn_key()},
                                  .revision = "2"},
                                 make_ep);

}  // namespace
}  // namespace haarvest
