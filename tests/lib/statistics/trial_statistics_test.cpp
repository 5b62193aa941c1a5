#include "haarvest/statistics/trial_statistics.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/statistics/summary.hpp"

namespace haarvest {
namespace {

using testing::ElementsAre;

TrialStatistics make_statistics(std::span<const TrialResult> results, std::int64_t first = 0,
                                std::int64_t bits = 10) {
  StatisticsAccumulator builder(ScoringOptions{.bits_per_trial = bits});
  for (const TrialResult& result : results) builder.add(first++, result);
  return builder.get_statistics();
}

/// The MSE is log-uniform between `min_mse` and `max_mse`.
std::vector<TrialResult> make_random_results(std::size_t count, double min_mse, double max_mse,
                                             std::mt19937_64& random) {
  std::uniform_real_distribution<double> exponent(std::log(min_mse), std::log(max_mse));
  std::vector<TrialResult> results(count);
  for (TrialResult& result : results) {
    for (auto remaining = 1 + random() % 6; remaining > 0; --remaining) {
      result.mse.push_back(std::exp(exponent(random)));
      result.bit_errors.push_back(static_cast<std::int64_t>(random() % 4));
    }
    result.symbol_errors = (result.bit_errors.back() + 1) / 2;
    result.signal_power = 0.3 * static_cast<double>(random() % 7);
    result.diagnostics = {{"level", result.mse.front()}};
  }
  return results;
}

Histogram make_histogram(std::span<const double> values) {
  HistogramBuilder builder;
  for (const double value : values) builder.add(value);
  return builder.build();
}

TEST(TrialStatistics, SummarisesASmallExample) {
  const std::vector<TrialResult> results = {{.mse = {4, 1}, .bit_errors = {5, 0}},
                                            {.mse = {2}, .bit_errors = {1}, .diverged = true},
                                            {.mse = {9, 7, 6}, .bit_errors = {6, 5, 5}, .unconverged = true}};
  const TrialStatistics stats = make_statistics(results);
  const Summary summary = compute_summary(stats);

  EXPECT_EQ(stats.trials, 3);
  EXPECT_EQ(stats.diverged, 1);
  EXPECT_EQ(stats.unconverged, 1);
  EXPECT_EQ(stats.get_final_totals().bit_errors, 6);
  EXPECT_DOUBLE_EQ(summary.mse.mean, 3);
  EXPECT_DOUBLE_EQ(summary.mse_stderr, std::sqrt(7.0 / 3));
  EXPECT_NEAR(summary.mse_median, 2, 0.008);
  EXPECT_DOUBLE_EQ(summary.ber.mean, 0.2);
  EXPECT_DOUBLE_EQ(summary.ber_stderr, std::sqrt(7.0 / 3) / 10);
  EXPECT_DOUBLE_EQ(summary.fer, 2.0 / 3);
  EXPECT_DOUBLE_EQ(summary.iterations_mean, 2);
  EXPECT_THAT(compute_mse_trace(stats), ElementsAre(5, 10.0 / 3, 3));
  EXPECT_THAT(compute_ber_trace(stats), ElementsAre(0.4, 0.2, 0.2));
}

TEST(TrialStatistics, SummarisesSerNmseAndDiagnostics) {
  StatisticsAccumulator builder(ScoringOptions{.inputs = 10, .symbol_error_mse = 0.1, .success_mse = 0.5});
  builder.add(0, {.mse = {0.5},
                  .bit_errors = {0},
                  .symbol_errors = 2,
                  .signal_power = 2,
                  .aligned_mse = 0.25,
                  .diagnostics = {{"b", 1}, {"a", 5}}});
  builder.add(1, {.mse = {3},
                  .bit_errors = {0},
                  .symbol_errors = 7,
                  .signal_power = 4,
                  .aligned_mse = 1,
                  .diagnostics = {{"b", 2}, {"a", quiet_nan}}});
  builder.add(2, {.mse = {0.1}, .bit_errors = {0}, .signal_power = 0});
  const TrialStatistics stats = builder.get_statistics();
  const Summary summary = compute_summary(stats);

  EXPECT_DOUBLE_EQ(summary.ser.mean, 0.3);
  EXPECT_DOUBLE_EQ(summary.nmse, (0.25 + 0.75) / 2);
  EXPECT_DOUBLE_EQ(summary.aligned_nmse, (0.125 + 0.25) / 2);
  EXPECT_DOUBLE_EQ(summary.success_rate, 2.0 / 3);
  EXPECT_EQ(compute_diagnostic_mean(stats, "a"), 5);
  EXPECT_EQ(compute_diagnostic_mean(stats, "b"), 1.5);
  EXPECT_TRUE(std::isnan(compute_diagnostic_mean(stats, "c")));
}

TEST(TrialStatistics, RecordsContiguousPrefixOfTrials) {
  const auto make_block = [](std::int64_t first, std::int64_t count, bool keep) {
    StatisticsAccumulator builder(ScoringOptions{.keep_trials = keep});
    for (std::int64_t trial = first; trial < first + count; ++trial) {
      builder.add(trial, {.mse = {9, static_cast<double>(trial)}, .bit_errors = {9, 1}});
    }
    return builder.get_statistics();
  };
  TrialStatistics stats = make_block(0, 2, true);
  stats.merge(make_block(2, 1, true));
  stats.merge(make_block(3, 1, false));
  stats.merge(make_block(4, 1, true));

  EXPECT_THAT(stats.trial_records,
              ElementsAre(TrialRecord{0, 1, 2}, TrialRecord{1, 1, 2}, TrialRecord{2, 1, 2}));
  EXPECT_EQ(make_block(TrialStatistics::max_trial_records - 2, 5, true).trial_records.size(), 2);
}

TEST(TrialStatistics, ReturnsNanForUndefinedValues) {
  const std::vector<TrialResult> one = {{.mse = {0.5}, .bit_errors = {0}}};
  const Summary without_bits = compute_summary(make_statistics(one, 0, 0));

  EXPECT_TRUE(std::isnan(compute_summary({}).mse.mean));
  EXPECT_EQ(without_bits.mse_median, 0.5);
  EXPECT_TRUE(std::isnan(without_bits.mse_stderr));
  EXPECT_TRUE(std::isnan(without_bits.ber.mean));
  EXPECT_TRUE(std::isnan(without_bits.ber.high));
}

TEST(TrialStatistics, IsInvariantToBlockSizeAndOrder) {
  std::mt19937_64 random(1);
  for (const auto& [min_mse, max_mse] : {std::pair{1e-32, 1e3}, {1e-32, 1e-31}, {999.999, 1e3}}) {
    const std::vector<TrialResult> results = make_random_results(10'000, min_mse, max_mse, random);
    std::vector<TrialStatistics> blocks;
    for (std::size_t first = 0, count = 0; first < results.size(); first += count) {
      count = std::min<std::size_t>(1 + random() % 300, results.size() - first);
      blocks.push_back(
          make_statistics(std::span(results).subspan(first, count), static_cast<std::int64_t>(first)));
    }
    std::ranges::shuffle(blocks, random);
    TrialStatistics merged;
    for (const TrialStatistics& block : blocks) merged.merge(block);
    const TrialStatistics expected = make_statistics(results);

    EXPECT_THAT(compute_mse_trace(merged),
                testing::Pointwise(testing::DoubleEq(), compute_mse_trace(expected)));
    EXPECT_EQ(compute_ber_trace(merged), compute_ber_trace(expected));
    EXPECT_DOUBLE_EQ(compute_summary(merged).mse_stderr, compute_summary(expected).mse_stderr);
    EXPECT_EQ(compute_summary(merged).ber.high, compute_summary(expected).ber.high);
    EXPECT_DOUBLE_EQ(compute_summary(merged).nmse, compute_summary(expected).nmse);
    EXPECT_DOUBLE_EQ(compute_diagnostic_mean(merged, "level"), compute_diagnostic_mean(expected, "level"));
    EXPECT_EQ(merged.symbol_error_squares.value(), expected.symbol_error_squares.value());
    EXPECT_EQ(merged.max_symbol_errors, expected.max_symbol_errors);
    EXPECT_EQ(merged.mse_histogram, expected.mse_histogram);
    EXPECT_EQ(merged.worst_trials, expected.worst_trials);
  }
}

TEST(TrialStatistics, PreservesSizeAndAccuracyOverBillionTrials) {
  std::mt19937_64 random(2);
  const TrialStatistics block = make_statistics(make_random_results(2000, 0.1, 0.1001, random));
  TrialStatistics total;
  for (int repeat = 0; repeat < 500'000; ++repeat) total.merge(block);

  EXPECT_EQ(total.trials, 1'000'000'000);
  EXPECT_DOUBLE_EQ(compute_summary(total).mse.mean, compute_summary(block).mse.mean);
  EXPECT_NEAR(compute_summary(total).mse_stderr / compute_summary(block).mse_stderr,
              std::sqrt(1999 / (1e9 - 1)), 1e-10);
  EXPECT_EQ(total.mse_histogram.bins.size(), block.mse_histogram.bins.size());
  EXPECT_EQ(total.worst_trials.size(), TrialStatistics::max_worst_trials);
}

TEST(TrialStatistics, HasZeroStandardErrorForEqualTrials) {
  const std::vector<TrialResult> equal(777, {.mse = {0.1}, .bit_errors = {3}});
  EXPECT_EQ(compute_summary(make_statistics(equal)).mse_stderr, 0);
}

TEST(Histogram, ComputesQuantilesAtAnyScaleAndAtZero) {
  std::mt19937_64 random(3);
  std::uniform_real_distribution<double> exponent(-32, 3);
  for (int repeat = 0; repeat < 300; ++repeat) {
    std::vector<double> values(1 + random() % 40);
    for (double& value : values) value = random() % 3 == 0 ? 0 : std::pow(10, exponent(random));
    const std::size_t split = random() % values.size();
    Histogram histogram = make_histogram(std::span(values).first(split));
    histogram.merge(make_histogram(std::span(values).subspan(split)));
    const std::vector<double> quantiles = histogram.compute_quantiles(quantile_probabilities);
    std::ranges::sort(values);
    for (std::size_t q = 0; q < quantiles.size(); ++q) {
      const double position = quantile_probabilities[q] * static_cast<double>(values.size() - 1);
      const double exact =
          std::lerp(values[static_cast<std::size_t>(position)],
                    values[static_cast<std::size_t>(std::ceil(position))], position - std::floor(position));
      EXPECT_NEAR(quantiles[q], exact, 0.004 * exact);
    }
    EXPECT_NEAR(histogram.get_upper_bound(), 1.002 * values.back(), 0.002 * values.back());
  }
}

TEST(TrialStatistics, RanksWorstTrialsByErrorsThenMseThenIndex) {
  std::vector<TrialResult> results(9, {.mse = {1}, .bit_errors = {0}});
  results[6].mse = {2};
  results[8] = {.mse = {0.1}, .bit_errors = {1}};
  std::vector<std::int64_t> indices;
  for (const WorstTrial& entry : make_statistics(results).worst_trials) indices.push_back(entry.trial);
  EXPECT_THAT(indices, ElementsAre(8, 6, 0, 1, 2));
}

TEST(TrialStatistics, PoolingDiscardsTrialIndices) {
  std::mt19937_64 random(4);
  TrialStatistics pooled = make_statistics(make_random_results(30, 0.1, 1, random));
  pooled.pool(make_statistics(make_random_results(20, 0.1, 1, random)));
  EXPECT_EQ(pooled.trials, 50);
  EXPECT_TRUE(pooled.worst_trials.empty());
}

}  // namespace
}  // namespace haarvest
