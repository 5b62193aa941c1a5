// The turbo decoder of Ma, Yuan and Ping, for any matrix and channel. It is also known as VAMP and OAMP, and
// under a nonlinear channel as generalised VAMP (Schniter, Rangan and Fletcher, 2016). Equation numbers are
// those of Ma, Yuan and Ping.
#include "haarvest/decoders/message_passing/message_passing_decoder.hpp"
#include "haarvest/decoders/requirements.hpp"

namespace haarvest {
namespace {

// (24) divides by 1 - divergence, where the denoiser's divergence is its posterior variance over that of its
// input. In a small system that can be 0 or negative. Each of these returns a positive substitute.

/// A negative value counts as if the denoiser had added the posterior's precision.
double correct_negative_precision(double posterior, double extrinsic, double /*prior*/, double rounding) {
  const double fraction = 1 - posterior / extrinsic;
  return fraction < -rounding ? extrinsic / (extrinsic + posterior) : std::max(fraction, rounding);
}

/// For the adaptive variant on a continuous x, which would otherwise follow a value near 0 far into the null
/// space of H. In a large system the prior variance only decreases.
double limit_variance_growth(double posterior, double extrinsic, double prior, double rounding) {
  constexpr double max_variance_growth = 2;
  return std::max(
      {1 - posterior / extrinsic, posterior / (posterior + max_variance_growth * prior), rounding});
}

template <class Scalar>
class Turbo final : public Iteration<Scalar> {
 public:
  Turbo(const Model& model, const MessagePassingOptions& options)
      : continuous_(model.prior->alphabet().empty()),
        compute_one_minus_divergence_(options.adaptive && continuous_ ? limit_variance_growth
                                                                      : correct_negative_precision),
        target_(model.channel->is_awgn() ? 0 : model.outputs),
        new_target_(target_.mean) {}

  void start(FactorGraph<Scalar>& graph) override {
    target_.mean.setZero();
    target_.variance = graph.output_denoiser.get_noise_variance();
    graph.prediction.variance = graph.prior.variance;
    graph.output_denoiser.is_additive() ? graph.h->set_right_hand_side(*graph.y)
                                        : graph.h->apply(graph.prior.mean, graph.prediction.mean);
  }

  MessageSummary iterate(FactorGraph<Scalar>& graph) override {
    GaussianMessage<Scalar>&prior = graph.prior, &extrinsic = graph.extrinsic;
    const double old_variance = graph.first ? infinity : extrinsic.variance;
    const double output_change = graph.output_denoiser.is_additive() ? 0 : update_target(graph);

    // The extrinsic message of the linear estimate: (6)-(11).
    const LmmseTraces traces = solve(graph, target_.variance / prior.variance);
    extrinsic.variance = prior.variance * traces.normalized_mse / traces.mean_gain;
    graph.prediction.variance = target_.variance * graph.beta * traces.mean_gain / traces.residual_fraction;
    if (graph.parameters.options.noise) learn_noise(graph, traces.residual_fraction);

    // The denoiser, (14), (15) and (19), and its extrinsic message, (24).
    const double posterior = graph.denoise_inputs();
    const double fraction = compute_one_minus_divergence_(posterior, extrinsic.variance, prior.variance,
                                                          16 * std::sqrt(rounding_variance<Scalar>));
    const double input_step = update_prior(graph, 1 / fraction, posterior / fraction);

    // The estimate of a weak, sparse x stays at 0 until the extrinsic variance has fallen below its entries.
    return {posterior, input_step, output_change, continuous_ && extrinsic.variance < 0.9 * old_variance};
  }

  int get_required_stable_iterations(const FactorGraph<Scalar>& graph) const override {
    const LearningOptions& learning = graph.parameters.options;
    return graph.output_denoiser.is_additive() && !learning.noise && !learning.prior ? 1 : 2;
  }

  void rescale(FactorGraph<Scalar>& graph, double factor) override {
    for (GaussianMessage<Scalar>* message : {&graph.prediction, &target_}) {
      scale(message->mean, factor);
      message->variance *= factor * factor;
    }
  }

