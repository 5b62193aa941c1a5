#include "runner/mpi/messages.hpp"

#include <gtest/gtest.h>

#include "haarvest/experiment/experiment.hpp"

namespace haarvest {
namespace {

TEST(Messages, RoundTripJobWithArrays) {
  JobBroadcast sent;
  sent.wisdom = "(plans)";
  sent.job.axes = {{"matrix", {"wbes", "dft"}}, {"snr_db", {0.1, infinity}}, {"seed", {std::int64_t{-3}}}};
  sent.job.fixed.values = {{"inputs", std::int64_t{8}}, {"prior", "mine"}, {"beta", 1.1}};
  const Array array{.shape = {1, 2}, .values = {1, 2, 3, 4}, .field = Field::complex};
  sent.job.fixed.arrays["mine"] = std::make_shared<Array>(array);

  const auto received = decode<JobBroadcast>(encode(sent));

  EXPECT_EQ(received.wisdom, sent.wisdom);
  EXPECT_EQ(received.job.axes, sent.job.axes);
  EXPECT_EQ(received.job.fixed.values, sent.job.fixed.values);
  EXPECT_EQ(received.job.fixed.get_array("prior")->get_fingerprint(), array.get_fingerprint());
}

TEST(Messages, RoundTripTaskAndReport) {
  Task task;
  task.id = 7;
  task.blocks = {{.point = 3, .first = 1'000'000'000'000, .count = 5, .max_frame_errors = 2}};
  StatisticsAccumulator accumulator(ScoringOptions{.bits_per_trial = 10});
  accumulator.add(4, {.mse = {0.5, 1e-30}, .bit_errors = {3, 1}});
  Report report;
  report.blocks = {{accumulator.get_statistics(), 0.25}, {}};
  report.failure = "trial 5: injected failure";

  const auto task_received = decode<Task>(encode(task));
  const auto report_received = decode<Report>(encode(report));

  EXPECT_EQ(task_received.id, 7);
  EXPECT_EQ(task_received.blocks.at(0).first, 1'000'000'000'000);
  EXPECT_EQ(task_received.blocks.at(0).max_frame_errors, 2);
  EXPECT_EQ(report_received.blocks.at(0).statistics, accumulator.get_statistics());
  EXPECT_EQ(report_received.blocks.at(0).setup_seconds, 0.25);
  EXPECT_EQ(report_received.blocks.at(1).statistics, TrialStatistics{});
  EXPECT_EQ(report_received.failure, report.failure);
}

}  // namespace
}  // namespace haarvest
