#include "runner/scheduler/scheduler.hpp"

#include <gtest/gtest.h>

#include <random>

#include "haarvest/experiment/experiment.hpp"
#include "tests/runner/scheduler/simulated_cluster.hpp"

namespace haarvest {
namespace {

constexpr std::int64_t bits = 200;

/// The error rate falls with `get_point`, and bit errors come in bursts.
TrialResult make_trial_result(std::size_t point, std::int64_t trial) {
  const Digest random = digest(std::to_string(point) + " " + std::to_string(trial));
  const std::int64_t errors = random[0] % (1 + 7 * point * point) == 0 ? 1 + random[1] % 9 : 0;
  TrialResult result;
  result.mse.assign(1 + random[2] % 4, 1e-9 * random[3]);
  result.bit_errors.assign(result.mse.size(), errors);
  return result;
}

TrialStatistics run_block(const Block& block) {
  StatisticsAccumulator accumulator(ScoringOptions{.bits_per_trial = bits});
  for (std::int64_t t = 0; t < block.count && accumulator.get_frame_errors() < block.max_frame_errors; ++t) {
    accumulator.add(block.first + t, make_trial_result(block.point, block.first + t));
  }
  return accumulator.get_statistics();
}

TrialStatistics run_sequentially(std::size_t point, const StopRule& rule) {
  TrialStatistics statistics;
  while (rule.get_status(statistics) == Status::unfinished)
    statistics.merge(run_block({point, statistics.trials, 1}));
  return statistics;
}

void expect_same_statistics(const TrialStatistics& actual, const TrialStatistics& expected) {
  EXPECT_EQ(actual.trials, expected.trials);
  EXPECT_EQ(actual.frame_errors, expected.frame_errors);
  EXPECT_EQ(actual.get_final_totals().bit_errors, expected.get_final_totals().bit_errors);
  EXPECT_DOUBLE_EQ(actual.get_final_totals().mse.value(), expected.get_final_totals().mse.value());
  EXPECT_EQ(actual.mse_histogram, expected.mse_histogram);
  EXPECT_EQ(actual.worst_trials, expected.worst_trials);
}

SimulatedCluster make_cluster(std::vector<double> speeds, std::size_t points, double trial_seconds) {
  return {.speeds = std::move(speeds),
          .trial_seconds = std::vector<double>(points, trial_seconds),
          .run = [](const Block& block) { return make_periodic_error_statistics(block, 1000); }};
}

SimulatedRun simulate(const SimulatedCluster& cluster, const StopRule& rule) {
  std::vector<TrialStatistics> point_statistics(cluster.trial_seconds.size());
  return Simulation(cluster, rule, point_statistics).run();
}

// One trial takes as long as a full set of SIMD lanes, so blocks sized by measured cost alone would stay at
// one trial.
TEST(TrialPool, AlignsBlocksToLaneCountRegardlessOfCost) {
  std::vector<TrialStatistics> point_statistics(1);
  const std::vector<double> sizes = {1};
  const std::vector<std::int64_t> lane_counts = {16};
  TrialPool pool(point_statistics, {.trials = 40}, sizes, 1, lane_counts);
  PointAffinity affinity;

  for (const std::int64_t count : {16, 16, 8})
    EXPECT_EQ(pool.issue_batch(1e-9, affinity).blocks.at(0).count, count);
}

TEST(Scheduler, MatchesSequentialRunOnAnyClusterWithInterruptions) {
  const std::vector<StopRule> rules = {{.trials = 137},
                                       {.trials = 900, .errors = 1},
                                       {.trials = 900, .errors = 17},
                                       {.trials = 1500, .precision = 0.4},
                                       {.trials = 1500, .errors = 70, .precision = 0.2}};
  std::mt19937 random(1);
  for (const StopRule& rule : rules) {
    std::vector<TrialStatistics> expected(4);
    for (std::size_t point = 0; point < expected.size(); ++point)
      expected[point] = run_sequentially(point, rule);
    for (int repeat = 0; repeat < 20; ++repeat) {
      std::vector<TrialStatistics> point_statistics(expected.size());
      const double cost = 5e-6 * std::pow(10, random() % 6);
      for (const double time_limit : {20 * cost + 0.01, 60 * cost + 0.02, infinity}) {
        SimulatedCluster cluster =
            make_cluster(make_mixed_speeds(1 + random() % 40), point_statistics.size(), cost);
        cluster.speeds.push_back(repeat % 2 == 0 ? 0.01 : 0);
        cluster.run = run_block;
        cluster.time_limit = time_limit;
        Simulation(cluster, rule, point_statistics).run();
      }
      for (std::size_t point = 0; point < point_statistics.size(); ++point)
        expect_same_statistics(point_statistics[point], expected[point]);
    }
  }
}

TEST(Scheduler, ResumedRunWithTighterRuleMatchesFreshRun) {
  const std::vector<std::pair<StopRule, StopRule>> changes = {
      {{.trials = 50}, {.trials = 333}},
      {{.trials = 5000, .errors = 5}, {.trials = 5000, .errors = 40}},
      {{.trials = 5000, .precision = 0.5}, {.trials = 5000, .precision = 0.2}},
      {{.trials = 101, .precision = 0.3}, {.trials = 5000, .precision = 0.3}}};
  SimulatedCluster cluster = make_cluster(make_mixed_speeds(7), 3, 1e-3);
  cluster.run = run_block;
  for (const auto& [loose, tight] : changes) {
    std::vector<TrialStatistics> point_statistics(3);
    Simulation(cluster, loose, point_statistics).run();
    Simulation(cluster, tight, point_statistics).run();
    for (std::size_t point = 0; point < 3; ++point)
      expect_same_statistics(point_statistics[point], run_sequentially(point, tight));
  }
}

TEST(Scheduler, AssignsNoTaskForFinishedPoints) {
  std::vector<TrialStatistics> point_statistics = {run_block({0, 0, 10})};
  Scheduler scheduler(point_statistics, {.trials = 10}, std::vector{1.0}, nullptr, 3);
  EXPECT_TRUE(scheduler.is_complete());
  EXPECT_FALSE(scheduler.assign_task(0));
}

TEST(Scheduler, CommitsNoTheoryFromUnstartedTask) {
  Job job;
  job.fixed.values = {
      {"matrix", "wbes"}, {"prior", "bpsk"}, {"inputs", std::int64_t{16}}, {"beta", 1.0}, {"snr_db", 3.0}};
  std::vector<TrialStatistics> point_statistics(1);
  std::vector<std::optional<Prediction>> predictions(1);
  Curves curves;
  TheoryPlan theory(job, predictions, curves);
  Scheduler scheduler(point_statistics, {.trials = 0}, std::vector{1.0}, &theory, 1);
  Report empty;
  empty.task = scheduler.assign_task(0).value().task.id;

  scheduler.accept_report(0, empty);

  EXPECT_FALSE(predictions[0]);
  EXPECT_FALSE(scheduler.is_complete());
}

TEST(Scheduler, IsEfficientForMicrosecondToMinuteTrials) {
  for (const double cost : {5e-6, 1e-3, 0.2, 60.0}) {
    const double seconds = std::max(60.0, 100 * cost);
    const auto trials = static_cast<std::int64_t>(seconds * 100 / 5 / cost);
    const SimulatedRun run = simulate(make_cluster(make_mixed_speeds(100), 5, cost), {.trials = trials});
    EXPECT_GT(run.efficiency, 0.96) << cost;
    EXPECT_LT(run.master_seconds, 0.1 * run.seconds) << cost;
  }
}

TEST(Scheduler, IsEfficientWithTenThousandWorkers) {
  const SimulatedRun run =
      simulate(make_cluster(make_mixed_speeds(10'000), 10, 1e-3), {.trials = 200'000'000});
  EXPECT_GT(run.efficiency, 0.95);
}

TEST(Scheduler, IsEfficientWithSlowOrStalledWorker) {
  for (const double speed : {0.02, 1e-4, 0.0}) {
    const SimulatedRun run = simulate(make_cluster({speed, 1, 1, 1}, 4, 0.05), {.trials = 1000});
    EXPECT_GT(run.efficiency, 0.97) << speed;
  }
}

TEST(Scheduler, ReassignsStalledTaskWhileOtherWorkRemains) {
  SimulatedCluster cluster = make_cluster({0, 1, 1}, 1, 1e-3);
  cluster.time_limit = 60;
  EXPECT_GT(simulate(cluster, {.trials = 1'000'000'000}).efficiency, 0.95);
}

TEST(Scheduler, AdvancesAllPointsTogether) {
  SimulatedCluster cluster = make_cluster({1, 1}, 50, 1e-4);
  cluster.time_limit = 2;
  std::vector<TrialStatistics> point_statistics(50);
  Simulation(cluster, {.trials = 1'000'000}, point_statistics).run();
  const auto [min_point, max_point] = std::ranges::minmax(point_statistics, {}, &TrialStatistics::trials);
  EXPECT_GT(2 * min_point.trials, max_point.trials);
}

TEST(Scheduler, IsEfficientUnderStopRuleWithUnequalErrorRates) {
  for (const StopRule& rule : {StopRule{.trials = 1'000'000'000, .errors = 100},
                               StopRule{.trials = 1'000'000'000, .precision = 0.2}}) {
    for (const std::size_t workers : {2, 50}) {
      SimulatedCluster cluster = make_cluster(make_mixed_speeds(workers), 6, 1e-4);
      cluster.run = [](const Block& block) {
        return make_periodic_error_statistics(block, std::llround(std::pow(10, block.point)));
      };
      EXPECT_GT(simulate(cluster, rule).efficiency, 0.92) << workers;
    }
  }
}

TEST(Scheduler, BatchesInexpensivePoints) {
  const SimulatedRun run = simulate(make_cluster({1, 1}, 20'000, 5e-6), {.trials = 10});
  EXPECT_LT(run.tasks, 200);
  EXPECT_LT(run.setups, 20'100);
}

TEST(Scheduler, AmortizesExpensiveSetup) {
  SimulatedCluster cluster = make_cluster(make_mixed_speeds(4), 12, 0.01);
  cluster.setup_seconds = 1;
  EXPECT_GT(simulate(cluster, {.trials = 20'000}).efficiency, 0.95);
}

TEST(Scheduler, IsEfficientWhenCostIsUnderestimated) {
  SimulatedCluster cluster = make_cluster(make_mixed_speeds(8), 20, 1e-5);
  cluster.trial_seconds[7] = cluster.trial_seconds[12] = 10;
  EXPECT_GT(simulate(cluster, {.trials = 300}).efficiency, 0.93);
}

}  // namespace
}  // namespace haarvest
