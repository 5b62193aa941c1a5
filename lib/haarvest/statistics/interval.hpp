// 95% confidence intervals from the variance between trials. docs/statistics.md has the method and coverage.
#pragma once

#include "haarvest/statistics/trial_statistics.hpp"

namespace haarvest {

struct Interval {
  double low = quiet_nan;
  double mean = quiet_nan;
  double high = quiet_nan;
};

/// Of the mean of `count` samples, given their sum and sum of squares. NaN if `count` < 2.
double compute_standard_error(double sum, double squares, double count);

/// The one-sided tail probability of a 95% interval.
inline constexpr double default_alpha = 0.025;

/// NaN without trials, or if the prior has no bits (BER) or no symbols (SER).
Interval compute_ber_interval(const TrialStatistics& stats, double alpha = default_alpha);
Interval compute_ser_interval(const TrialStatistics& stats);
Interval compute_mse_interval(const TrialStatistics& stats);

}  // namespace haarvest
