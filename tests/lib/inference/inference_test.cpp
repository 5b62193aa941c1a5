#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "haarvest/inference/soft_outputs.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

/// Trials in non-normalised units: H is multiplied by 1000, and x by `x_scale`.
struct ScaledTrials {
  ScaledTrials(const std::string& keys, Index count, double x_scale = 1)
      : model(parse_model("matrix=gaussian sampling=dense " + keys)), batch(draw_batch(model, 0, count)) {
    for (double& value : batch.matrices.values) value *= 1e3;
    for (double& value : batch.x.values) value *= x_scale;
    for (double& value : batch.y.values) value *= 1e3 * x_scale;
    batch.noise_variance *= 1e6 * x_scale * x_scale;
  }

  Measurements get_measurements(bool has_noise_variance = true) const {
    return {model.field,
            batch.x.shape[0],
            model.outputs,
            model.inputs,
            batch.matrices.values,
            batch.y.values,
            has_noise_variance ? std::optional(batch.noise_variance) : std::nullopt};
  }

  InferenceResult decode(const std::string& keys, bool has_noise_variance = true) const {
    return infer(get_measurements(has_noise_variance), parse_parameters(keys));
  }

  SoftOutputs decode_soft(const std::string& keys) const {
    return compute_soft_outputs(get_measurements(), decode(keys));
  }

  double compute_mse(const InferenceResult& result) const {
    double sum = 0;
    for (std::size_t k = 0; k < result.estimate.size(); ++k)
      sum += std::pow(result.estimate[k] - batch.x.values[k], 2);
    return sum * get_dimensions(model.field) / static_cast<double>(result.estimate.size());
  }

  Model model;
  TrialBatch batch;
};

