#include "haarvest/decoders/message_passing/tap_coefficients.hpp"

#include "haarvest/numeric/types.hpp"
#include "haarvest/numerical_methods/roots.hpp"

namespace haarvest {
namespace {

/// The ρ at which unresolved(ρ)/ρ, which decreases in ρ, equals `target`; NaN if there is none.
double find_regulariser(const Spectrum& spectrum, double target) {
  const auto compute_excess = [&](double log_regulariser) {
    return log_regulariser +
           std::log(target / spectrum.compute_traces(std::exp(log_regulariser)).normalized_mse);
  };
  // unresolved lies between its value at 0 and 1. If that value is 0, a root far below `upper` counts as
  // none.
  const double upper = -std::log(target);
  const double lower = upper + std::log(std::max(spectrum.compute_traces(0).normalized_mse, 1e-40));
  const FunctionPoint left{lower - 0.01, compute_excess(lower - 0.01)},
      right{upper + 0.01, compute_excess(upper + 0.01)};
  const bool bracketed = left.value < 0 && right.value > 0;
  return bracketed ? std::exp(find_root(std::cref(compute_excess), left, right)) : quiet_nan;
}

}  // namespace

double TapCoefficients::compute_onsager_coefficient(double variance) {
  input_precision = 1 / variance;
  if (!uses_spectrum()) return variance;
  double regulariser = find_regulariser(*spectrum, variance / output_noise_variance);
  // With more outputs than inputs, no ρ fits a variance far above that of the linear estimate, whose ρ is
  // then used. That never happens at a Bayes-optimal fixed point.
  if (std::isnan(regulariser)) regulariser = output_noise_variance / prior_variance;
  input_precision = regulariser / output_noise_variance;
  const LmmseTraces traces = spectrum->compute_traces(regulariser);
  return output_noise_variance * beta * traces.mean_gain / traces.residual_fraction;
}

double TapCoefficients::compute_extrinsic_precision() const {
  const double regulariser = input_precision * output_noise_variance;
  if (!std::isfinite(regulariser)) return quiet_nan;
  const LmmseTraces traces = spectrum->compute_traces(regulariser);
  return input_precision * traces.mean_gain / traces.normalized_mse;
}

}  // namespace haarvest
