#include <benchmark/benchmark.h>

#include "haarvest/experiment/parameter_sweep.hpp"
#include "haarvest/theory/prediction.hpp"
#include "tests/lib/theory/models.hpp"

namespace haarvest {
namespace {

/// The whole of `predict`, including traces and the construction of the model.
void theory_ber_curve_of_50_points(benchmark::State& state) {
  const Parameters parameters = make_theory_parameters({{"beta", 1.1}});
  for ([[maybe_unused]] auto pass : state) {
    for (int i = 0; i < 50; ++i) {
      benchmark::DoNotOptimize(predict(make_model(parameters.with("ebn0_db", 10.0 * i / 49))));
    }
  }
}
BENCHMARK(theory_ber_curve_of_50_points)->Unit(benchmark::kMillisecond);

/// All the thresholds of one model.
void theory_thresholds(benchmark::State& state, const Keys& keys) {
  const Parameters parameters = make_theory_parameters(keys).with("ratio", 1.0);
  for ([[maybe_unused]] auto pass : state)
    benchmark::DoNotOptimize(find_transitions(parameters, "ratio", 0.05, 2));
}
BENCHMARK_CAPTURE(theory_thresholds, bpsk_15_db, Keys{{"snr_db", 15.0}})->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(theory_thresholds, perceptron, (Keys{{"channel", "sign"}, {"snr_db", infinity}}))
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(theory_thresholds, noiseless_sparse,
                  (Keys{{"prior", "bernoulli_gaussian"}, {"sparsity", 0.1}, {"snr_db", infinity}}))
    ->Unit(benchmark::kMillisecond);

void theory_point(benchmark::State& state, const Keys& keys) {
  const Parameters parameters = make_theory_parameters(keys);
  for ([[maybe_unused]] auto pass : state) benchmark::DoNotOptimize(predict(make_model(parameters)));
}
BENCHMARK_CAPTURE(theory_point, qam64_quantized,
                  (Keys{{"prior", "qam64"},
                        {"channel", "quantizer"},
                        {"bits", std::int64_t{6}},
                        {"ratio", 0.9},
                        {"snr_db", 40.0}}))
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(
    theory_point, sparse_300_db,
    (Keys{{"prior", "bernoulli_gaussian"}, {"sparsity", 0.1}, {"ratio", 0.21}, {"snr_db", 300.0}}))
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace haarvest
