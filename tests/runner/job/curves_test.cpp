#include "runner/job/curves.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

namespace haarvest {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::SizeIs;

Axis make_counting_axis(const std::string& key, int count) {
  Axis axis{key, {}};
  for (int i = 1; i <= count; ++i) axis.values.emplace_back(static_cast<double>(i));
  return axis;
}

Job make_job(const std::vector<Axis>& axes) {
  Job job;
  job.axes = axes;
  return job;
}

std::string get_refined_key(const Job& job) {
  const Axis* axis = find_refined_axis(job);
  return axis == nullptr ? "" : axis->key;
}

std::vector<double> make_grid(const Job& job, const std::vector<Jump>& jumps = {}) {
  return make_fine_grid(job, job.axes.front(), jumps);
}

const Axis bits = {"bits", {std::int64_t{1}, std::int64_t{2}, std::int64_t{5}}};

TEST(RefinedAxis, IsLongestRealAxisWithSnrAsTieBreak) {
  EXPECT_EQ(get_refined_key(make_job({make_counting_axis("snr_db", 3), make_counting_axis("condition", 4)})),
            "condition");
  EXPECT_EQ(get_refined_key(make_job({make_counting_axis("beta", 3), make_counting_axis("snr_db", 3),
                                      make_counting_axis("step", 3)})),
            "snr_db");
  EXPECT_EQ(get_refined_key(make_job({make_counting_axis("step", 2), make_counting_axis("beta", 2), bits})),
            "beta");
  EXPECT_EQ(get_refined_key(make_job({{"outputs", bits.values}})), "outputs");
  EXPECT_EQ(get_refined_key(make_job({bits, {"snr_db", {5.0, infinity}}, {"matrix", {"wbes", "dft"}}})), "");
}

TEST(RefinedAxis, IsThresholdsAxisIfSet) {
  Job job = make_job({make_counting_axis("snr_db", 9), bits});
  job.fixed.values["thresholds"] = "bits";

  EXPECT_EQ(get_refined_key(job), "bits");
}

TEST(FineGrid, IsSortedAndContainsAxisValuesAndJumpBounds) {
  const std::vector<double> grid =
      make_grid(make_job({{"snr_db", {infinity, 0.9, 0.8, 0.7}}}), {{0.7503, 0.7504}});

  EXPECT_THAT(grid, IsSupersetOf({0.7, 0.7503, 0.7504, 0.8, 0.9, infinity}));
  EXPECT_THAT(grid, SizeIs(201 + 3));
  EXPECT_EQ(std::ranges::adjacent_find(grid, std::greater_equal()), grid.end());
}

TEST(FineGrid, IsLogarithmicForLogarithmicAxis) {
  EXPECT_NEAR(make_grid(make_job({{"condition", {1.0, 10.0, 100.0}}})).at(50), std::sqrt(10), 1e-12);
  EXPECT_NEAR(make_grid(make_job({{"condition", {1.0, 51.0, 101.0}}})).at(50), 26, 1e-12);
}

TEST(FineGrid, IsIntegerValuedForIntegerKey) {
  EXPECT_THAT(make_grid(make_job({bits})), ElementsAre(1, 2, 3, 4, 5));
}

TEST(FineGrid, IsBoundedForLargeGrids) {
  std::vector<Jump> jumps(1000);
  for (int i = 0; i < 1000; ++i) jumps[i] = {1.0001 + i * 0.001, 1.0002 + i * 0.001};

  EXPECT_THAT(
      make_grid(make_job({make_counting_axis("snr_db", 100), make_counting_axis("beta", 1000)}), jumps),
      SizeIs(100));
  EXPECT_LE(make_grid(make_job({make_counting_axis("snr_db", 10), make_counting_axis("seed", 10'000)}), jumps)
                .size(),
            20);
  EXPECT_LE(
      make_grid(make_job({make_counting_axis("snr_db", 10), make_counting_axis("beta", 100)}), jumps).size(),
      100);
}

}  // namespace
}  // namespace haarvest
