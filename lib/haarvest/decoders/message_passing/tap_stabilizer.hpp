// The output step of the adaptive `tap` once a trial has stalled. It keeps Kabashima's fixed points.
//
// The residual y - Hx enters the extrinsic mean with the weight 1/(χ̂x (χ̂u + Λu)). For independent entries
// that is β. For a wide spectrum it is larger, and the iteration oscillates. For a nearly square H at a high
// SNR it is almost 0, and convergence is slow. So this takes the χ̂u that makes the weight β.
#pragma once

#include "haarvest/decoders/message_passing/onsager.hpp"
#include "haarvest/decoders/message_passing/tap_coefficients.hpp"

namespace haarvest {

template <class Scalar>
class TapStabilizer {
 public:
  void start() { first_ = true; }
  void rescale(double factor) { scale(target_, factor); }

  /// Writes the new score and Λu.
  void compute_score(FactorGraph<Scalar>& graph, OnsagerMessages<Scalar>& messages,
                     TapCoefficients& coefficients) {
    const bool additive = graph.output_denoiser.is_additive();
    double& noise_variance = coefficients.output_noise_variance;
    if (first_) residual_power_ = graph.first ? graph.prior.variance : 0;
    // The residual counts as noise while it is the larger, or the posterior variance would fall too early.
    if (additive) noise_variance = std::max(graph.output_denoiser.get_noise_variance(), residual_power_);

    const double tap_coefficient = coefficients.compute_onsager_coefficient(graph.prior.variance);
    const double coefficient =
        std::max(1 / (graph.beta * coefficients.compute_extrinsic_precision()) - noise_variance, 0.0);
    messages.predict_outputs(graph, coefficient);
    additive ? measure_residual(graph, messages.score)
             : update_target(graph, messages, tap_coefficient, noise_variance);
    const double precision = 1 / (coefficient + noise_variance);
    axpby(precision, additive ? *graph.y : target_, -precision, graph.prediction.mean, messages.new_score);
    first_ = false;
  }

 private:
  /// The power is forced to decay, so that the assumed noise holds in the end even if it is too low.
  void measure_residual(const FactorGraph<Scalar>& graph, const Vector<Scalar>& score) {
    constexpr double min_decay = 0.9;
    workspace_.resize(score.size());
    axpby(1, graph.prediction.mean, graph.prediction.variance, score, workspace_);
    const double power = squared_distance(*graph.y, workspace_) / static_cast<double>(score.size());
    residual_power_ = first_ ? power : std::min(power, min_decay * residual_power_);
  }

  /// Under additive noise, χ̂u cancels at a fixed point. A nonlinear channel needs Kabashima's χ̂u, and so is
  /// replaced by additive noise about a target. The target moves no faster than his score would.
  void update_target(const FactorGraph<Scalar>& graph, OnsagerMessages<Scalar>& messages,
                     double tap_coefficient, double& noise_variance) {
    constexpr double min_noise_fraction = 0.25;
    const double coefficient = graph.prediction.variance;
    Vector<Scalar>& new_target = messages.new_score;
    workspace_.resize(new_target.size());
    axpby(1, graph.prediction.mean, coefficient - tap_coefficient, messages.score, workspace_);
    const double measured =
        graph.output_denoiser.compute_extrinsic(*graph.y, workspace_, tap_coefficient, new_target);
    // A prediction outside every quantizer cell makes the channel look noiseless.
    const double expected = graph.model.channel->compute_equivalent_noise(std::min(tap_coefficient, 1.0));
    if (first_) target_ = new_target;
    const double step_size =
        first_ ? 1 : std::min((coefficient + noise_variance) / (tap_coefficient + noise_variance), 1.0);
    axpby(1 - step_size, target_, step_size, new_target, target_);
    noise_variance = std::lerp(noise_variance, std::max(measured, min_noise_fraction * expected), step_size);
  }

  bool first_ = true;
  double residual_power_ = 0;
  Vector<Scalar> target_, workspace_;
};

}  // namespace haarvest
