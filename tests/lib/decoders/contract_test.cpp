// Invariants of every registered component, in every valid combination.
#include <gtest/gtest.h>

#include <set>

#include "haarvest/experiment/stream_key.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

std::vector<std::string> list_component_overrides(const std::string& key) {
  std::vector<std::string> overrides;
  for (const Description* entry : get_components(key)) overrides.push_back(key + "=" + entry->name);
  return overrides;
}

std::vector<std::string> make_cartesian_product(const std::vector<std::vector<std::string>>& axes) {
  std::vector<std::string> jobs = {""};
  for (const std::vector<std::string>& axis : axes) {
    std::vector<std::string> extended_jobs;
    for (const std::string& job : jobs) {
      for (const std::string& overrides : axis) extended_jobs.push_back(job + overrides + " ");
    }
    jobs = extended_jobs;
  }
  return jobs;
}

/// Supplies a value for each required component key. Returns nullopt if the combination is invalid.
std::optional<Model> try_make_model(const std::string& job) {
  Parameters parameters = parse_parameters("sparsity=0.3 bits=2 condition=5 matrix_file=stack " + job);
  const Index outputs = parameters.get_integer("outputs"), inputs = parameters.get_integer("inputs");
  Array dataset{{3, outputs, inputs}, std::vector<double>(3 * outputs * inputs)};
  Random(digest("stack"), 0).normal(dataset.values);
  parameters.arrays["stack"] = std::make_shared<Array>(dataset);
  try {
    return make_model(parameters);
  } catch (const InvalidInput&) {
    return {};
  }
}

const std::vector<std::string> fields = {"field=real", "field=complex"};

/// Whether the estimate of `decoder` is not shrunk towards the prior mean.
bool is_hard_decision_decoder(const std::string& decoder) {
  return std::set<std::string>{"decoder=zf", "decoder=mmse_sic", "decoder=k_best", "decoder=ml"}.contains(
      decoder);
}

class EveryDecoder : public ::testing::TestWithParam<std::string> {};

TEST_P(EveryDecoder, IsFiniteAndDeterministicAtAnySizeAndSnr) {
  const std::vector<std::vector<std::string>> axes = {
      list_component_overrides("matrix"),
      list_component_overrides("prior"),
      list_component_overrides("channel"),
      fields,
      {"inputs=2 outputs=1", "inputs=2 outputs=3", "inputs=2 outputs=2", "inputs=8 outputs=8",
       "inputs=40 outputs=27"},
      {"snr_db=-100", "snr_db=12", "snr_db=300", "snr_db=inf"},
      {"power_spread_db=0", "power_spread_db=0", "power_spread_db=30"},
      {"learn=none", "learn=none", "learn=both", "learn=prior"}};
  Random random(digest("every decoder"), 0);
  int tested_count = 0;
  for (int attempt = 0; attempt < 20000 && tested_count < 200; ++attempt) {
    std::string job;
    for (const auto& axis : axes) job += axis[random.below(static_cast<std::uint32_t>(axis.size()))] + " ";
    const std::optional<Model> model = try_make_model(job + GetParam() + " iterations=20");
    const bool is_exhaustive = GetParam() == "decoder=exact" || GetParam() == "decoder=ml";
    if (!model || (is_exhaustive && model->inputs > 2)) continue;
    ++tested_count;
    const auto experiment = make_experiment(*model);

    const TrialResult first = experiment->run(1);
    experiment->run(0);
    const TrialResult& repeated = experiment->run(1);

    ASSERT_EQ(first.mse, repeated.mse) << job;  // also fails on NaN
    ASSERT_EQ(first.bit_errors, repeated.bit_errors) << job;
    ASSERT_TRUE(std::isfinite(first.mse.back())) << job;
    ASSERT_LE(first.bit_errors.back(), model->inputs * model->prior->bits()) << job;
  }
  EXPECT_EQ(tested_count, 200);
}