 private:
  /// Replaces a nonlinear channel by additive noise about `target_`.
  double update_target(FactorGraph<Scalar>& graph) {
    const double variance = graph.output_denoiser.compute_extrinsic(
        *graph.y, graph.prediction.mean, graph.prediction.variance, new_target_, CurvatureFloor::if_singular);
    const double weight = graph.first ? 0 : graph.damping;
    target_.variance = weight * target_.variance + (1 - weight) * variance;
    const double change = graph.update_output_message(target_.mean, new_target_, weight, target_.variance);
    graph.h->set_right_hand_side(target_.mean);
    return change;
  }

  void learn_noise(FactorGraph<Scalar>& graph, double residual_fraction) {
    const double distance =
        squared_distance(*graph.y, graph.prediction.mean) / static_cast<double>(graph.y->size());
    graph.update_noise_variance(residual_fraction * residual_fraction * distance, residual_fraction);
    target_.variance = graph.output_denoiser.get_noise_variance();
  }

  LmmseTraces solve(FactorGraph<Scalar>& graph, double regulariser) const {
    Vector<Scalar>&prior = graph.prior.mean, &extrinsic = graph.extrinsic.mean;
    // Without damping or hard decisions, neither message is needed once the other is computed. On a lazy or
    // fast H, updating a long one in place saves cache and 7% of the time. Its first entries measure the
    // step.
    graph.in_place = continuous_ && graph.damping == 0 && prior.size() >= 4 * sample_size &&
                     graph.h->get_dense_entries() == nullptr;
    if (graph.in_place) {
      extrinsic.swap(prior);
      prior.head(sample_size) = extrinsic.head(sample_size);
    }
    const bool predicts = !graph.output_denoiser.is_additive() || graph.parameters.options.noise;
    return graph.h->solve(regulariser, graph.in_place ? extrinsic : prior, extrinsic,
                          predicts ? &graph.prediction.mean : nullptr);
  }

  double update_prior(FactorGraph<Scalar>& graph, double gain, double variance) const {
    if (!graph.in_place) return graph.update_prior(gain, variance, graph.model.inputs);
    const double step = graph.update_prior(gain, variance, sample_size);
    axpby(gain, graph.input_denoiser->get_posterior_mean(), 1 - gain, graph.extrinsic.mean,
          graph.extrinsic.mean);
    graph.prior.mean.swap(graph.extrinsic.mean);
    return step;
  }

  static constexpr Index sample_size = 1024;
  bool continuous_;
  double (*compute_one_minus_divergence_)(double, double, double, double);
  GaussianMessage<Scalar> target_;  // under additive noise only its variance is used
  Vector<Scalar> new_target_;
};

std::shared_ptr<const Algorithm> make_turbo(const Model& model) {
  MessagePassingOptions options = parse_message_passing_options(model);
  // In a small system and in phase retrieval, undamped iterations often find x after a long transient, where
  // early damping would settle on a wrong fixed point.
  constexpr Index max_small_inputs = 256, long_stall_limit = 48;
  if (model.inputs <= max_small_inputs || model.channel->is_phase_invariant())
    options.step_control.stall_iteration_limit = long_stall_limit;
  options.step_control.inflates_variance = model.prior->alphabet().empty();
  return make_message_passing_algorithm<Turbo>({.forecast = bind_prediction(predict_vamp, options),
                                                .access_pattern = AccessPattern::mostly_solves,
                                                .adaptive_revision = 1},
                                               options);
}

/// By (16) its denoiser passes nothing back, so every iteration would repeat the first.
std::shared_ptr<const Algorithm> make_standard_turbo(const Model& model) {
  require_observed_phase(model);
  const auto predict = [](const Model& truth) { return predict_standard_turbo(truth, ColumnScaling::drawn); };
  return make_message_passing_algorithm<Turbo>({.forecast = predict, .iterative = false}, {});
}

const Registration<Algorithm> turbo(
    {.name = "turbo",
     .help = "turbo compressed sensing (VAMP, OAMP): a linear solve and a denoiser in turn",
     .keys = {make_variant_key(), make_start_key(), make_damping_key(), make_learn_key()},
     .aliases = {"vamp", "oamp"},
     .revision = "3"},
    make_turbo);

const Registration<Algorithm> standard_turbo({.name = "standard_turbo",
                                              .help = "the linear estimate, denoised once",
                                              .revision = "2"},
                                             make_standard_turbo);

}  // namespace
}  // namespace haarvest
