#include "haarvest/statistics/stop_rule.hpp"

#include <gtest/gtest.h>

#include <utility>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/statistics/interval.hpp"

namespace haarvest {
namespace {

/// BPSK with `bits` inputs, which is a large system if `bits` > 64.
ScoringOptions make_bpsk_scoring(std::int64_t bits) {
  const auto inputs = static_cast<double>(bits);
  return {.bits_per_trial = bits, .inputs = inputs, .symbol_error_mse = bits > 0 ? 4 / inputs : 0};
}

/// The first `special_count` trials have `get_final_totals`, and the others `default_result`.
TrialStatistics make_statistics(std::int64_t bits, std::int64_t trials, const TrialResult& default_result,
                                std::int64_t special_count = 0, const TrialResult& result = {}) {
  StatisticsAccumulator builder(make_bpsk_scoring(bits));
  for (std::int64_t trial = 0; trial < trials; ++trial)
    builder.add(trial, trial < special_count ? result : default_result);
  return builder.get_statistics();
}

const TrialResult error_free{.mse = {0.1}, .bit_errors = {0}};
const TrialResult one_error{.mse = {0.2}, .bit_errors = {1}, .symbol_errors = 1};

TEST(Interval, MatchesPoissonForIndependentErrors) {
  // Garwood's limits for a count of 50 are 37.11 and 65.92.
  const Interval interval = compute_ber_interval(make_statistics(100, 1'000'000, error_free, 50, one_error));
  EXPECT_NEAR(interval.low * 1e8, 37.11, 0.02);
  EXPECT_NEAR(interval.high * 1e8, 65.92, 0.02);
}

TEST(Interval, MatchesPoissonInBurstCount) {
  // Garwood's limits for a count of 3 are 0.619 and 8.767.
  const Interval interval =
      compute_ber_interval(make_statistics(1000, 100'000, error_free, 3, {.mse = {1}, .bit_errors = {200}}));
  EXPECT_NEAR(interval.low * 1e8 / 200, 0.619, 0.02);
  EXPECT_NEAR(interval.high * 1e8 / 200, 8.767, 0.02);
}

TEST(Interval, MatchesPoissonWithoutErrorsExceptForSmallSystems) {
  const Interval large = compute_ber_interval(make_statistics(100, 1000, error_free));
  EXPECT_EQ(large.low, 0);
  EXPECT_NEAR(large.high * 1e5, 3.689, 0.03);
  EXPECT_NEAR(compute_ber_interval(make_statistics(64, 1000, error_free)).high * 64e3, 3.689 * 17, 0.5);
}

TEST(Interval, WidensOnlyForOutlierTrials) {
  const TrialResult fast{.mse = {1, 1, 0}, .bit_errors = {200, 20, 0}};
  const TrialResult slow{.mse = {1, 1, 1, 1, 1, 0}, .bit_errors = {200, 190, 180, 170, 50, 0}};
  EXPECT_NEAR(compute_ber_interval(make_statistics(1000, 100, fast, 1, slow)).high * 1e5, 3.7 * 180, 10);
  const TrialResult one_step_slower{.mse = {1, 1, 0}, .bit_errors = {250, 120, 0}};
  EXPECT_NEAR(compute_ber_interval(make_statistics(1000, 100, fast, 1, one_step_slower)).high * 1e5, 3.7,
              0.1);
  EXPECT_NEAR(compute_ber_interval(make_statistics(1000, 100, slow)).high * 1e5, 3.7, 0.1);
}

TEST(Interval, MseBoundIncludesUnobservedSymbolError) {
  const TrialResult exact{.mse = {1e-30}, .bit_errors = {0}};
  EXPECT_NEAR(compute_mse_interval(make_statistics(100, 1000, exact)).high, 3.689 * 4 / 1e5, 1e-6);
  EXPECT_LT(compute_mse_interval(make_statistics(0, 1000, exact)).high, 1.01e-30);
}

TEST(Interval, UsesStudentQuantileForFewTrials) {
  // For two nearly equal trials the interval is the mean ± 12.706 standard errors.
  const Interval interval = compute_mse_interval(
      make_statistics(0, 2, {.mse = {1}, .bit_errors = {0}}, 1, {.mse = {1.0002}, .bit_errors = {0}}));
  EXPECT_NEAR((interval.mean - interval.low) / 1e-4, 12.706, 0.01);
}

TEST(Interval, ContainsMeanAndLiesInUnitInterval) {
  for (const std::int64_t trials : {1, 2, 3, 50}) {
    for (const std::int64_t error_count : {0, 1, 2, 50}) {
      const auto [low, mean, high] =
          compute_ber_interval(make_statistics(1, trials, error_free, error_count, one_error));
      EXPECT_TRUE(0 <= low && low <= mean && mean <= high && high <= 1) << trials << " " << error_count;
      EXPECT_LT(low, high) << trials << " " << error_count;
    }
  }
}

TEST(StopRule, ParsesKeys) {
  const StopRule rule = StopRule::parse({{{"trials", std::int64_t{9}}, {"stop_at_precision", 0.5}}});
  EXPECT_EQ(rule.trials, 9);
  EXPECT_FALSE(rule.errors);
  EXPECT_EQ(rule.precision, 0.5);
}

TEST(StopRule, ReportsStatus) {
  const TrialStatistics stats = make_statistics(10, 128, error_free, 64, one_error);
  EXPECT_EQ(StopRule{.trials = 0}.get_status({}), Status::trials);
  EXPECT_EQ(StopRule{.trials = 129}.get_status(stats), Status::unfinished);
  EXPECT_EQ(StopRule{.trials = 128}.get_status(stats), Status::trials);
  EXPECT_EQ((StopRule{.trials = 999, .errors = 64}.get_status(stats)), Status::errors);
  EXPECT_EQ((StopRule{.trials = 999, .errors = 65}.get_status(stats)), Status::unfinished);
  EXPECT_EQ((StopRule{.trials = 999, .precision = 0.25}.get_status(stats)), Status::precision);
  EXPECT_EQ((StopRule{.trials = 999, .precision = 0.15}.get_status(stats)), Status::unfinished);
}

TEST(StopRule, RequiresMinimumTrialsAndErrors) {
  const StopRule rule{.trials = 1'000'000, .precision = 0.9};
  for (std::int64_t trials = 1; trials < 64; ++trials) {
    EXPECT_EQ(rule.get_status(make_statistics(10, trials, one_error)), Status::unfinished);
    EXPECT_EQ(rule.get_status(make_statistics(0, trials, error_free)), Status::unfinished);
  }
  EXPECT_EQ(rule.get_status(make_statistics(0, 64, error_free)), Status::precision);
  EXPECT_EQ(rule.get_status(make_statistics(10, 4096, error_free)), Status::unfinished);
  EXPECT_EQ(rule.get_status(make_statistics(10, 4096, error_free, 29, one_error)), Status::unfinished);
}

TEST(StopRule, StopsAtFirstCheckWithUpperBoundBelowTarget) {
  // Without errors the 99% bound is 4.61 / (100 trials), which passes 1e-4 between the checks at 448 and 464.
  const StopRule rule{.trials = 10'000, .below = 1e-4};
  for (std::int64_t trials = 1; trials <= 464; ++trials) {
    EXPECT_EQ(rule.get_status(make_statistics(100, trials, error_free)),
              trials < 464 ? Status::unfinished : Status::below);
  }
  // The 99.95% bounds for 1 and 2 errors are 10.0 and 12.05.
  EXPECT_EQ(rule.get_status(make_statistics(100, 1024, error_free, 2, one_error)), Status::unfinished);
  EXPECT_EQ(rule.get_status(make_statistics(100, 1984, error_free, 2, one_error)), Status::unfinished);
  EXPECT_EQ(rule.get_status(make_statistics(100, 2048, error_free, 2, one_error)), Status::below);
  EXPECT_EQ(rule.get_status(make_statistics(0, 464, error_free)), Status::unfinished);
  EXPECT_NEAR(rule.estimate_trials(make_statistics(100, 64, error_free)), 470, 25);
}

TEST(StopRule, HasFalseStopProbabilityOfOnePercent) {
  // For independent errors, propagates the distribution of the error count through all the checks.
  for (const double rate : {0.001, 0.0013, 0.0017}) {
    const StopRule rule{.trials = 1 << 16, .below = rate / 100};
    std::vector<double> probabilities(150);
    probabilities[0] = 1;
    double stop_probability = 0;
    for (std::int64_t trials = 1; trials <= rule.trials; ++trials) {
      for (std::size_t errors = probabilities.size() - 1; errors > 0; --errors)
        probabilities[errors] += rate * (probabilities[errors - 1] - probabilities[errors]);
      probabilities[0] *= 1 - rate;
      if (rule.find_next_check(trials - 1) != trials) continue;
      TrialStatistics stats = make_statistics(100, 1, one_error);
      stats.trials = trials;
      for (std::int64_t errors = 0; errors < std::ssize(probabilities); ++errors) {
        stats.frame_errors = stats.trace[0].bit_errors = errors;
        stats.bit_error_squares = {};
        stats.bit_error_squares.add(static_cast<double>(errors));
        if (rule.get_status(stats) == Status::below)
          stop_probability += std::exchange(probabilities[errors], 0);
      }
    }
    EXPECT_NEAR(stop_probability, 0.01, 0.002) << rate;
  }
}

TEST(StopRule, EvaluatesPrecisionOnlyAtChecks) {
  const StopRule rule{.trials = 1000, .precision = 0.5};
  for (std::int64_t trials = 1; trials < 300; ++trials) {
    EXPECT_EQ(rule.get_status(make_statistics(0, trials, error_free)) == Status::precision,
              rule.find_next_check(trials - 1) == trials);
  }
}

}  // namespace
}  // namespace haarvest