TEST_P(EveryDecoder, HasExpectedErrorsAtExtremeSnr) {
  const std::string job = "matrix=wbes prior=qpsk inputs=4 outputs=16 " + GetParam();
  if (!try_make_model(job + " snr_db=0")) return;  // the decoder supports only sparse priors

  const Simulation noise_only = simulate(job + " snr_db=-100", 2000);

  EXPECT_NEAR(noise_only.ber.get_mean(), 0.5, 4 * noise_only.ber.get_stderr());
  if (!is_hard_decision_decoder(GetParam())) {
    EXPECT_NEAR(noise_only.mse.get_mean(), 1, 1e-4);
  }
  EXPECT_EQ(noise_only.diverged, 0);
  for (const char* snr : {" snr_db=300", " snr_db=inf"}) {
    const Simulation noiseless = simulate(job + " inputs=6 outputs=600" + snr, 50);
    EXPECT_EQ(noiseless.ber.get_mean(), 0) << snr;
    EXPECT_LT(noiseless.mse.get_mean(), 1e-25) << snr;
  }
}

TEST_P(EveryDecoder, HasNoLowerErrorThanExactPosterior) {
  for (const std::string& job : make_cartesian_product({{"matrix=gaussian", "matrix=wbes"},
                                                        {"prior=bpsk inputs=8", "prior=qam16 inputs=2"},
                                                        list_component_overrides("channel")})) {
    const std::string base_job = job + "outputs=6 snr_db=10 iterations=30 ";
    const std::optional<Model> exact = try_make_model(base_job + "decoder=exact"),
                               other = try_make_model(base_job + GetParam());
    if (!exact || !other) continue;
    std::vector<TrialResult> exact_results;
    for_each_result(*exact, 500, [&](const TrialResult& result) { exact_results.push_back(result); });
    SampleMean mse, excess_bit_errors;
    for_each_result(*other, 500, [&](const TrialResult& result) {
      const TrialResult& exact_result = exact_results.at(static_cast<std::size_t>(mse.count));
      excess_bit_errors.add(static_cast<double>(result.bit_errors.back() - exact_result.bit_errors.back()));
      mse.add(result.mse.back() - exact_result.mse.back());
    });
    EXPECT_GE(mse.get_mean(), -3 * mse.get_stderr()) << job;
    EXPECT_GE(excess_bit_errors.get_mean(), -3 * excess_bit_errors.get_stderr()) << job;
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, EveryDecoder, ::testing::ValuesIn(list_component_overrides("decoder")));

TEST(Arithmetic, AutoMatchesDoublePrecision) {
  for (const std::string& job : make_cartesian_product(
           {{"matrix=dft ratio=0.8", "matrix=gaussian ratio=1.5", "matrix=haar condition=500 ratio=1.0"},
            {"prior=qam16", "prior=bernoulli_gaussian sparsity=0.2 field=complex",
             "prior=gaussian field=complex"},
            {"channel=awgn", "channel=quantizer bits=10"},
            {"snr_db=-100", "snr_db=-55", "snr_db=10", "snr_db=60", "snr_db=70", "snr_db=inf"}})) {
    const Simulation automatic = simulate(job + "inputs=96 iterations=30", 20);
    const Simulation double_precision = simulate(job + "inputs=96 iterations=30 arithmetic=double", 20);

    // A lazy matrix is sampled along the iterates, so rounding can change a trial's H.
    EXPECT_NEAR(automatic.mse.get_mean(), double_precision.mse.get_mean(),
                1e-4 * double_precision.mse.get_mean() + double_precision.mse.get_stderr())
        << job;
    EXPECT_NEAR(automatic.ber.get_mean(), double_precision.ber.get_mean(), double_precision.ber.get_stderr())
        << job;
  }
}

TEST(StreamKey, DependsOnlyOnModelAndSeed) {
  const std::string job = "matrix=haar prior=bpsk inputs=100 snr_db=10 ";
  const Digest key = compute_stream_key(parse_model(job + "outputs=50"));

  for (const char* same :
       {"beta=2", "ratio=0.501 decoder=tap damping=0.5", "outputs=50 condition=1.0 snr_db=10.0 bits=3",
        "outputs=50 iterations=5 trials=3 sampling=dense arithmetic=double seed=1"}) {
    EXPECT_EQ(compute_stream_key(parse_model(job + same)), key) << same;
  }
  std::set<Digest> keys = {key};
  for (const char* other : {"seed=2", "outputs=51", "inputs=101", "snr_db=10.001", "condition=2",
                            "matrix=gaussian", "prior=pam4", "channel=sign"}) {
    EXPECT_TRUE(keys.insert(compute_stream_key(parse_model(job + "outputs=50 " + other))).second) << other;
  }
}

}  // namespace
}  // namespace haarvest::testing
