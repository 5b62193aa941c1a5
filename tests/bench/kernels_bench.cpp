// Benchmarks of the kernels of a trial, in single precision.
#include <benchmark/benchmark.h>

#include "haarvest/fft/fft.hpp"
#include "haarvest/matrices/operator.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

Vector<float> draw_normals(Index size) {
  Vector<float> values(size);
  Random(digest("bench"), size).normal(as_real_span(values));
  return values;
}

/// One transform each way, with measured plans.
void bare_fftw(benchmark::State& state) {
  const Index size = state.range(0);
  for (const FftKind kind : {FftKind::forward, FftKind::backward}) Fft<float>::measure(kind, size);
  const Fft<float> forward(FftKind::forward, size), backward(FftKind::backward, size);
  Vector<float> x = draw_normals(2 * size), spectrum = x, back = x;
  for ([[maybe_unused]] auto pass : state) {
    forward(x.data(), spectrum.data());
    backward(spectrum.data(), back.data());
  }
}
BENCHMARK(bare_fftw)->Arg(8192)->Arg(32768);

constexpr Index length = 4096;  // real numbers

void normal_draws(benchmark::State& state) {
  Vector<float> values(length);
  Random random(digest("bench"), 0);
  for ([[maybe_unused]] auto pass : state) random.normal(as_real_span(values));
  state.SetItemsProcessed(state.iterations() * length);
}
BENCHMARK(normal_draws);

Model make_benchmark_model(const std::string& keys) {
  return parse_model("matrix=wbes prior=bpsk inputs=4096 beta=1.1 snr_db=10 " + keys);
}

void denoise(benchmark::State& state, const char* keys) {
  const Model model = make_benchmark_model(keys);
  const Vector<float> pseudo_observation = draw_normals(length);
  Vector<float> estimate(length);
  for ([[maybe_unused]] auto pass : state)
    model.prior->denoise(as_real_span(pseudo_observation), 0.05, as_real_span(estimate));
  state.SetItemsProcessed(state.iterations() * length);
}
BENCHMARK_CAPTURE(denoise, bpsk, "prior=bpsk");
BENCHMARK_CAPTURE(denoise, qam64, "prior=qam64");
BENCHMARK_CAPTURE(denoise, sparse, "prior=bernoulli_gaussian sparsity=0.4 field=complex");

void score(benchmark::State& state, const char* keys) {
  const Model model = make_benchmark_model(keys);
  const Vector<float> z = draw_normals(length);
  Vector<float> y(length), scores(length);
  Random random(digest("bench"), 0);
  model.channel->transmit(random, as_real_span(z), as_real_span(y));
  for ([[maybe_unused]] auto pass : state)
    model.channel->score(as_real_span(y), as_real_span(z), 0.1, as_real_span(scores));
  state.SetItemsProcessed(state.iterations() * length);
}
BENCHMARK_CAPTURE(score, sign, "channel=sign");
BENCHMARK_CAPTURE(score, quantizer, "channel=quantizer bits=3");

/// A product with a lazy matrix that already holds state.range(0) directions.
void lazy_product(benchmark::State& state) {
  const Model model = make_benchmark_model("");
  const Usage usage{Field::real, Precision::float32, false, false, state.range(0)};
  const auto h = std::get<std::shared_ptr<Operator<float>>>(model.ensemble->make_operator(usage));
  Vector<float> x(model.inputs), z(model.outputs);
  Random random(digest("bench"), 0);
  h->draw(random);
  for (Index direction = 0; direction < usage.product_count; ++direction) {
    random.normal(as_real_span(x));
    h->apply(x, z);
  }
  for ([[maybe_unused]] auto pass : state) h->apply(x, z);
}
BENCHMARK(lazy_product)->Arg(8)->Arg(64);

}  // namespace
}  // namespace haarvest::testing
