#include "haarvest/statistics/summary.hpp"

#include <algorithm>
#include <ranges>

namespace haarvest {

Summary compute_summary(const TrialStatistics& stats) {
  if (stats.trials == 0) return {};
  const IterationTotals totals = stats.get_final_totals();
  const auto trials = static_cast<double>(stats.trials);
  const double nmse_trials = stats.nonzero_signal_trials > 0 ? stats.nonzero_signal_trials : quiet_nan;
  Summary summary{.mse = compute_mse_interval(stats),
                  .ber = compute_ber_interval(stats),
                  .ser = compute_ser_interval(stats),
                  .mse_stderr = compute_standard_error(totals.mse.value(), stats.mse_squares.value(), trials),
                  .mse_median = compute_mse_quantiles(stats, std::array{0.5}).front(),
                  .nmse = stats.nmse.value() / nmse_trials,
                  .aligned_nmse = stats.aligned_nmse.value() / nmse_trials,
                  .success_rate = stats.successes / trials,
                  .iterations_mean = static_cast<double>(stats.iterations) / trials};
  if (stats.bits_per_trial > 0) {
    summary.ber_stderr = compute_standard_error(static_cast<double>(totals.bit_errors),
                                                stats.bit_error_squares.value(), trials) /
                         static_cast<double>(stats.bits_per_trial);
    summary.fer = static_cast<double>(stats.frame_errors) / trials;
  }
  return summary;
}

std::vector<double> compute_mse_quantiles(const TrialStatistics& stats,
                                          std::span<const double> probabilities) {
  std::vector<double> values = stats.mse_histogram.compute_quantiles(probabilities);
  // In these cases the quantile equals the mean, which is exact.
  for (auto [value, probability] : std::views::zip(values, probabilities)) {
    const bool is_mean = stats.trials == 1 || (stats.trials == 2 && probability == 0.5);
    if (is_mean) value = stats.get_final_totals().mse.value() / static_cast<double>(stats.trials);
  }
  return values;
}

double compute_diagnostic_mean(const TrialStatistics& stats, std::string_view name) {
  const auto total = std::ranges::find(stats.diagnostics, name, &DiagnosticSum::name);
  if (total == stats.diagnostics.end() || total->trials == 0) return quiet_nan;
  return total->sum.value() / static_cast<double>(total->trials);
}

std::vector<double> compute_mse_trace(const TrialStatistics& stats) {
  const auto get_mean = [&](const IterationTotals& sums) {
    return sums.mse.value() / static_cast<double>(stats.trials);
  };
  return {std::from_range, std::views::transform(stats.trace, get_mean)};
}

std::vector<double> compute_ber_trace(const TrialStatistics& stats) {
  if (stats.bits_per_trial == 0) return {};
  const auto trials = static_cast<double>(stats.trials), bits = static_cast<double>(stats.bits_per_trial);
  const auto get_mean = [&](const IterationTotals& sums) {
    return static_cast<double>(sums.bit_errors) / trials / bits;
  };
  return {std::from_range, std::views::transform(stats.trace, get_mean)};
}

}  // namespace haarvest
