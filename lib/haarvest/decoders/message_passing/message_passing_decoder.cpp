#include "haarvest/decoders/message_passing/message_passing_decoder.hpp"

#include "haarvest/decoders/message_passing/improper_signal.hpp"
#include "haarvest/decoders/message_passing/separable_denoiser.hpp"
#include "haarvest/decoders/message_passing/spectral_start.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class MessagePassingDecoder final : public Decoder<Scalar> {
  using Decoder<Scalar>::model_;

 public:
  MessagePassingDecoder(const Model& model, const MessagePassingOptions& options,
                        const IterationFactories& factories)
      : Decoder<Scalar>(model),
        options_(options),
        graph_(model, options.learning),
        iteration_(std::get<IterationFactory<Scalar>>(factories)(model, options)) {
    graph_.input_denoiser = &denoiser_;
    graph_.damping = options.damping.value_or(0);
    if (!options.adaptive) return;
    controller_.emplace(options.step_control, model, options.damping, rounding_variance<Scalar>);
    graph_.input_denoiser = &improper_denoiser_.emplace(model, options.learning.prior, denoiser_);
  }

  void start(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    const auto [matrix, gains] = h.normalize_columns(options_.get_column_scaling());
    denoiser_.set_gains(gains);
    graph_.h = matrix;
    graph_.y = &y;
    graph_.beta = denoiser_.get_nonzero_gain_count() / static_cast<double>(y.size());
    spectral_start_.reset();
    if (controller_) {
      controller_->start();
      graph_.y = improper_denoiser_->start(*matrix, &y, denoiser_.get_nonzero_gain_count());
    }
    initialize_messages();
  }

  double iterate(Operator<Scalar>& /*h*/, const Vector<Scalar>& /*y*/) override {
    summary_ = controller_ ? iterate_adaptively() : iteration_->iterate(graph_);
    graph_.first = false;
    return std::isfinite(summary_.posterior_variance) ? denoiser_.get_estimate_variance() : quiet_nan;
  }

  ConvergenceState get_convergence_state() const override {
    // Without damping, the prior message is stable if the estimate is.
    const double input_change = graph_.damping == 0 ? 0 : summary_.input_step / graph_.extrinsic.variance;
    return {.step_size = 1 - graph_.damping,
            .message_change = summary_.transient || restart_pending_
                                  ? infinity
                                  : std::max(input_change, summary_.output_change),
            .required_stable_iterations = iteration_->get_required_stable_iterations(graph_),
            .finished = controller_ && controller_->has_reached_rounding() && model_.options.tolerance > 0};
  }

  const Vector<Scalar>& get_decision_statistic() const override {
    return graph_.in_place ? this->estimate_ : denoiser_.get_unscaled_mean(graph_.extrinsic);
  }
  Vector<double> get_decision_variances() const override {
    return graph_.in_place ? Vector<double>() : denoiser_.get_unscaled_variances(graph_.extrinsic);
  }
  std::vector<MixtureComponent> get_learned_prior() const override {
    return graph_.parameters.get_learned_prior();
  }
  void report(std::vector<Diagnostic>& diagnostics) const override { graph_.parameters.report(diagnostics); }

 private:
  void initialize_messages() {
    EmParameters& parameters = graph_.parameters;
    if (options_.learning.noise || options_.learning.prior) {
      parameters.start(squared_norm(*graph_.y) / static_cast<double>(model_.outputs),
                       denoiser_.get_mean_squared_gain());
    }
    signal_power_ = options_.learning.prior ? parameters.get_power() * denoiser_.get_mean_squared_gain() : 1;
    graph_.variance_floor = rounding_variance<Scalar> * signal_power_;
    graph_.output_denoiser.set_noise_variance(
        std::max(parameters.get_noise_variance(), graph_.variance_floor));
    graph_.prior.variance = std::max(compute_first_estimate(), graph_.variance_floor);
    graph_.prior.mean = graph_.input_denoiser->get_posterior_mean();
    graph_.first = true;
    restart_pending_ = false;
    iteration_->start(graph_);
  }

  /// Returns its variance.
  double compute_first_estimate() {
    if (model_.channel->is_phase_invariant()) {
      spectral_start_.write_extrinsic(graph_);
    } else if (options_.matched_filter_start) {
      // β Hᴴy, as if the inputs did not interfere.
      Vector<Scalar> score(model_.outputs);
      const auto [curvature, noise_variance] =
          graph_.output_denoiser.denoise(*graph_.y, graph_.prediction.mean.setZero(), 1, score);
      graph_.h->adjoint(score, graph_.extrinsic.mean);
      scale(graph_.extrinsic.mean, graph_.beta / curvature);
      graph_.extrinsic.variance = graph_.beta * noise_variance;
    } else {
      return graph_.input_denoiser->reset_to_prior();
    }
    return graph_.denoise_inputs();
  }

  MessageSummary iterate_adaptively() {
    if (restart_pending_) initialize_messages();
    graph_.damping = controller_->get_damping();
    const double prior_variance = graph_.prior.variance;
    const MessageSummary summary =
        controller_->has_stalled() ? iteration_->iterate_after_stall(graph_) : iteration_->iterate(graph_);
    if (!std::isfinite(summary.posterior_variance)) return summary;

    const double mean_power =
        controller_->extrapolates_scale()
            ? squared_norm(graph_.input_denoiser->get_posterior_mean()) / denoiser_.get_nonzero_gain_count()
            : 0;
    const StepController::Decision decision = controller_->update(
        {.prior_variance = prior_variance / signal_power_,
         .extrinsic_variance = graph_.extrinsic.variance / signal_power_,
         .posterior_variance = summary.posterior_variance / signal_power_,
         .posterior_mean_power = mean_power / signal_power_,
         .input_step = summary.input_step / signal_power_,
         .output_change = graph_.first || graph_.output_denoiser.is_additive() ? 0 : summary.output_change,
         .noiseless = graph_.output_denoiser.get_noise_variance() <= graph_.variance_floor,
         .converging_slowly = summary.converging_slowly});
    spectral_start_.record_extrinsic(graph_.extrinsic);
    restart_pending_ = decision.restart;
    graph_.damping = controller_->get_damping();
    graph_.prior.variance *= decision.variance_factor * decision.power_factor;
    if (decision.discard_estimate) graph_.input_denoiser->reset_to_prior();
    if (decision.power_factor != 1) {
      scale(graph_.prior.mean, std::sqrt(decision.power_factor));
      iteration_->rescale(graph_, std::sqrt(decision.power_factor));
    }
    return summary;
  }

  const MessagePassingOptions options_;
  FactorGraph<Scalar> graph_;
  SeparableDenoiser<Scalar> denoiser_{graph_.parameters, this->estimate_};
  std::unique_ptr<Iteration<Scalar>> iteration_;
  MessageSummary summary_;
  double signal_power_ = 1;  // of the scaled x, which differs from 1 only under a learned prior
  SpectralStart<Scalar> spectral_start_;

  // For an adaptive variant.
  std::optional<StepController> controller_;
  std::optional<ImproperSignalDenoiser<Scalar>> improper_denoiser_;
  bool restart_pending_ = false;
};

}  // namespace

std::shared_ptr<const Algorithm> make_message_passing_algorithm(DecoderTraits traits,
                                                                const MessagePassingOptions& options,
                                                                const IterationFactories& factories) {
  traits.rotation_invariant = true;
  if (!options.adaptive) traits.adaptive_revision.reset();
  return make_serial_algorithm<MessagePassingDecoder>(std::move(traits), options, factories);
}

}  // namespace haarvest