double compute_mean(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

TEST(Inference, MatchesSimulationOnSameTrials) {
  for (const std::string decoder :
       {"decoder=zf", "decoder=lmmse", "decoder=ml", "decoder=ep damping=0.9 iterations=10",
        "decoder=turbo damping=0.5 iterations=5"}) {
    const ScaledTrials data("prior=qam16 size=7x5 snr_db=14 " + decoder, 53);

    const double result = data.compute_mse(data.decode("prior=qam16 " + decoder));

    const double expected = simulate(data.model, 53).mse.get_mean();
    EXPECT_NEAR(result, expected, 1e-3 * expected) << decoder;
  }
}

/// The bit errors per problem, minus the number that `llrs` predict.
SampleMean compute_excess_errors(const ScaledTrials& data, const std::vector<double>& llrs) {
  const std::vector<Symbol> alphabet = data.model.prior->alphabet();
  const Matrix<Complex> x = to_dense(data.batch.x).transpose();
  const Index bits = data.model.prior->bits();
  SampleMean excess;
  double sum = 0;
  for (Index k = 0; k < std::ssize(llrs); ++k) {
    const Symbol sent =
        std::ranges::min(alphabet, {}, [&](const Symbol& s) { return std::norm(s.value - x(k / bits)); });
    const double signed_llr = (sent.label >> (bits - 1 - k % bits) & 1) != 0 ? -llrs[k] : llrs[k];
    sum += (signed_llr < 0 ? 1 : 0) - 1 / (1 + std::exp(std::abs(signed_llr)));
    if ((k + 1) % (bits * data.model.inputs) == 0) excess.add(std::exchange(sum, 0));
  }
  return excess;
}

TEST(Inference, ReturnsCalibratedSoftOutputs) {
  const ScaledTrials data("prior=qam16 size=12x4 snr_db=4", 1000);
  for (const std::string decoder : {"zf", "lmmse", "ml"}) {
    const InferenceResult result = data.decode("prior=qam16 decoder=" + decoder);

    const SoftOutputs soft = compute_soft_outputs(data.get_measurements(), result);

    const SampleMean excess = compute_excess_errors(data, soft.llr);
    EXPECT_NEAR(excess.get_mean(), 0, 4 * excess.get_stderr()) << decoder;
    EXPECT_NEAR(compute_mean(soft.variance), data.compute_mse(result), 0.05 * data.compute_mse(result))
        << decoder;
  }
}

// Any damping makes turbo keep its extrinsic message, which it may otherwise overwrite from 4096 inputs on.
TEST(Inference, VarianceOfALongSignalIsContinuousInDamping) {
  const std::string prior = "prior=bernoulli_gaussian sparsity=0.002 ";
  const ScaledTrials data(prior + "size=100x4096 snr_db=10", 1);

  const double undamped = compute_mean(data.decode_soft(prior + "decoder=turbo damping=0").variance);
  const double damped = compute_mean(data.decode_soft(prior + "decoder=turbo damping=1e-9").variance);

  EXPECT_NEAR(undamped, damped, 1e-3 * damped);
}

TEST(Inference, IsCalibratedOnSquareChannels) {
  for (const std::string prior : {"prior=qam16", "prior=psk8"}) {
    const ScaledTrials data(prior + " size=8x8 snr_db=15", 300);

    const SampleMean excess = compute_excess_errors(data, data.decode_soft(prior).llr);

    EXPECT_NEAR(excess.get_mean(), 0, 4 * excess.get_stderr()) << prior;
  }
}

TEST(Inference, SampledPosteriorMatchesExact) {
  for (const auto& [model_keys, system_keys] :
       {std::pair<std::string, std::string>{"prior=qam16", " size=3x3 snr_db=12"},
        {"prior=psk8", " size=3x4 snr_db=15"},
        {"prior=bpsk", " field=complex size=6x11 snr_db=5"},
        {"prior=qpsk channel=sign", " size=12x5 snr_db=10"},
        {"prior=pam4 channel=quantizer bits=2", " size=8x5 snr_db=20"}}) {
    const ScaledTrials data(model_keys + system_keys, 20);

    const std::vector<double> sampled = data.decode_soft(model_keys).llr,
                              exact = data.decode_soft(model_keys + " decoder=exact").llr;

    const auto to_probability = [](double llr) { return 1 / (1 + std::exp(llr)); };
    for (std::size_t k = 0; k < exact.size(); ++k) {
      EXPECT_NEAR(to_probability(sampled[k]), to_probability(exact[k]), 0.03) << model_keys;
      EXPECT_NEAR(std::clamp(sampled[k], -4.0, 4.0), std::clamp(exact[k], -4.0, 4.0), 0.5) << model_keys;
    }
  }
}

TEST(Inference, ReturnsFiniteLlrsForDegenerateMeasurements) {
  ScaledTrials data("prior=qam16 size=3x4 snr_db=20", 3);
  std::fill_n(data.batch.matrices.values.begin(), 24, 0);  // the first H
  std::fill_n(data.batch.y.values.begin() + 6, 6, 0);      // the second y
  data.batch.y.values.back() = 1e30;
  for (const double noise : {0.0, 1.0, 1e100}) {
    data.batch.noise_variance = noise;

    const std::vector<double> llrs = data.decode_soft("prior=qam16").llr;

    EXPECT_TRUE(std::ranges::all_of(llrs, [](double llr) { return std::isfinite(llr); })) << noise;
    EXPECT_NEAR(llrs[0], 0, 0.2) << noise;
  }
}

TEST(Inference, ThrowsOnStopRequest) {
  const ScaledTrials data("prior=qpsk size=4x4 snr_db=10", 2);
  std::stop_source stop;
  stop.request_stop();

  EXPECT_THROW(infer(data.get_measurements(), parse_parameters("decoder=ep"), stop.get_token()),
               StopRequested);
  EXPECT_THROW(infer(data.get_measurements(), parse_parameters("decoder=turbo"), stop.get_token()),
               StopRequested);
  EXPECT_THROW(compute_soft_outputs(data.get_measurements(), data.decode("prior=qpsk"), stop.get_token()),
               StopRequested);
}

TEST(Inference, ThrowsOnYOutsideChannelRange) {
  ScaledTrials data("prior=qpsk size=40x4 snr_db=10 channel=sign", 20);
  EXPECT_LT(data.compute_mse(data.decode("prior=qpsk channel=sign")), 0.01);

  for (double& sign : data.batch.y.values) sign = sign > 0 ? 1 : 0;

  EXPECT_THROW(data.decode("prior=qpsk channel=sign"), InvalidInput);
  EXPECT_THROW(
      ScaledTrials("prior=qpsk size=40x4 snr_db=10", 2).decode("prior=qpsk channel=quantizer bits=3"),
      InvalidInput);
  EXPECT_NO_THROW(ScaledTrials("prior=qpsk size=40x4 snr_db=10 channel=quantizer bits=3", 50)
                      .decode("prior=qpsk channel=quantizer bits=3"));
}

TEST(Inference, ExactMatchesBruteForcePosterior) {
  const ScaledTrials data("prior=bpsk size=3x4 snr_db=6", 1);
  Array matrix = data.batch.matrices;
  matrix.shape = {3, 4};
  std::array<std::array<double, 2>, 4> likelihoods{};
  for (int bits = 0; bits < 16; ++bits) {
    Matrix<Complex> x(4, 1);
    for (int i = 0; i < 4; ++i) x(i) = 2 * (bits >> i & 1) - 1;
    const double distance = (to_dense(data.batch.y).transpose() - matmul(to_dense(matrix), x)).squaredNorm();
    for (int i = 0; i < 4; ++i)
      likelihoods[i][bits >> i & 1] += std::exp(-distance / (2 * data.batch.noise_variance));
  }

  const std::vector<double> llrs = data.decode_soft("prior=bpsk decoder=exact arithmetic=double").llr;

  for (int i = 0; i < 4; ++i) EXPECT_NEAR(llrs[i], std::log(likelihoods[i][0] / likelihoods[i][1]), 1e-9);
}

TEST(Inference, LearnsMissingParametersInUserUnits) {
  for (const auto& [size, count, decoder] :
       {std::tuple{"size=72x96", 8, "ep"}, {"size=300x500", 2, "turbo"}}) {
    const ScaledTrials data(std::string("prior=bernoulli_gaussian sparsity=0.1 snr_db=25 ") + size, count,
                            1e-8);
    const double matched = simulate(data.model, count).mse.get_mean() * 1e-16;

    const InferenceResult blind = data.decode("", false),
                          sparse = data.decode("prior=bernoulli_gaussian", false);

    EXPECT_EQ(blind.decoder, decoder);
    EXPECT_LT(data.compute_mse(blind), 2 * matched);
    EXPECT_LT(data.compute_mse(sparse), 1.5 * matched);
    EXPECT_NEAR(compute_mean(sparse.learned.at("sparsity")), 0.1, 0.04);
    EXPECT_NEAR(compute_mean(sparse.learned.at("noise_variance")) / data.batch.noise_variance, 1, 0.3);
    EXPECT_NEAR(compute_mean(compute_soft_outputs(data.get_measurements(false), sparse).variance) /
                    data.compute_mse(sparse),
                1, 0.6);
  }
}

TEST(Inference, ReturnsSoftOutputsForRealSymbolsOnComplexChannel) {
  const ScaledTrials data("prior=bpsk field=complex size=8x1 snr_db=-5", 20);

  EXPECT_THAT(
      data.decode_soft("prior=bpsk decoder=ep").llr,
      ::testing::Pointwise(::testing::DoubleNear(1e-3), data.decode_soft("prior=bpsk decoder=exact").llr));
}

TEST(Inference, ConvergesWithoutKeysAtHighSnr) {
  const InferenceResult result =
      ScaledTrials("prior=bernoulli_gaussian sparsity=0.1 size=60x100 snr_db=40", 32).decode("", false);

  EXPECT_GE(std::ranges::count(result.converged, 1), 30);
}

TEST(Inference, PassesExpectedSupportSizeToOmp) {
  const ScaledTrials data(
      "prior=bernoulli_gaussian sparsity=0.1 support=fixed size=20x25 snr_db=40 decoder=omp", 5);

  const double result = data.compute_mse(data.decode("prior=bernoulli_gaussian sparsity=0.1 decoder=omp"));

  EXPECT_NEAR(result, simulate(data.model, 5).mse.get_mean(), 1e-3 * result);
}

TEST(Inference, LearnsNoiseVarianceForNonLearningDecoder) {
  const ScaledTrials data("prior=qpsk size=16x4 snr_db=10", 200);

  const InferenceResult result = data.decode("prior=qpsk decoder=lmmse", false);

  EXPECT_NEAR(result.learned.at("noise_variance")[0] / data.batch.noise_variance, 1, 0.1);
}

TEST(Inference, ThrowsOnInvalidInput) {
  ScaledTrials data("prior=qpsk size=4x4 snr_db=10", 2);
  const auto expect_invalid_input = [&](const char* keys, const char* expected_message) {
    EXPECT_THAT([&] { data.decode(keys); },
                ::testing::ThrowsMessage<InvalidInput>(::testing::HasSubstr(expected_message)))
        << keys;
  };
  expect_invalid_input("snr_db=3", "`snr_db`");
  expect_invalid_input("prior=qpsk decoder=zf paths=3", "`paths`");
  expect_invalid_input("prior=qpks", "`prior`");
  data.batch.y.values.back() = quiet_nan;
  expect_invalid_input("", "`y`");
}

}  // namespace
}  // namespace haarvest::testing
