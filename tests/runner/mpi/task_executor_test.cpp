#include "runner/execution/task_executor.hpp"

#include <gmock/gmock.h>

#include "runner/job_file/read_job.hpp"
#include "runner/preflight/grid_cost.hpp"

namespace haarvest {
namespace {

using testing::HasSubstr;

/// A prior whose fourth draw throws.
class ThrowingPrior : public Prior {
 public:
  void draw(Random& /*random*/, std::span<float> x) const override { fill(x); }
  void draw(Random& /*random*/, std::span<double> x) const override { fill(x); }
  double denoise(std::span<const float> /*pseudo_observation*/, double /*noise_variance*/,
                 std::span<float> estimate) const override {
    return set_zero_estimate(estimate);
  }
  double denoise(std::span<const double> /*pseudo_observation*/, double /*noise_variance*/,
                 std::span<double> estimate) const override {
    return set_zero_estimate(estimate);
  }

 private:
  void fill(auto x) const {
    if (++draws_ == 4) throw std::runtime_error("injected failure");
    std::ranges::fill(x, 1);
  }
  static double set_zero_estimate(auto estimate) {
    std::ranges::fill(estimate, 0);
    return 1;
  }

  mutable int draws_ = 0;
};

class ThrowingAlgorithm : public Algorithm {
 public:
  ThrowingAlgorithm() : Algorithm({}) {}
  AnyScalar<Decoder> make_decoder(const Model& /*model*/, Precision /*precision*/) const override {
    throw InvalidInput("`inputs` must be prime");
  }
};

const Registration<Prior> throwing_prior({"throwing_prior", "for tests"},
                                         [](const Model&) { return std::make_shared<ThrowingPrior>(); });
const Registration<Algorithm> throwing_decoder({"throwing_decoder", "for tests"}, [](const Model&) {
  return std::make_shared<ThrowingAlgorithm>();
});

/// The system is large enough for its trials to be drawn one at a time.
Job make_job(const std::string& prior, const std::string& decoder = "turbo") {
  return read_job(JobSource{.overrides = {"matrix=wbes", "inputs=64", "beta=1", "snr_db=[0,3]",
                                          "prior=" + prior, "decoder=" + decoder}});
}

Task make_task(std::vector<Block> blocks) { return {.blocks = std::move(blocks), .theory = {}}; }

const std::atomic<bool> not_interrupted = false;

TEST(TaskExecutor, ReportsFailedTrialAndRetainsEarlierOnes) {
  const Report report =
      TaskExecutor(make_job("throwing_prior")).execute(make_task({{1, 20, 9}, {0, 0, 2}}), not_interrupted);
  EXPECT_EQ(report.failure, "point snr_db=3, trial 23: injected failure");
  EXPECT_FALSE(report.invalid_input);
  ASSERT_EQ(report.blocks.size(), 1);
  EXPECT_EQ(report.blocks[0].statistics.trials, 3);
}

TEST(TaskExecutor, EndsBlockAtFrameErrorLimit) {
  TaskExecutor executor(make_job("bpsk"));
  const TrialStatistics statistics =
      executor.execute(make_task({{0, 0, 1000, 5}}), not_interrupted).blocks.at(0).statistics;
  const TrialStatistics before =
      executor.execute(make_task({{0, 0, statistics.trials - 1}}), not_interrupted).blocks.at(0).statistics;
  EXPECT_EQ(statistics.frame_errors, 5);
  EXPECT_EQ(before.frame_errors, 4);
}

TEST(TaskExecutor, RunsOneTrialWithZeroTimeLimit) {
  Task task = make_task({{0, 0, 1000}, {1, 0, 1000}});
  task.max_seconds = 0;
  const Report report = TaskExecutor(make_job("bpsk")).execute(task, not_interrupted);
  ASSERT_EQ(report.blocks.size(), 1);
  EXPECT_EQ(report.blocks[0].statistics.trials, 1);
}

TEST(GridCostEstimate, ValidationThrowsOnInvalidExperiment) {
  const Results results = make_empty_results(make_job("bpsk", "throwing_decoder"));
  EXPECT_THAT([&] { validate_experiments(results.job, estimate_grid_cost(results).representatives); },
              testing::ThrowsMessage<InvalidInput>(HasSubstr("point snr_db=0: `inputs` must be prime")));
}

}  // namespace
}  // namespace haarvest
