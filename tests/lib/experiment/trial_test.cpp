// Drawing and scoring of trials, independent of the decoder.
#include <gmock/gmock.h>

#include "haarvest/decoders/batch_algorithm.hpp"
#include "haarvest/experiment/stream_key.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Returns y as the estimate, and NaN for trial 3.
struct Echo final : BatchAlgorithm {
  void decode(const Model& /*assumed_model*/, const Array& /*matrices*/, const Array& y,
              double /*noise_variance*/, std::int64_t first_trial,
              std::span<double> estimates) const override {
    std::ranges::copy(y.values, estimates.begin());
    if (first_trial <= 3 && 3 < first_trial + y.shape[0])
      estimates[(3 - first_trial) * std::ssize(estimates) / y.shape[0]] = quiet_nan;
  }
};
const Registration<Algorithm> echo({.name = "echo", .help = "y itself", .revision = "1"},
                                   [](const Model&) { return std::make_shared<Echo>(); });

TEST(SmallSystems, TrialsAreIndependentOfDecoder) {
  for (const std::string keys :
       {"matrix=gaussian size=5x5", "matrix=haar condition=3 size=6x6", "matrix=dft size=8x8",
        "matrix=gaussian size=32x32 power_spread_db=6 csi_error=0.02"}) {
    const std::string job = "prior=qpsk snr_db=30 arithmetic=double " + keys;
    const TrialBatch drawn = draw_batch(parse_model(job), 21, 1);
    for (const char* decoder :
         {"turbo", "amp", "zf", "lmmse", "ep", "ml", "echo", "turbo assumed_snr_db=3"}) {
      const Replay replay = make_experiment(parse_model(job + " decoder=" + decoder))->replay(21);

      EXPECT_EQ(replay.matrix.values, drawn.matrices.values) << keys << " " << decoder;
      EXPECT_EQ(replay.x.values, drawn.x.values) << keys << " " << decoder;
      EXPECT_EQ(replay.y.values, drawn.y.values) << keys << " " << decoder;
    }
  }
}

TEST(SmallSystems, TrialsAreIndependentOfPrecision) {
  const std::string job = "matrix=gaussian prior=psk8 size=7x3 snr_db=5 arithmetic=";
  const TrialBatch single = draw_batch(parse_model(job + "single"), 5, 40),
                   float64 = draw_batch(parse_model(job + "double"), 5, 40);

  EXPECT_EQ(single.matrices.values, float64.matrices.values);
  EXPECT_THAT(single.y.values, ::testing::Pointwise(::testing::DoubleNear(1e-5), float64.y.values));
}

auto get_fields(const TrialResult& o) {
  return std::tuple(o.mse, o.bit_errors, o.diverged, o.unconverged, o.symbol_errors, o.signal_power,
                    o.aligned_mse);
}

TEST(Blocks, ResultsAreIndependentOfBlockSize) {
  for (const std::string keys :
       {"decoder=ep prior=qam16 size=6x6 snr_db=16", "decoder=ep prior=qam16 size=4x6 snr_db=60",
        "decoder=ep prior=psk8 size=9x3 snr_db=10 channel=quantizer bits=2",
        "decoder=ep prior=bpsk size=35x34 snr_db=6",
        "decoder=ep prior=bernoulli_gaussian sparsity=0.2 size=6x9 snr_db=25 matrix=wbes",
        "decoder=ep prior=bernoulli_gaussian sparsity=0.2 size=8x9 snr_db=25 learn=both",
        "decoder=ml prior=qpsk size=4x5 snr_db=9", "decoder=mmse_sic prior=pam4 size=5x5 snr_db=9",
        "decoder=turbo prior=qpsk size=4x4 snr_db=9", "decoder=echo prior=bpsk size=3x3 snr_db=9"}) {
    const Model model = parse_model("matrix=gaussian iterations=60 " + keys);
    std::vector<TrialResult> expected;
    for_each_result(model, 300, [&](const TrialResult& outcome) { expected.push_back(outcome); });

    const auto experiment = make_experiment(model);
    Random sizes(digest(keys), 0);
    for (std::int64_t trial = 0; trial < 300;) {
      for (const TrialResult& outcome :
           experiment->run_block(trial, std::min<std::int64_t>(1 + sizes.below(24), 300 - trial))) {
        ASSERT_EQ(get_fields(outcome), get_fields(expected[trial])) << keys << ", trial " << trial;
        ++trial;
      }
    }
  }
}

