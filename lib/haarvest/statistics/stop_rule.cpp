#include "haarvest/statistics/stop_rule.hpp"

#include <algorithm>

#include "haarvest/statistics/interval.hpp"

namespace haarvest {
namespace {

// With fewer, a sequence of similar trials would underestimate the variance.
constexpr std::int64_t min_trials = 64;
constexpr std::int64_t min_frame_errors = 30;

/// Checks are at 64, 68, ..., 128, 136, ..., 256, 272, ... trials.
std::int64_t find_check_after(std::int64_t trials) {
  if (trials < min_trials) return min_trials;
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(trials)) / 16);
  return (trials / step + 1) * step;
}

/// The larger half-width of the interval, relative to the mean.
double compute_relative_half_width(const TrialStatistics& stats) {
  const auto [low, mean, high] =
      stats.bits_per_trial > 0 ? compute_ber_interval(stats) : compute_mse_interval(stats);
  return high == low ? 0 : std::max(high - mean, mean - low) / mean;
}

bool has_too_few_errors(const TrialStatistics& stats) {
  return stats.bits_per_trial > 0 && stats.frame_errors < min_frame_errors;
}

bool is_at_check(const TrialStatistics& stats) { return stats.trials == find_check_after(stats.trials - 1); }

bool is_precise(const TrialStatistics& stats, double precision) {
  return is_at_check(stats) && !has_too_few_errors(stats) && compute_relative_half_width(stats) <= precision;
}

/// `stop_below` is a sequential test, so each check uses a smaller alpha than the reported interval. Before
/// the first error the upper bound only decreases, and all checks count as one.
Interval compute_sequential_interval(const TrialStatistics& stats) {
  constexpr double alpha_without_errors = 0.01, alpha_per_check = 0.0005;
  return compute_ber_interval(stats, stats.frame_errors == 0 ? alpha_without_errors : alpha_per_check);
}

/// After the first error the upper bound fluctuates, so it is checked only at powers of two.
bool is_below(const TrialStatistics& stats, double bound) {
  const bool is_due =
      stats.frame_errors == 0 || std::has_single_bit(static_cast<std::uint64_t>(stats.trials));
  return is_due && is_at_check(stats) && compute_sequential_interval(stats).high < bound;
}

double estimate_trials_for_errors(const TrialStatistics& stats, std::int64_t errors) {
  const auto trials = static_cast<double>(stats.trials);
  const auto frame_errors = static_cast<double>(stats.frame_errors);
  return trials + (static_cast<double>(errors) - frame_errors) * (trials + 1) / (frame_errors + 1);
}

double estimate_trials_for_precision(const TrialStatistics& stats, double precision) {
  if (has_too_few_errors(stats)) return estimate_trials_for_errors(stats, min_frame_errors);
  const double excess = compute_relative_half_width(stats) / precision;
  return static_cast<double>(stats.trials) * excess * excess;
}

/// Assumes the fastest decrease of the upper bound, as 1/trials, which holds while no error occurs.
double estimate_trials_for_bound(const TrialStatistics& stats, double bound) {
  const auto [low, mean, high] = compute_sequential_interval(stats);
  return low < bound ? static_cast<double>(stats.trials) * high / bound : infinity;
}

}  // namespace

StopRule StopRule::parse(const Parameters& parameters) {
  StopRule rule{.trials = parameters.get_integer("trials")};
  if (parameters.has("stop_at_errors")) rule.errors = parameters.get_integer("stop_at_errors");
  if (parameters.has("stop_at_precision")) rule.precision = parameters.real("stop_at_precision");
  if (parameters.has("stop_below")) rule.below = parameters.real("stop_below");
  return rule;
}

Status StopRule::get_status(const TrialStatistics& stats) const {
  if (errors && stats.frame_errors >= *errors) return Status::errors;
  if (precision && is_precise(stats, *precision)) return Status::precision;
  if (below && is_below(stats, *below)) return Status::below;
  return stats.trials >= trials ? Status::trials : Status::unfinished;
}

std::int64_t StopRule::find_next_check(std::int64_t completed_trials) const {
  return has_checks() ? std::min(find_check_after(completed_trials), trials) : trials;
}

const char* StopRule::find_earlier_stop_key(const StopRule& previous, const TrialStatistics& stats) const {
  if (errors && stats.frame_errors >= *errors) {
    const bool met_at_last_trial = errors == previous.errors || errors == stats.trials;
    if (!met_at_last_trial) return "stop_at_errors";
  }
  if (stats.trials > trials) return "trials";
  if (stats.trials <= min_trials) return nullptr;
  // An unset criterion compares less than any value.
  if (precision > previous.precision && !has_too_few_errors(stats)) return "stop_at_precision";
  return below > previous.below && compute_ber_interval(stats).low < *below ? "stop_below" : nullptr;
}

double StopRule::estimate_trials(const TrialStatistics& stats) const {
  const auto round_up = [&](auto estimator, double target) {
    const auto first_check = static_cast<double>(find_check_after(stats.trials));
    return stats.trials < min_trials ? first_check : std::max(first_check, estimator(stats, target));
  };
  auto estimate = static_cast<double>(trials);
  if (errors) estimate = std::min(estimate, estimate_trials_for_errors(stats, *errors));
  if (precision) estimate = std::min(estimate, round_up(estimate_trials_for_precision, *precision));
  if (below) estimate = std::min(estimate, round_up(estimate_trials_for_bound, *below));
  return estimate;
}

}  // namespace haarvest
