#include "haarvest/statistics/interval.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <utility>

namespace haarvest {
namespace {

/// Up to this size, one ill-conditioned H can cause an error burst that no other trial indicates.
constexpr double max_small_system_inputs = 64;

/// The gamma quantile that corresponds to the standard normal quantile `z` (Wilson-Hilferty).
double compute_gamma_quantile(double mean, double variance, double z) {
  if (mean == 0) return 0;
  const double cube_root_variance = variance / mean / mean / 9;
  return mean * std::pow(std::max(1 - cube_root_variance + z * std::sqrt(cube_root_variance), 0.0), 3);
}

/// The 1 - `alpha` quantile of Student's t for the mean of `count` samples.
double compute_student_quantile(double count, double alpha) {
  using DoublePolicy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  // Consecutive calls usually have the same arguments.
  thread_local std::pair<double, double> cached_arguments;
  thread_local double cached_quantile = 0;
  if (std::pair(count, alpha) != cached_arguments) {
    const boost::math::students_t_distribution<double, DoublePolicy> student(std::max(count - 1, 1.0));
    cached_quantile = quantile(student, 1 - alpha);
    cached_arguments = {count, alpha};
  }
  return cached_quantile;
}

/// The upper bound includes one more trial of value `unobserved`, by its excess over mean + standard
/// deviation. `resolution` is the smallest possible difference between two trials.
Interval compute_gamma_interval(double sum, double squares, std::int64_t trials, double unobserved,
                                double resolution, double alpha) {
  const auto count = static_cast<double>(trials);
  const double mean = sum / count;
  const double error =
      count < 2 ? mean
                : std::max(compute_standard_error(sum, squares, count), std::min(resolution / count, mean));
  const double typical = count < 2 ? mean : mean + error * std::sqrt(count);
  const double step = std::max(unobserved - typical, 0.0) / count;
  const double z = compute_student_quantile(count, alpha);
  return {compute_gamma_quantile(mean, error * error, -z), mean,
          compute_gamma_quantile(mean + step, error * error + step * step, z)};
}

bool is_small_system(const TrialStatistics& stats) { return stats.inputs <= max_small_system_inputs; }

/// The errors of a worst trial not yet observed, of `item_count` bits or symbols. `max_errors` may be NaN.
double estimate_unobserved_errors(const TrialStatistics& stats, double item_count, double max_errors) {
  const double bits = std::max(static_cast<double>(stats.bits_per_trial), item_count);
  const double burst_errors = is_small_system(stats) ? bits / 4 : 0;
  return std::min(std::fmax(max_errors, std::max(stats.outlier_bit_errors, burst_errors + 1)), item_count);
}

/// The MSE of that trial. An error burst in a small system can reach the MSE of a random guess.
double estimate_unobserved_mse(const TrialStatistics& stats) {
  if (!(stats.symbol_error_mse > 0)) return 0;
  const double nearest_symbol_mse =
      stats.symbol_error_mse * estimate_unobserved_errors(stats, stats.inputs, stats.max_symbol_errors);
  return std::max(nearest_symbol_mse, is_small_system(stats) ? 1.0 : 0.0);
}

Interval compute_error_rate_interval(const TrialStatistics& stats, double item_count, double errors,
                                     double squares, double max_errors, double alpha) {
  const auto [low, mean, high] = compute_gamma_interval(
      errors, squares, stats.trials, estimate_unobserved_errors(stats, item_count, max_errors), 1, alpha);
  return {low / item_count, mean / item_count, std::min(high / item_count, 1.0)};
}

}  // namespace

double compute_standard_error(double sum, double squares, double count) {
  if (count < 2) return quiet_nan;
  const double centered_squares = squares - sum * (sum / count);
  const bool is_rounding_error = centered_squares < 1e-15 * squares;
  return is_rounding_error ? 0 : std::sqrt(centered_squares / (count - 1) / count);
}

Interval compute_ber_interval(const TrialStatistics& stats, double alpha) {
  if (stats.bits_per_trial == 0) return {};
  const IterationTotals totals = stats.get_final_totals();
  return compute_error_rate_interval(stats, static_cast<double>(stats.bits_per_trial),
                                     static_cast<double>(totals.bit_errors), stats.bit_error_squares.value(),
                                     static_cast<double>(totals.max_bit_errors), alpha);
}

Interval compute_ser_interval(const TrialStatistics& stats) {
  if (!(stats.symbol_error_mse > 0) || std::isnan(stats.symbol_errors)) return {};
  return compute_error_rate_interval(stats, stats.inputs, stats.symbol_errors,
                                     stats.symbol_error_squares.value(), stats.max_symbol_errors,
                                     default_alpha);
}

Interval compute_mse_interval(const TrialStatistics& stats) {
  if (stats.trials == 0) return {};
  return compute_gamma_interval(
      stats.get_final_totals().mse.value(), stats.mse_squares.value(), stats.trials,
      std::max(stats.mse_histogram.get_upper_bound(), estimate_unobserved_mse(stats)), 0, default_alpha);
}

}  // namespace haarvest