TEST(Scores, MatchDefinitions) {
  for (const std::string keys : {"decoder=lmmse prior=qam16 size=5x6", "decoder=turbo prior=psk8 size=50x41",
                                 "decoder=ep prior=bernoulli_gaussian sparsity=0.5 size=5x9",
                                 "decoder=turbo prior=gaussian size=70x37 channel=sign"}) {
    const Replay replay =
        make_experiment(parse_model("matrix=gaussian snr_db=8 arithmetic=double " + keys))->replay(7);
    const Vector<Complex> x = to_dense(replay.x), estimate = to_dense(replay.estimate);
    const auto inputs = static_cast<double>(x.size());
    const Complex best_multiple = estimate.dot(x) / estimate.squaredNorm();

    EXPECT_NEAR(replay.outcome.mse.back(), (estimate - x).squaredNorm() / inputs, 1e-12) << keys;
    EXPECT_NEAR(replay.outcome.signal_power, x.squaredNorm() / inputs, 1e-12) << keys;
    EXPECT_NEAR(replay.outcome.aligned_mse, (best_multiple * estimate - x).squaredNorm() / inputs, 1e-12)
        << keys;
  }
}

TEST(Scores, CountNanEstimateAsDiverged) {
  const Simulation simulated = simulate("matrix=gaussian prior=bpsk size=3x3 snr_db=9 decoder=echo", 10);

  EXPECT_EQ(simulated.diverged, 1);
  EXPECT_TRUE(std::isfinite(simulated.mse.get_mean()));
}

TEST(CsiError, AddsNoiseInProportionToTheSignal) {
  for (const std::string size : {"size=16x4", "size=16x33 sampling=dense"}) {
    const Model model =
        parse_model("matrix=gaussian prior=gaussian field=complex snr_db=10 csi_error=0.2 " + size);
    constexpr Index trials = 1000;
    const TrialBatch batch = draw_batch(model, 0, trials);
    const auto* h = reinterpret_cast<const Complex*>(batch.matrices.values.data());
    const Matrix<Complex> x = to_dense(batch.x), y = to_dense(batch.y);
    SampleMean known_power, normalized_residual;
    for (Index trial = 0; trial < trials; ++trial) {
      for (Index row = 0; row < model.outputs; ++row, h += model.inputs) {
        const Eigen::Map<const Vector<Complex>> entries(h, model.inputs);
        const double expected = 0.1 + 0.2 * x.row(trial).squaredNorm() / static_cast<double>(model.inputs);
        known_power.add(entries.squaredNorm());
        normalized_residual.add(std::norm(y(trial, row) - entries.conjugate().dot(x.row(trial))) / expected);
      }
    }
    EXPECT_NEAR(known_power.get_mean(), 0.8, 4 * known_power.get_stderr()) << size;
    EXPECT_NEAR(normalized_residual.get_mean(), 1, 4 * normalized_residual.get_stderr()) << size;
    EXPECT_NEAR(batch.noise_variance, 0.3, 1e-12);
  }
}

TEST(FixedSupport, HasRoundedSizeAndUniformIndices) {
  const TrialBatch batch = draw_batch(
      parse_model("matrix=gaussian prior=bernoulli_gaussian sparsity=0.35 support=fixed size=4x10 snr_db=9"),
      0, 4000);
  const Matrix<Complex> x = to_dense(batch.x);
  const Matrix<double> support = (x.array() != Complex(0)).cast<double>();

  EXPECT_TRUE((support.rowwise().sum().array() == 4).all());
  EXPECT_LT((support.colwise().mean().array() - 0.4).abs().maxCoeff(), 4 * std::sqrt(0.4 * 0.6 / 4000));
  EXPECT_NEAR(x.squaredNorm() / (4 * 4000), 1 / 0.35, 4 * std::sqrt(2.0 / 16000) / 0.35);
}

TEST(SizeKey, ParsesOutputsTimesInputs) {
  const std::string job = "matrix=gaussian prior=bpsk snr_db=9 ";

  EXPECT_EQ(compute_stream_key(parse_model(job + "size=64x16")),
            compute_stream_key(parse_model(job + "inputs=16 outputs=64")));
  for (const char* bad : {"size=64x", "size=64x-1", "size=4x4x4", "size=4.5x4", "size=4x4 inputs=4"}) {
    EXPECT_THAT([&] { parse_model(job + bad); }, ThrowsMessage<InvalidInput>(HasSubstr("`size`"))) << bad;
  }
}

TEST(StreamKey, IgnoresKeysAtLegacyDefault) {
  const std::string job = "matrix=wbes prior=bernoulli_gaussian sparsity=0.1 size=50x100 snr_db=9 ";
  const Digest key = compute_stream_key(parse_model(job));

  EXPECT_EQ(compute_stream_key(
                parse_model(job + "support=random power_spread_db=0 csi_error=0.0 assumed_sparsity=0.5")),
            key);
  for (const char* other : {"support=fixed", "power_spread_db=1", "csi_error=0.1"}) {
    EXPECT_NE(compute_stream_key(parse_model(job + other)), key) << other;
  }
}

}  // namespace
}  // namespace haarvest::testing
