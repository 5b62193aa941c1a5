// Kabashima's Fig. 1, which solves the Thouless-Anderson-Palmer (TAP) equations: message passing whose
// Onsager coefficients come from the spectrum of the matrix.
#include <format>

#include "haarvest/decoders/message_passing/tap_stabilizer.hpp"
#include "haarvest/decoders/requirements.hpp"
#include "haarvest/theory/large_system_limit.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class Tap final : public Iteration<Scalar> {
 public:
  Tap(const Model& model, const MessagePassingOptions& options)
      : messages_(model, options), ensemble_spectrum_(model.ensemble->spectrum()) {
    if (ensemble_spectrum_) return;
    throw InvalidInput(std::format(R"(`decoder` = "tap" needs a spectrum, and `matrix` = "{}" gives none)",
                                   model.matrix_name));
  }

  void start(FactorGraph<Scalar>& graph) override {
    messages_.start();
    stabilizer_.start();
    coefficients_ = {.beta = graph.beta,
                     .prior_variance = graph.model.prior->variance(),
                     .output_noise_variance = graph.output_denoiser.is_additive()
                                                  ? graph.output_denoiser.get_noise_variance()
                                                  : infinity};
    if (graph.model.ensemble->independent_entries()) return;
    const Spectrum* empirical = graph.h->get_empirical_spectrum();
    coefficients_.spectrum = empirical != nullptr ? empirical : ensemble_spectrum_.get();
  }

  MessageSummary iterate(FactorGraph<Scalar>& graph) override {
    const double precision = compute_score(graph);  // (27)-(34), (36)-(39), (43)
    if (!(precision > 0)) return {};
    const double output_change = messages_.update_score(graph, precision);
    messages_.compute_extrinsic(graph, messages_.score);  // (35), (40)
    const double posterior = graph.denoise_inputs();      // (41), (44)
    return {posterior, graph.update_prior(1, posterior, graph.model.inputs), output_change, false,
            is_converging_slowly()};
  }

  MessageSummary iterate_after_stall(FactorGraph<Scalar>& graph) override {
    const bool stabilized = coefficients_.uses_spectrum();
    if (stabilized) stabilizer_.compute_score(graph, messages_, coefficients_);
    const double precision = stabilized ? coefficients_.compute_extrinsic_precision() : compute_score(graph);
    if (!(precision > 0)) return {};
    // Extrapolating the score by half a step damps the oscillation between it and the prior mean.
    const double extrapolation = graph.first ? 0 : 0.5;
    axpby(1 + extrapolation, messages_.new_score, -extrapolation, messages_.score, graph.prediction.mean);
    const double output_change = messages_.update_score(graph, precision);
    messages_.compute_extrinsic(graph, graph.prediction.mean);
    const double posterior = graph.denoise_inputs();
    const OutputDenoiser<Scalar>& outputs = graph.output_denoiser;
    const bool transient = stabilized && outputs.is_additive() &&
                           coefficients_.output_noise_variance > outputs.get_noise_variance();
    return {posterior, graph.update_prior(1, posterior, graph.model.inputs), output_change, transient};
  }

  void rescale(FactorGraph<Scalar>& /*graph*/, double factor) override {
    scale(messages_.score, 1 / factor);
    stabilizer_.rescale(factor);
  }

 private:
  /// Returns χ̂x.
  double compute_score(FactorGraph<Scalar>& graph) {
    // The first step under a nonlinear channel is that of AMP, which is unbiased. A channel that hardly shows
    // the scale of x would take hundreds of iterations to correct a first estimate that is too small.
    const bool uses_spectrum = coefficients_.uses_spectrum();
    messages_.predict_outputs(graph, coefficients_.compute_onsager_coefficient(graph.prior.variance));
    const auto [curvature, noise_variance] = messages_.denoise_outputs(graph);
    coefficients_.output_noise_variance = noise_variance;
    return uses_spectrum ? coefficients_.compute_extrinsic_precision() : curvature / graph.beta;
  }

  /// An iteration leaves at least the fraction β·resolved² of the MSE.
  bool is_converging_slowly() const {
    constexpr double slow_contraction = 0.8;
    if (!coefficients_.uses_spectrum()) return false;
    const double gain =
        coefficients_.spectrum
            ->compute_traces(coefficients_.input_precision * coefficients_.output_noise_variance)
            .mean_gain;
    return coefficients_.beta * gain * gain > slow_contraction;
  }

  OnsagerMessages<Scalar> messages_;
  std::shared_ptr<const Spectrum> ensemble_spectrum_;
  TapCoefficients coefficients_;
  TapStabilizer<Scalar> stabilizer_;
};

/// Whether the spectrum is wider than that of a `haar` matrix of this condition number. A wider spectrum has
/// a lower mean gain when the regulariser is its mean eigenvalue.
bool has_wider_spectrum(const Model& model, double condition) {
  if (model.ensemble->get_condition_number() > condition) return true;
  return std::ranges::any_of(get_large_systems(model).systems, [&](const LargeSystem& system) {
    const double beta = model.beta * system.nonzero_column_fraction, mean = std::max(1.0, 1 / beta);
    const double min_gain = make_geometric_spectrum(beta, condition)->compute_traces(mean).mean_gain;
    return system.spectrum->compute_traces(mean).mean_gain < 0.999 * min_gain;
  });
}

std::shared_ptr<const Algorithm> make_tap(const Model& model) {
  require_observed_phase(model);
  MessagePassingOptions options = parse_message_passing_options(model);
  options.step_control.stall_iteration_limit = 12;  // it needs more iterations after a stall than turbo
  const auto predict = [options](const Model& truth) -> DecoderPrediction {
    // The adaptive variant is known to converge up to this condition number.
    const double max_condition = truth.options.max_iterations >= 1000 ? 20 : 10;
    if (options.adaptive && has_wider_spectrum(truth, max_condition)) {
      return {.reason = "tap need not converge at this condition number", .handles_mismatch = true};
    }
    return predict_tap(truth, options.get_column_scaling(), options.get_fixed_damping());
  };
  return make_message_passing_algorithm<Tap>(
      {.forecast = predict, .access_pattern = AccessPattern::products_only, .adaptive_revision = 1}, options);
}

const Registration<Algorithm> tap(
    {.name = "tap",
     .help = "Kabashima's message passing, which cancels self-reactions for the matrix's spectrum",
     .keys = {make_variant_key(), make_start_key(), make_damping_key()},
     .revision = "3"},
    make_tap);

}  // namespace
}  // namespace haarvest
