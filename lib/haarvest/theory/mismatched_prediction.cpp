#include "haarvest/theory/mismatched_prediction.hpp"

#include <algorithm>

#include "haarvest/channels/channel.hpp"

namespace haarvest {

DecoderPrediction average_with_mismatch(const Model& model, ColumnScaling scaling,
                                        const SystemPredictor& predict_system) {
  DecoderPrediction result{.reason = "the theory of this decoder or mismatched model needs additive noise"};
  if (model.channel->is_awgn() && model.assumed.channel->is_awgn())
    result = average_over_systems(model, scaling, predict_system);
  result.handles_mismatch = true;
  return result;
}

double average_over_inputs(const LargeSystem& system, const std::function<double(double)>& function) {
  constexpr double min_power = 1e-80;
  const double nonzero_mean = average_over(system.powers, std::cref(function));
  return system.nonzero_column_fraction == 1
             ? nonzero_mean
             : std::lerp(function(min_power), nonzero_mean, system.nonzero_column_fraction);
}

DecoderPrediction predict_estimate_errors(
    const Model& model, const LargeSystem& system, double noise_variance,
    const std::function<double(double, std::complex<double>)>& distance) {
  const auto mean_distance = [&](std::complex<double> factor) {
    return average_over_inputs(system, [&](double power) { return distance(power, factor); });
  };
  DecoderPrediction errors = predict_symbol_errors(model, system, 1 / noise_variance);
  errors.mse = flush_rounding_error(model, mean_distance(1));
  const double power = mean_distance(0);
  const double imag_overlap = model.field == Field::real ? 0 : (power + 1 - mean_distance({0, 1})) / 2;
  errors.aligned_nmse = compute_aligned_nmse(errors.mse, power, imag_overlap);
  return errors;
}

// 1 - |E[conj(x) x̂]|² / power, in a form that is accurate for small `mse`.
double compute_aligned_nmse(double mse, double power, double imag_overlap) {
  if (power < 1e-18) return 1;
  const double overlap = (power + 1 - mse) / 2;
  if (mse > 0.5) return 1 - (overlap * overlap + imag_overlap * imag_overlap) / power;
  if (mse < 1e-14) return mse;  // the correction is below rounding error
  return std::max(mse - ((power - overlap) * (power - overlap) + imag_overlap * imag_overlap) / power, 0.0);
}

}  // namespace haarvest
