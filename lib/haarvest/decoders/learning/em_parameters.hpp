// The prior and the noise variance that a decoder assumes within one trial. They are those of its model,
// unless the key `learn` lets expectation-maximisation (EM) update them (Fletcher and Schniter, 2016).
#pragma once

#include <functional>
#include <optional>

#include "haarvest/decoders/learning/learned_mixture.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/statistics/trial_result.hpp"
#include "haarvest/theory/decoder_prediction.hpp"

namespace haarvest {

struct LearningOptions {
  bool noise = false, prior = false;
  /// Whether EM starts from the value of an `assumed_` key, and not from a guess.
  bool initial_noise_given = false, initial_prior_given = false;
};

Key make_learn_key();

/// Throws InvalidInput if `learn` asks for what the assumed model cannot learn.
LearningOptions parse_learning_options(const Model& assumed);

/// A decoder that learns reaches the fixed point of the matched decoder, if EM is sure to find the true
/// model. Otherwise there is no prediction.
DecoderPrediction predict_with_learning(
    const Model& model, const LearningOptions& options,
    const std::function<DecoderPrediction(const Model&)>& predict_without_learning);

class EmParameters {
 public:
  /// `assumed` must outlive this.
  EmParameters(const Model& assumed, const LearningOptions& learning);

  /// Discards what was learned. The initial guesses take their scale from `output_power`, which is
  /// ‖y‖²/outputs, and from `matrix_power`, which is tr HᴴH/outputs.
  void start(double output_power, double matrix_power);

  double get_noise_variance() const { return noise_variance_; }
  std::complex<double> get_mean() const { return mixture_ ? mixture_->mean() : model_.prior->mean(); }
  double get_power() const { return mixture_ ? mixture_->get_power() : 1; }
  double get_variance() const { return get_power() - std::norm(get_mean()); }

  // As in Prior. If the prior is learned, each also takes one EM step.
  template <class Real>
  double denoise(std::span<const Real> observation, double noise_variance, std::span<Real> mean) {
    if (!mixture_) return model_.prior->denoise(observation, noise_variance, mean);
    const double variance = mixture_->denoise(observation, noise_variance, mean);
    constrain_power();
    return variance;
  }
  template <class Real>
  void denoise_elementwise(std::span<const Real> observation, std::span<const Real> noise_variances,
                           std::span<Real> mean, std::span<Real> variances) {
    if (!mixture_)
      return model_.prior->denoise_elementwise(observation, noise_variances, model_.field, mean, variances);
    mixture_->denoise_elementwise(observation, noise_variances, mean, variances);
    constrain_power();
  }

  /// The EM step is σ² ← r + (1 - f) σ², with r = ‖y - Hx̂‖²/outputs and with f = 1 - (posterior variance of
  /// an output)/σ². This solves it for σ², which has the same fixed points and is much faster for a small f.
  void update_noise_variance(double residual_power, double residual_fraction) {
    noise_variance_ = std::max(residual_power / residual_fraction, min_noise_variance_);
  }

  /// Empty unless the prior is learned.
  std::vector<MixtureComponent> get_learned_prior() const {
    return mixture_ ? mixture_->components() : std::vector<MixtureComponent>{};
  }

  /// Appends what was learned.
  void report(std::vector<Diagnostic>& diagnostics) const;

  const LearningOptions options;

 private:
  void constrain_power();

  const Model& model_;
  std::vector<MixtureComponent> initial_components_;  // empty unless the prior is learned
  std::optional<LearnedMixture> mixture_;
  double noise_variance_;
  double min_noise_variance_ = 0;
};

}  // namespace haarvest
