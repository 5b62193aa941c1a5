// The output step of every decoder and detector: the posterior of z = Hx given y and z ~ N(mean, variance).
#pragma once

#include <algorithm>

#include "haarvest/channels/channel.hpp"
#include "haarvest/numeric/vector.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// Once a discrete x is found, too few outputs lie near a quantizer's thresholds to measure the curvature. A
/// curvature of 0 would discard the solution, so a fraction of its expected value bounds it from below.
enum class CurvatureFloor {
  always,
  if_singular,  ///< only if curvature · (variance + σ²), summed over the outputs, is below 1
};

template <class Scalar>
class OutputDenoiser {
 public:
  /// Channel::score defines the score and the curvature.
  struct Posterior {
    double curvature;
    double equivalent_noise_variance;  ///< Λu, of the additive noise that would give this curvature
  };

  /// `assumed` must outlive this.
  explicit OutputDenoiser(const Model& assumed, double variance_floor = 0)
      : model_(assumed),
        additive_(assumed.channel->is_awgn()),
        noise_variance_(std::max(assumed.noise_variance, variance_floor)) {}

  bool is_additive() const { return additive_; }
  /// σ²: that of the model, unless it is learned or raised to the level of rounding.
  double get_noise_variance() const { return noise_variance_; }
  void set_noise_variance(double variance) { noise_variance_ = variance; }

  /// Writes the score.
  Posterior denoise(const Vector<Scalar>& y, const Vector<Scalar>& mean, double variance,
                    Vector<Scalar>& score, CurvatureFloor floor = CurvatureFloor::always) const {
    constexpr double min_curvature_fraction = 0.25;
    // The channel has the model's noise, so any excess goes into the variance of z.
    const double padded_variance = variance + (noise_variance_ - model_.noise_variance);
    const double output_variance = variance + noise_variance_;
    double curvature =
        model_.channel->score(as_real_span(y), as_real_span(mean), padded_variance, as_real_span(score));
    if (floor == CurvatureFloor::always || curvature * output_variance * static_cast<double>(y.size()) < 1) {
      const double expected =
          additive_ ? 0 : model_.channel->fisher_information(std::min(padded_variance, 1.0));
      curvature = std::max(
          {curvature, min_curvature_fraction * expected, rounding_variance<Scalar> / output_variance});
    }
    return {curvature, additive_ ? noise_variance_ : std::max(1 / curvature - variance, noise_variance_)};
  }

  /// The extrinsic message of generalised VAMP (Schniter, Rangan and Fletcher, 2016): writes the observation
  /// of z in additive noise that would give the same posterior, and returns the variance of that noise.
  double compute_extrinsic(const Vector<Scalar>& y, const Vector<Scalar>& mean, double variance,
                           Vector<Scalar>& extrinsic, CurvatureFloor floor = CurvatureFloor::always) const {
    const Posterior posterior = denoise(y, mean, variance, extrinsic, floor);
    axpby(1, mean, 1 / posterior.curvature, extrinsic, extrinsic);
    return posterior.equivalent_noise_variance;
  }

 private:
  const Model& model_;
  bool additive_;
  double noise_variance_;
};

}  // namespace haarvest
