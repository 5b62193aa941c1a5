// Helpers for predictions that do not assume a Bayes-optimal decoder.
#pragma once

#include "haarvest/priors/prior.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/theory/decoder_prediction.hpp"

namespace haarvest {

/// average_over_systems for a prediction that handles model mismatch and needs additive Gaussian noise.
DecoderPrediction average_with_mismatch(const Model& model, ColumnScaling scaling,
                                        const SystemPredictor& predict_system);

/// E|x - estimate|²
inline double compute_constant_mse(const Prior& prior, std::complex<double> estimate) {
  return prior.variance() + std::norm(prior.mean() - estimate);
}

/// The mean of `function` of the column power, over all columns, including those that are 0.
double average_over_inputs(const LargeSystem& system, const std::function<double(double)>& function);

/// The errors of a decoder that decides on x + noise, with `noise_variance` for an input of power 1. For its
/// estimate x̂ of one input, `distance(power, factor)` is E|x̂ - factor x|².
DecoderPrediction predict_estimate_errors(
    const Model& model, const LargeSystem& system, double noise_variance,
    const std::function<double(double, std::complex<double>)>& distance);

/// min over c of E|c x̂ - x|² for E|x|² = 1, given E|x̂ - x|², E|x̂|² and Im E[conj(x) x̂].
double compute_aligned_nmse(double mse, double power, double imag_overlap = 0);

/// Without noise, maps an `mse` at rounding level to 0.
inline double flush_rounding_error(const Model& model, double mse) {
  return model.noise_variance == 0 && mse < 1e-20 ? 0 : mse;
}

}  // namespace haarvest
