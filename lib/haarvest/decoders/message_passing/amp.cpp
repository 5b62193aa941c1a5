// Approximate message passing (Donoho, Maleki and Montanari, 2009), and under a nonlinear channel its
// generalised form (Rangan, 2011). Its Onsager coefficients are those of independent entries.
#include "haarvest/decoders/message_passing/onsager.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class Amp final : public Iteration<Scalar> {
 public:
  Amp(const Model& model, const MessagePassingOptions& options) : messages_(model, options) {}

  void start(FactorGraph<Scalar>& /*graph*/) override { messages_.start(); }

  // p = Hx - v s,  s = g_out(y, p, v),  r = x + τ Hᴴs with τ = β/curvature,  (x, v) = g_in(r, τ).
  MessageSummary iterate(FactorGraph<Scalar>& graph) override {
    messages_.predict_outputs(graph, graph.prior.variance);
    const double curvature =
        graph.output_denoiser.is_additive() ? score_residual(graph) : score_outputs(graph);
    if (!(curvature > 0)) return {};
    const double output_change = messages_.update_score(graph, curvature / graph.beta);
    messages_.compute_extrinsic(graph, messages_.score);
    const double posterior = graph.denoise_inputs();
    return {posterior, graph.update_prior(1, posterior, graph.model.inputs), output_change};
  }

 private:
  /// Takes the variance of y - p from its power. That equals v + σ² for independent entries, and on a partial
  /// DFT the tracked v + σ² would stall. Returns the curvature.
  double score_residual(FactorGraph<Scalar>& graph) {
    const double power =
        squared_distance(*graph.y, graph.prediction.mean) / static_cast<double>(graph.y->size());
    if (graph.parameters.options.noise) {
      const double noise_variance = graph.output_denoiser.get_noise_variance();
      const double residual_fraction = noise_variance / (noise_variance + graph.prediction.variance);
      graph.update_noise_variance(residual_fraction * residual_fraction * power, residual_fraction);
    }
    const double curvature = 1 / std::max(power, graph.variance_floor);
    axpby(curvature, *graph.y, -curvature, graph.prediction.mean, messages_.new_score);
    return curvature;
  }

  /// In phase retrieval the curvature along p is up to four times that in other directions, and AMP would
  /// oscillate there. Shrinking the score along p changes nothing in a large system, where that part is 0.
  double score_outputs(const FactorGraph<Scalar>& graph) {
    constexpr double radial_factor = 1.0 / (1 + real_dimensions_v<Scalar>);
    const double curvature = messages_.denoise_outputs(graph).curvature;
    const Vector<Scalar>& p = graph.prediction.mean;
    Vector<Scalar>& score = messages_.new_score;
    const double energy = graph.model.channel->is_phase_invariant() ? squared_norm(p) : 0;
    if (energy > 0) axpby(1, score, (radial_factor - 1) * real_dot(p, score) / energy, p, score);
    return curvature;
  }

  OnsagerMessages<Scalar> messages_;
};

std::shared_ptr<const Algorithm> make_amp(const Model& model) {
  const MessagePassingOptions options = parse_message_passing_options(model);
  return make_message_passing_algorithm<Amp>(
      {.forecast = bind_prediction(predict_amp, options), .access_pattern = AccessPattern::products_only},
      options);
}

const Registration<Algorithm> amp({.name = "amp",
                                   .help = "approximate message passing (AMP, GAMP)",
                                   .keys = {make_start_key(), make_damping_key(0.0), make_learn_key()},
                                   .revision = "3"},
                                  make_amp);

}  // namespace
}  // namespace haarvest
