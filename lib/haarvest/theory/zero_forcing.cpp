// Zero forcing gives input i plus Gaussian noise of variance σ² [(HᴴH)⁻¹]ᵢᵢ.
#include <cmath>

#include "haarvest/channels/channel.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/priors/prior.hpp"
#include "haarvest/theory/decoder_prediction.hpp"
#include "haarvest/theory/large_system_limit.hpp"

namespace haarvest {
namespace {

/// ⟨1/λ⟩, which is infinite if the support of λ extends to 0.
double compute_mean_inverse(const Spectrum& spectrum) {
  constexpr double regulariser = 1e-100;
  const double mean = spectrum.compute_traces(regulariser).normalized_mse / regulariser;
  return mean < 1e40 ? mean : infinity;
}

/// The Gamma distribution of mean 1, by the trapezoid rule in the logarithm. Its lower tail covers the fades
/// that dominate the errors at the mean SNR `snr`.
DiscreteDistribution discretize_gamma(double shape, double snr) {
  const double step = std::min(0.25, 0.5 / std::sqrt(shape));
  const auto log_density = [&](double abscissa) { return shape * (abscissa - std::expm1(abscissa)); };
  const double min_abscissa = -std::log1p(snr / shape) - 30 / shape - 8 / std::sqrt(shape);
  DiscreteDistribution nodes;
  double total = 0;
  for (const double direction : {1.0, -1.0}) {
    for (double abscissa = direction * step / 2; abscissa > min_abscissa && log_density(abscissa) > -700;
         abscissa += direction * step) {
      nodes.push_back({std::exp(abscissa), std::exp(log_density(abscissa))});
      total += nodes.back().weight;
    }
  }
  for (WeightedPoint& atom : nodes) atom.weight /= total;
  return nodes;
}

/// With Gaussian entries, 1/[(HᴴH)⁻¹]ᵢᵢ is the power of column i in the outputs - inputs + 1 dimensions
/// orthogonal to the other columns (Winters, Salz and Gitlin, 1994).
DecoderPrediction predict_for_iid_entries(const Model& model, LargeSystem system) {
  const auto inputs = static_cast<double>(model.inputs);
  const double diversity = inputs / model.beta - inputs + 1;
  const double shape = diversity * get_dimensions(model.field) / 2;
  const double snr = diversity / inputs / model.noise_variance;
  const double inverse_power = average_over(system.powers, [](double power) { return 1 / power; });
  if (snr == infinity) return predict_scalar_channel(model, LargeSystem{}, infinity);

  DiscreteDistribution faded;
  for (const WeightedPoint& fading : discretize_gamma(shape, snr)) {
    for (const WeightedPoint& power : system.powers)
      faded.push_back({fading.value * power.value, fading.weight * power.weight});
  }
  system.powers = std::move(faded);
  DecoderPrediction prediction = predict_symbol_errors(model, system, snr);
  prediction.mse = shape > 1 + 1e-9 ? inverse_power * shape / (shape - 1) / snr : infinity;
  return prediction;
}

DecoderPrediction predict_from_spectrum(const Model& model, const LargeSystem& system) {
  const double noise_variance = model.noise_variance * compute_mean_inverse(*system.spectrum);
  if (!(noise_variance < infinity) || system.nonzero_column_fraction < 1)
    return {.reason = "the matrix does not have full column rank"};
  DecoderPrediction prediction = predict_symbol_errors(model, system, 1 / noise_variance);
  prediction.mse = noise_variance * average_over(system.powers, [](double power) { return 1 / power; });
  return prediction;
}

}  // namespace

DecoderPrediction predict_zf(const Model& model) {
  if (!model.channel->is_awgn() || model.beta > 1) {
    return {.reason = "zf needs additive noise and outputs >= inputs"};
  }
  DecoderPrediction prediction =
      average_over_systems(model, ColumnScaling::measured, [&](const LargeSystem& system) {
        DecoderPrediction errors = model.ensemble->independent_entries()
                                       ? predict_for_iid_entries(model, system)
                                       : predict_from_spectrum(model, system);
        errors.aligned_nmse = 1 / (1 + 1 / errors.mse);
        return errors;
      });
  // The MSE needs only the eigenvalues of H.
  if (const auto spectrum = model.ensemble->spectrum();
      spectrum && std::isnan(prediction.mse) && model.power_spread_db == 0) {
    const double mse = model.noise_variance * compute_mean_inverse(*spectrum);
    if (mse < infinity) prediction.mse = mse;
  }
  prediction.handles_mismatch = model.assumed.prior == model.prior;
  return add_single_step_traces(prediction);
}

}  // namespace haarvest
