#include "haarvest/theory/replica.hpp"

#include <cmath>
#include <numbers>

#include "haarvest/numerical_methods/roots.hpp"
#include "haarvest/theory/state_evolution.hpp"

namespace haarvest {

ReplicaSolution solve_replica(const Model& model, const LargeSystem& system) {
  const StateEvolution evolution(model, system);
  ReplicaSolution solution{.fixed_points = evolution.find_fixed_points()};
  if (solution.fixed_points.empty()) return solution;

  // For continuous y, the information at any other fixed point exceeds that of exact recovery as σ² → 0.
  const bool noiseless =
      model.noise_variance == 0 && (model.channel->is_awgn() || model.channel->information(1) == infinity);
  solution.snr = solution.fixed_points.back();
  double min_information = evolution.information(solution.snr);
  if (!noiseless || solution.snr < infinity) {
    for (std::size_t i = solution.fixed_points.size() - 1; i-- > 0;) {
      const double information = evolution.information(solution.fixed_points[i]);
      if (std::isnan(information) || std::isnan(min_information))
        return {.fixed_points = solution.fixed_points};
      if (information < min_information) {
        min_information = information;
        solution.snr = solution.fixed_points[i];
      }
    }
    if (noiseless) min_information = infinity;
  }
  solution.mutual_information = min_information * get_dimensions(model.field) / std::numbers::ln2;
  return solution;
}

double spherical_integral(const Spectrum& spectrum, double beta, double xi, double eta) {
  const double product = xi * eta;
  if (product == 0) return 0;
  // The saddle point has ξ = (1 - c)/Λξ and η = (1 - βc)/Λη, which is a fixed point for ρ = Λξ Λη.
  const Function fixed_point_residual = [&](double log_regulariser) {
    const LmmseTraces traces = spectrum.compute_traces(std::exp(log_regulariser));
    return std::log(traces.normalized_mse * traces.residual_fraction / product) - log_regulariser;
  };
  const double bound = -std::log(product);
  const std::vector<double> saddles = find_stable_fixed_points(fixed_point_residual, bound - 60, bound + 1);
  if (saddles.empty()) return quiet_nan;

  const double regulariser = std::exp(saddles.back());
  const auto [mean_gain, normalized_mse, residual_fraction] = spectrum.compute_traces(regulariser);
  return beta / 2 * (std::log1p(mean_gain / normalized_mse) - spectrum.compute_mean_log(regulariser)) +
         std::log1p(beta * mean_gain / residual_fraction) / 2 - beta * mean_gain;
}

}  // namespace haarvest
