#include "runner/scheduler/theory_tasks.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "haarvest/experiment/model.hpp"

namespace haarvest {
namespace {

using testing::IsEmpty;
using testing::IsNan;
using testing::SizeIs;

struct Theory {
  std::vector<std::optional<Prediction>> points;
  Curves curves = {};
};

Job make_small_job() {
  Job job;
  job.axes = {{"decoder", {"turbo", "lmmse"}},
              {"ratio", {0.7, 0.25, 0.5}},
              {"seed", {std::int64_t{4}, std::int64_t{9}}},
              {"snr_db", {5.0, 15.0}}};
  job.fixed.values = {
      {"matrix", "gaussian"}, {"prior", "bpsk"}, {"inputs", std::int64_t{1000}}, {"thresholds", "ratio"}};
  return job;
}

/// Takes all available tasks, then commits them in reverse order. Returns the number of grid points computed.
std::size_t complete_theory(const Job& job, Theory& theory) {
  TheoryPlan plan(job, theory.points, theory.curves);
  std::size_t computed = 0;
  while (!plan.is_complete()) {
    std::vector<TheoryTask> tasks;
    while (auto task = plan.issue_task()) tasks.push_back(*task);
    if (tasks.empty()) throw std::logic_error("the plan is incomplete but has no task");
    std::ranges::reverse(tasks);
    for (const TheoryTask& task : tasks) {
      plan.commit(task, compute_theory(job, task));
      if (task.stage == TheoryTask::Stage::points) computed += task.points.size();
    }
  }
  EXPECT_FALSE(plan.issue_task());
  return computed;
}

Theory compute_all_theory(const Job& job) {
  Theory theory{std::vector<std::optional<Prediction>>(job.size())};
  complete_theory(job, theory);
  return theory;
}

TEST(TheoryPlan, StoresPointsAndCurvesAtCorrectIndices) {
  const Job job = make_small_job();

  const auto [points, curves] = compute_all_theory(job);

  ASSERT_THAT(curves.predictions, SizeIs(8 * curves.values.size()));
  for (std::size_t point = 0; point < job.size(); ++point) {
    const Prediction expected = predict(make_model(job.get_point(point)));
    const std::vector<std::size_t> indices = job.get_axis_indices(point);
    const std::size_t row = 4 * indices[0] + 2 * indices[2] + indices[3];
    const auto column =
        std::ranges::find(curves.values, job.get_point(point).real("ratio")) - curves.values.begin();
    const Prediction& on_curve = curves.predictions.at(row * curves.values.size() + column);
    EXPECT_EQ(points[point].value_or(Prediction{}).decoder.mse_trace, expected.decoder.mse_trace);
    EXPECT_NEAR(on_curve.decoder.mse, expected.decoder.mse, 1e-12) << job.format_label(point);
    EXPECT_THAT(on_curve.decoder.mse_trace, IsEmpty());
    EXPECT_THAT(curves.thresholds.at(row).optimal,
                testing::NanSensitiveDoubleNear(indices[3] == 1 ? 0.4284 : quiet_nan, 5e-5));
  }
}

TEST(TheoryPlan, CurvesResolveJumpsAlsoWithoutThresholds) {
  Job job = make_small_job();
  job.fixed.values.erase("thresholds");

  const Curves curves = compute_all_theory(job).curves;

  EXPECT_THAT(curves.thresholds, IsEmpty());
  const auto curve = std::span(curves.predictions).subspan(curves.values.size(), curves.values.size());
  int jumps = 0;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    if (curve[i - 1].decoder.mse > 9 * curve[i].decoder.mse ||
        curve[i - 1].replica_mse > 9 * curve[i].replica_mse) {
      EXPECT_LE(curves.values[i] - curves.values[i - 1], 1e-6);
      ++jumps;
    }
  }
  EXPECT_EQ(jumps, 2);
}

TEST(TheoryPlan, ReusesPredictionsAcrossSeeds) {
  const Job job = make_small_job();
  Theory theory{std::vector<std::optional<Prediction>>(job.size())};
  EXPECT_EQ(complete_theory(job, theory), job.size() / 2);
  EXPECT_TRUE(TheoryPlan(job, theory.points, theory.curves).is_complete());

  // Points 0 and 2 differ only in the seed, and so do 1 and 3.
  for (const std::size_t point : {0, 1, 3}) theory.points[point].reset();

  EXPECT_EQ(complete_theory(job, theory), 1);
  EXPECT_THAT(theory.points, testing::Each(testing::Ne(std::nullopt)));
}

TEST(TheoryPlan, LeavesCurvesEmptyWithoutAnAxisToRefine) {
  Job job = make_small_job();
  job.axes = {};
  job.fixed = job.fixed.with("beta", 1.0).with("snr_db", 3.0);
  job.fixed.values.erase("thresholds");

  const Theory theory = compute_all_theory(job);

  EXPECT_TRUE(theory.points.at(0));
  EXPECT_EQ(theory.curves.key, "");
}

TEST(TheoryTask, ReturnsNaNForInvalidModel) {
  const TheoryResult result = compute_theory(make_small_job(), {TheoryTask::Stage::curves, {0}, {-1.0}});

  EXPECT_THAT(result.predictions.at(0).replica_mse, IsNan());
}

}  // namespace
}  // namespace haarvest
