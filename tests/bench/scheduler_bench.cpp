// Times the real scheduler and message encoding while they drive simulated workers of mixed speeds.
#include <benchmark/benchmark.h>

#include "tests/runner/scheduler/simulated_cluster.hpp"

namespace haarvest {
namespace {

/// With the trace and histogram of a typical block, since their size decides what a report costs.
TrialStatistics make_typical_statistics(const Block& block, std::int64_t error_period) {
  static const Histogram histogram = [] {
    HistogramBuilder builder;
    for (int i = 0; i < 500; ++i) builder.add(std::exp(-0.004 * i));
    return builder.build();
  }();
  TrialStatistics statistics = make_periodic_error_statistics(block, error_period);
  statistics.trace.resize(20, statistics.get_final_totals());
  statistics.mse_histogram.bins.assign(
      histogram.bins.begin(),
      histogram.bins.begin() + std::min(statistics.trials, std::ssize(histogram.bins)));
  return statistics;
}

void scheduler(benchmark::State& state, std::size_t points, double trial_seconds, double run_seconds,
               bool stop_rule) {
  const auto workers = static_cast<std::size_t>(state.range(0));
  const auto trials =
      std::llround(run_seconds * static_cast<double>(workers) / static_cast<double>(points) / trial_seconds);
  const StopRule rule =
      stop_rule ? StopRule{.trials = 1'000'000'000'000, .errors = 100} : StopRule{.trials = trials};
  const SimulatedCluster cluster{
      .speeds = make_mixed_speeds(workers),
      .trial_seconds = std::vector<double>(points, trial_seconds),
      .run = [&](const Block& block) { return make_typical_statistics(block, 1 + trials / 100); },
      .setup_seconds = 1e-4,
      .measure_master = true};
  for ([[maybe_unused]] auto repeat : state) {
    std::vector<TrialStatistics> point_statistics(points);
    const SimulatedRun run = Simulation(cluster, rule, point_statistics).run();
    state.counters["busy"] = run.efficiency;
    state.counters["master_load"] = run.master_seconds / run.seconds;
    state.counters["us_per_task"] = 1e6 * run.master_seconds / static_cast<double>(run.tasks);
  }
}

// A generic lambda, because the type of `run` differs between versions of Google Benchmark.
constexpr auto set_cluster_sizes = [](auto* run) {
  run->ArgName("workers")->Arg(1000)->Arg(10'000)->Iterations(1)->Unit(benchmark::kSecond);
};

BENCHMARK_CAPTURE(scheduler, trials_of_5us, 20, 5e-6, 180, false)->Apply(set_cluster_sizes);
BENCHMARK_CAPTURE(scheduler, trials_of_1ms, 20, 1e-3, 180, false)->Apply(set_cluster_sizes);
BENCHMARK_CAPTURE(scheduler, trials_of_1min, 20, 60, 2 * 3600, false)->Apply(set_cluster_sizes);
BENCHMARK_CAPTURE(scheduler, stop_rule, 20, 1e-3, 180, true)->Apply(set_cluster_sizes);
BENCHMARK_CAPTURE(scheduler, large_grid, 100'000, 1e-3, 180, false)->Apply(set_cluster_sizes);

}  // namespace
}  // namespace haarvest
