#include "haarvest/theory/linear_step.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace haarvest {
namespace {

/// Both gains have converged at this ρ. Beyond it, rounding would dominate `interference_gain`.
constexpr double max_regulariser = 1e7;

/// d `trace` / d ln ρ by central differences of order 8. The traces are analytic within π of the real axis,
/// so the relative error is about 1e-13.
double differentiate(auto trace, double regulariser) {
  constexpr double step = 1.0 / 32;
  constexpr std::array weights = {4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280};
  const double ratio = std::exp(step);
  double sum = 0, factor = 1;
  for (const double weight : weights) {
    factor *= ratio;
    sum += weight * (trace(regulariser * factor) - trace(regulariser / factor));
  }
  return sum / step;
}

}  // namespace

// The second moments follow from ⟨λρ/(λ + ρ)²⟩ = -dc/d ln ρ. All three traces have that derivative up to a
// factor, and the smallest has the lowest rounding error.
LinearStep analyze_linear_step(const Spectrum& spectrum, double regulariser) {
  const LmmseTraces traces = spectrum.compute_traces(regulariser);
  for (double rho = std::min(regulariser, max_regulariser);; rho *= 100) {
    const LmmseTraces current = rho == regulariser ? traces : spectrum.compute_traces(rho);
    const auto [mean_gain, normalized_mse, residual_fraction] = current;
    const auto slope = [&](double LmmseTraces::* trace) {
      return differentiate([&](double abscissa) { return spectrum.compute_traces(abscissa).*trace; }, rho);
    };
    const double smallest = std::min({mean_gain, normalized_mse, residual_fraction});
    const bool use_residual = smallest == residual_fraction && residual_fraction < 0.5;
    const double moment = use_residual
                              ? slope(&LmmseTraces::residual_fraction) * mean_gain / (1 - residual_fraction)
                          : mean_gain < normalized_mse ? -slope(&LmmseTraces::mean_gain)
                                                       : slope(&LmmseTraces::normalized_mse);
    // If H is rank deficient, no trace tends to 0 with ρ, and the limits are evaluated at a larger ρ.
    if (moment < 1e-7 * smallest && rho < 1) continue;
    const double square = mean_gain * mean_gain;
    return {traces, moment / rho / square, std::max(mean_gain * normalized_mse - moment, 0.0) / square};
  }
}

}  // namespace haarvest
