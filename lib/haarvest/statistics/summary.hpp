// Estimates derived from TrialStatistics.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "haarvest/statistics/interval.hpp"

namespace haarvest {

/// Unknown and inapplicable values are NaN.
struct Summary {
  Interval mse, ber, ser;
  double mse_stderr = quiet_nan;
  double mse_median = quiet_nan;
  double ber_stderr = quiet_nan;
  double fer = quiet_nan;
  double nmse = quiet_nan;
  double aligned_nmse = quiet_nan;
  double success_rate = quiet_nan;
  double iterations_mean = quiet_nan;
};

Summary compute_summary(const TrialStatistics& stats);

inline constexpr std::array quantile_probabilities = {0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99};

/// Quantiles of the per-trial MSE, accurate to 0.4%.
std::vector<double> compute_mse_quantiles(const TrialStatistics& stats,
                                          std::span<const double> probabilities = quantile_probabilities);

/// The mean of the diagnostic `name`; NaN if no trial reported a finite value.
double compute_diagnostic_mean(const TrialStatistics& stats, std::string_view name);

/// The mean at each iteration, up to the longest trial. Empty without trials, and for the BER without bits.
std::vector<double> compute_mse_trace(const TrialStatistics& stats);
std::vector<double> compute_ber_trace(const TrialStatistics& stats);

}  // namespace haarvest
