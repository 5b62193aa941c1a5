#include "haarvest/experiment/parameter_sweep.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "haarvest/theory/prediction.hpp"
#include "tests/lib/theory/models.hpp"

namespace haarvest {
namespace {

using testing::IsEmpty;
using testing::IsNan;
using testing::SizeIs;

Transitions find_transitions_along(const std::string& key, double low, double high, Keys keys) {
  keys.emplace(key, high);
  return find_transitions(make_theory_parameters(keys), key, low, high);
}

Thresholds find_ratio_thresholds(const Keys& keys) {
  return find_transitions_along("ratio", 0.02, 2, keys).thresholds;
}

Keys make_noiseless_sparse_keys(double sparsity, const char* field) {
  return {{"prior", "bernoulli_gaussian"}, {"sparsity", sparsity}, {"field", field}, {"snr_db", infinity}};
}

TEST(Thresholds, OfTheBinaryPerceptron) {
  const Thresholds actual = find_ratio_thresholds({{"channel", "sign"}, {"snr_db", infinity}});

  EXPECT_NEAR(actual.algorithmic, 1.493, 5e-4);
  EXPECT_NEAR(actual.optimal, 1.245, 5e-4);
  EXPECT_THAT(actual.spinodal, IsNan());
}

TEST(Thresholds, OfBinaryInputs) {
  const Thresholds noiseless = find_ratio_thresholds({{"snr_db", infinity}});
  const Thresholds noisy = find_ratio_thresholds({{"snr_db", 15.0}});

  EXPECT_NEAR(noiseless.algorithmic, 0.4795, 5e-5);
  EXPECT_THAT(noiseless.optimal, IsNan());
  EXPECT_NEAR(noisy.spinodal, 0.3079, 5e-5);
  EXPECT_NEAR(noisy.optimal, 0.4284, 5e-5);
  EXPECT_NEAR(noisy.algorithmic, 0.5302, 5e-5);
}

TEST(Thresholds, OfSparseRecovery) {
  const Thresholds real = find_ratio_thresholds(make_noiseless_sparse_keys(0.1, "real"));
  const Thresholds complex = find_ratio_thresholds(make_noiseless_sparse_keys(0.4, "complex"));

  EXPECT_NEAR(real.algorithmic, 0.2076, 5e-5);
  EXPECT_NEAR(real.optimal, 0.1, 1e-6);
  EXPECT_NEAR(real.spinodal, 0.1, 1e-6);
  EXPECT_NEAR(complex.algorithmic, 0.5138, 5e-5);
  EXPECT_NEAR(complex.optimal, 0.4, 1e-6);
}

// The first of each pair agrees with Maillard, Loureiro, Krzakala and Zdeborová (2020).
TEST(Thresholds, OfPhaseRetrieval) {
  const std::tuple<const char*, const char*, double, double> cases[] = {{"gaussian", "real", 0.5, 1.128},
                                                                        {"gaussian", "complex", 1, 2.027},
                                                                        {"wbes", "real", 1.5, 1.584},
                                                                        {"wbes", "complex", 2, 2.264}};
  for (const auto& [matrix, field, weak_recovery, exact] : cases) {
    SCOPED_TRACE(std::string(matrix) + " " + field);
    const Keys keys = {{"matrix", matrix},
                       {"field", field},
                       {"prior", "gaussian"},
                       {"channel", "magnitude"},
                       {"snr_db", infinity}};
    const auto at = [&](double ratio) {
      return predict(make_large_model(make_theory_parameters(keys).with("ratio", ratio)));
    };

    const Thresholds full_range = find_transitions_along("ratio", 0.2, 4, keys).thresholds;
    const Thresholds first = find_transitions_along("ratio", 0.2, exact - 0.01, keys).thresholds;

    EXPECT_NEAR(first.algorithmic, weak_recovery, 1e-4);
    EXPECT_NEAR(full_range.algorithmic, exact, 5e-4);
    EXPECT_NEAR(full_range.optimal, field == std::string("real") ? 1 : 2, 1e-4);
    EXPECT_EQ(at(weak_recovery - 0.01).decoder.mse, 1);
    EXPECT_LT(at(weak_recovery + 0.01).decoder.mse, 0.999);
    EXPECT_GT(at(exact - 0.01).decoder.mse, 0.1);
    EXPECT_EQ(at(exact + 0.01).decoder.mse, 0);
    EXPECT_THAT(at(exact + 0.01).decoder.mse_trace, IsEmpty());
  }
}

TEST(Thresholds, MatchExtremaOfFixedPointCurveNearCriticalPoint) {
  // With independent entries, q is a fixed point at the ratio q (σ² + mmse(q)).
  int with_jumps = 0;
  for (double snr_db = 9; snr_db < 14; snr_db += 0.13) {
    const Model model = make_large_model({{"ratio", 1.0}, {"snr_db", snr_db}});
    std::vector<double> ratios;
    for (double snr = 1; snr < 20; snr *= 1.002)
      ratios.push_back(snr * (model.noise_variance + model.prior->mmse(snr)));
    const auto peak = std::ranges::adjacent_find(ratios, std::greater());

    const Thresholds actual = find_ratio_thresholds({{"snr_db", snr_db}});

    if (peak == ratios.end()) {
      EXPECT_THAT((std::array{actual.algorithmic, actual.optimal, actual.spinodal}), testing::Each(IsNan()))
          << snr_db;
      continue;
    }
    ++with_jumps;
    EXPECT_NEAR(actual.algorithmic, *peak, 2e-6) << snr_db;
    EXPECT_NEAR(actual.spinodal, *std::min_element(peak, ratios.end()), 2e-6) << snr_db;
    EXPECT_LE(actual.spinodal, actual.optimal) << snr_db;
    EXPECT_LE(actual.optimal, actual.algorithmic) << snr_db;
  }
  EXPECT_GT(with_jumps, 10);
  EXPECT_LT(with_jumps, 38);
}

TEST(Thresholds, AreConsistentAcrossAxes) {
  const Keys noisy = {{"snr_db", 15.0}};
  const double ratio = find_ratio_thresholds(noisy).algorithmic;
  const auto algorithmic = [](const std::string& key, double low, double high, const Keys& keys) {
    return find_transitions_along(key, low, high, keys).thresholds.algorithmic;
  };
  const Keys sized = {{"snr_db", 15.0}, {"outputs", std::int64_t{512}}, {"matrix", "gaussian"}};
  Keys sparse = make_noiseless_sparse_keys(0.1, "real");
  sparse["ratio"] = find_ratio_thresholds(sparse).algorithmic;

  EXPECT_NEAR(algorithmic("beta", 0.01, 100, noisy), 1 / ratio, 1e-5);
  EXPECT_NEAR(algorithmic("snr_db", -100, 300, {{"ratio", ratio}}), 15, 1e-4);
  EXPECT_NEAR(algorithmic("outputs", 100, 1000, sized), 1024 * ratio, 1e-3);
  EXPECT_NEAR(algorithmic("inputs", 100, 2000, sized), 512 / ratio, 2e-3);
  EXPECT_NEAR(algorithmic("sparsity", 0.001, 1, sparse), 0.1, 1e-6);
}

TEST(Thresholds, AlongBitsAreFirstIntegerPastTheJump) {
  const Parameters parameters = make_theory_parameters(
      {{"channel", "quantizer"}, {"bits", std::int64_t{1}}, {"ratio", 0.55}, {"snr_db", 40.0}});

  const double bits = find_transitions(parameters, "bits", 1, 8).thresholds.algorithmic;

  ASSERT_EQ(bits, std::round(bits));
  EXPECT_LT(predict(*make_swept_model(parameters, "bits", bits)).decoder.mse, 1e-3);
  EXPECT_GT(predict(*make_swept_model(parameters, "bits", bits - 1)).decoder.mse, 0.2);
}

TEST(Thresholds, IgnoreSteepContinuousChangesAndJumpsOutOfRange) {
  for (const double snr_db : {300.0, infinity}) {
    EXPECT_THAT(find_transitions_along("ratio", 0.5, 1.7, {{"prior", "gaussian"}, {"snr_db", snr_db}}).jumps,
                IsEmpty());
  }
  EXPECT_THAT(find_transitions_along("ratio", 0.54, 2, {{"snr_db", 15.0}}).jumps, IsEmpty());
  EXPECT_THAT(find_transitions_along("inputs", 16, 4096,
                                     {{"inputs", std::int64_t{16}}, {"beta", 2.0}, {"snr_db", 15.0}})
                  .jumps,
              IsEmpty());
}

TEST(Thresholds, AtHighSnrMatchNoiselessLimit) {
  Keys keys = make_noiseless_sparse_keys(0.1, "real");
  keys["snr_db"] = 300.0;

  const Transitions actual = find_transitions_along("ratio", 0.02, 2, keys);

  EXPECT_THAT(actual.jumps, SizeIs(2));
  EXPECT_NEAR(actual.thresholds.algorithmic, 0.2076, 5e-5);
  EXPECT_NEAR(actual.thresholds.spinodal, 0.1, 1e-6);
}

TEST(Thresholds, AreFoundInPartlyInvalidRange) {
  Keys keys = make_noiseless_sparse_keys(0.4, "complex");
  keys["matrix"] = "wbes";
  const double expected = find_ratio_thresholds(keys).algorithmic;
  keys["matrix"] = "dft";

  EXPECT_NEAR(find_transitions_along("ratio", 0.02, 9, keys).thresholds.algorithmic, expected, 1e-6);
}

}  // namespace
}  // namespace haarvest
