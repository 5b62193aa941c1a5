// The adaptive variants, on models where a published algorithm or a variant with one rule less fails.
#include <gtest/gtest.h>

#include "haarvest/theory/prediction.hpp"
#include "tests/support/channels.hpp"

namespace haarvest::testing {
namespace {

TEST(AdaptiveVariant, EqualsPublishedOnTrialsThatConvergeUndamped) {
  for (const std::string job :
       {"matrix=dft prior=bernoulli_gaussian sparsity=0.4 inputs=8192 ratio=0.55 snr_db=50 tolerance=0",
        "matrix=wbes prior=bpsk inputs=2048 beta=1.1 ebn0_db=7 decoder=tap",
        "matrix=gaussian prior=qpsk channel=sign inputs=1024 ratio=2.0 snr_db=5"}) {
    const auto adaptive = make_experiment(parse_model(job)),
               published = make_experiment(parse_model(job + " damping=0"));

    for (int trial = 0; trial < 5; ++trial)
      EXPECT_EQ(adaptive->run(trial).mse, published->run(trial).mse) << job;
  }
}

TEST(AdaptiveVariant, ScaleExtrapolationKeepsTheOneBitFixedPoint) {
  for (const std::string decoder : {"turbo", "tap"}) {
    const std::string job =
        "matrix=dct channel=sign prior=bernoulli_gaussian sparsity=0.05 inputs=4096 ratio=0.9 snr_db=40 ";

    const Simulation extrapolated = simulate(std::string(job).append("decoder=").append(decoder), 4);
    const Simulation reference = simulate(job + "damping=0.2 iterations=3000 tolerance=1e-9", 4);

    EXPECT_EQ(extrapolated.unconverged, 0) << decoder;
    EXPECT_NEAR(extrapolated.mse.get_mean(), reference.mse.get_mean(), 0.02 * reference.mse.get_mean())
        << decoder;
  }
}

/// The job and its trial count.
class HardModel : public ::testing::TestWithParam<std::pair<const char*, int>> {};

TEST_P(HardModel, MatchesStateEvolution) {
  const Model model = parse_model(GetParam().first);

  const Simulation simulated = simulate(model, GetParam().second);

  EXPECT_NEAR(simulated.mse.get_mean(), predict(model).decoder.mse, 4 * simulated.mse.get_stderr() + 1e-20);
  EXPECT_EQ(simulated.diverged, 0);
}

INSTANTIATE_TEST_SUITE_P(
    AdaptiveVariant, HardModel,
    ::testing::Values(
        std::pair(
            "matrix=dct channel=sign prior=bernoulli_gaussian sparsity=0.03 inputs=16384 ratio=0.2 snr_db=40",
            10),
        std::pair("decoder=tap matrix=haar condition=5 prior=qpsk inputs=1024 ratio=0.2 snr_db=6", 8),
        std::pair("decoder=tap matrix=haar condition=10 prior=bernoulli_gaussian sparsity=0.2 inputs=512 "
                  "ratio=0.6 snr_db=50",
                  8),
        std::pair("decoder=tap matrix=dct channel=sign prior=bernoulli_gaussian sparsity=0.05 inputs=8192 "
                  "ratio=0.8 snr_db=30",
                  8),
        std::pair("decoder=tap matrix=haar condition=20 prior=bernoulli_gaussian sparsity=0.1 inputs=256 "
                  "ratio=0.5 snr_db=40 iterations=1000",
                  8),
        std::pair("decoder=tap matrix=wbes prior=bpsk inputs=2048 beta=1.1 ebn0_db=0", 10),
        // Without noise, the published iteration underestimates its variance.
        std::pair("decoder=tap matrix=haar condition=6 channel=quantizer bits=6 prior=bernoulli_gaussian "
                  "sparsity=0.2 inputs=256 ratio=2.1 snr_db=inf sampling=dense",
                  6),
        // On a nearly square H at a high SNR, the published iteration converges slowly.
        std::pair("decoder=tap matrix=wbes prior=gaussian inputs=256 ratio=1 snr_db=40", 8),
        std::pair("decoder=tap matrix=haar condition=3 prior=pam4 inputs=256 ratio=1 snr_db=inf", 8),
        std::pair(
            "decoder=tap matrix=dct prior=bernoulli_gaussian sparsity=0.05 inputs=512 outputs=500 snr_db=inf",
            16),
        std::pair(
            "decoder=tap matrix=dct channel=quantizer bits=6 prior=gaussian inputs=512 ratio=1 snr_db=50", 8),
        std::pair(
            "decoder=tap matrix=dft prior=bernoulli_gaussian sparsity=0.4 inputs=2048 ratio=0.7 snr_db=50",
            10),
        std::pair(
            "decoder=tap matrix=dct prior=bernoulli_gaussian sparsity=0.2 inputs=2048 ratio=0.6 snr_db=inf",
            10)));

TEST(AdaptiveVariant, SmallMimoBerDecreasesWithSnr) {
  const std::string job = "matrix=gaussian prior=qam16 inputs=16 outputs=16 sampling=dense snr_db=";

  const Simulation low_snr = simulate(job + "24", 4000), high_snr = simulate(job + "30", 4000);
  const Simulation undamped = simulate(job + "30 damping=0", 4000);

  // A fixed damping of 0.5 gives 6.8e-4 and 3.4e-4.
  EXPECT_LT(low_snr.ber.get_mean(), 6.8e-4 + 3 * low_snr.ber.get_stderr());
  EXPECT_LT(high_snr.ber.get_mean(), 3.4e-4 + 3 * high_snr.ber.get_stderr());
  EXPECT_LT(high_snr.ber.get_mean(), undamped.ber.get_mean() / 3);
}

TEST(AdaptiveVariant, ConvergesWhereOneRuleIsNeeded) {
  for (const auto& [job, trials] :
       {// The initial damping of phase retrieval.
        std::pair("matrix=gaussian prior=gaussian channel=magnitude field=complex size=33x9 snr_db=inf", 64),
        // tap's extrapolated score, and its shorter stall limit.
        {"decoder=tap matrix=dct prior=bernoulli_gaussian sparsity=0.2 inputs=2048 ratio=0.6 snr_db=inf", 10},
        // tap's restart when it converges slowly.
        {"decoder=tap matrix=dft prior=qam16 power_spread_db=1 size=2048x2048 snr_db=inf", 4}}) {
    const Simulation simulated = simulate(job, trials);

    EXPECT_LT(simulated.mse.get_mean(), 1e-20) << job;
    EXPECT_EQ(simulated.unconverged, 0) << job;
  }
}

TEST(AdaptiveVariant, PhaseRetrievalRestartsFromItsBestExtrinsicMessage) {
  const Simulation simulated =
      simulate("channel=magnitude matrix=gaussian prior=qam64 size=192x64 snr_db=30 sampling=dense", 100);

  // A restart from the spectral direction leaves more than a quarter of the trials unconverged.
  EXPECT_LT(simulated.unconverged, 14);
}

TEST(AdaptiveEp, NegativeSitesLowerTheErrorRate) {
  const std::string job = "matrix=gaussian prior=qam16 size=16x16 snr_db=18 decoder=ep";

  EXPECT_LT(simulate(job, 4000).ber.get_mean(),
            0.9 * simulate(job + " variant=published", 4000).ber.get_mean());
}

TEST(AdaptiveEp, DecayingVarianceFloorRecoversEverySparseSignal) {
  const Simulation simulated = simulate(
      "matrix=gaussian prior=bernoulli_gaussian sparsity=0.15 support=fixed size=20x32 snr_db=60 decoder=ep",
      1000);

  EXPECT_LT(simulated.mse.get_mean(), 1e-6);  // the noise variance
}

TEST(AdaptiveEp, ConvergesAfterANegativeCavityVariance) {
  const Simulation simulated = simulate(
      "matrix=wbes prior=bernoulli_gaussian sparsity=0.278 support=fixed size=25x32 snr_db=22 decoder=ep",
      1000);

  EXPECT_EQ(simulated.diverged, 0);
  EXPECT_LT(simulated.unconverged, 10);
}

TEST(Turbo, RecoversSparseSignalsAboveTheExpectedPower) {
  const std::string job = "prior=bernoulli_gaussian snr_db=40 ";
  const std::string very_sparse = job + "matrix=dct sparsity=0.001 inputs=4096 ratio=0.1";

  const Simulation small = simulate(job + "matrix=gaussian sparsity=0.1 inputs=128 ratio=0.5", 2000);
  const Simulation turbo = simulate(very_sparse, 200), amp = simulate(very_sparse + " decoder=amp", 200);

  EXPECT_NEAR(small.mse.get_mean(), 3.0e-5, 0.2e-5);  // textbook VAMP's
  EXPECT_NEAR(turbo.mse.get_mean(), amp.mse.get_mean(), 3 * compute_difference_stderr(turbo.mse, amp.mse));
  EXPECT_LT(turbo.mse.get_mean(), 2 * predict(parse_model(very_sparse)).decoder.mse);
}

TEST(Turbo, LimitsVarianceGrowthUnderHeavyTails) {
  const Model model = parse_model_with_arrays("matrix=gaussian prior=heavy_tails size=45x46 snr_db=46");

  const Simulation simulated = simulate(model, 1500);

  EXPECT_EQ(simulated.diverged, 0);
  EXPECT_LT(simulated.mse.get_mean(), 1.5 * predict(model).decoder.mse);
}

TEST(Turbo, DoesNotTerminateEarlyOnAWeakSparseSignal) {
  const std::string job =
      "matrix=dct prior=bernoulli_gaussian sparsity=0.001 inputs=4096 ratio=0.1 snr_db=40";

  const Simulation early = simulate(job, 300), full = simulate(job + " tolerance=0 iterations=20", 300);

  EXPECT_NEAR(early.mse.get_mean(), full.mse.get_mean(), 0.01 * full.mse.get_mean());
}

TEST(ImproperPrior, RealProblemHasTheSameMseInBothFields) {
  for (const std::string keys :
       {"prior=bpsk ratio=0.4", "prior=pam4 ratio=0.6 decoder=tap", "prior=bpsk ratio=0.6 channel=sign",
        "prior=bpsk ratio=0.5 power_spread_db=10"}) {
    const std::string job = "matrix=dct inputs=1024 " + keys;

    // Half of the complex noise falls on the imaginary parts.
    const Simulation complex = simulate(job + " field=complex snr_db=10", 20),
                     real = simulate(job + " snr_db=13.0103", 20);

    EXPECT_NEAR(complex.mse.get_mean(), real.mse.get_mean(),
                4 * compute_difference_stderr(complex.mse, real.mse))
        << keys;
  }
}

TEST(ImproperPrior, DftWithSymmetricRowsIsNotDetectedAsReal) {
  const Simulation simulated =
      simulate(parse_model_with_arrays("matrix=dft prior=ternary inputs=9 outputs=8 snr_db=inf"), 500);

  EXPECT_LT(simulated.mse.get_mean(), 0.01);
}

TEST(ImproperPrior, TurboBeatsLmmseOnOneBitDft) {
  const std::string job = "matrix=dft prior=bpsk channel=sign inputs=256 ratio=1 snr_db=40";

  EXPECT_LT(simulate(job, 200).ber.get_mean(), simulate(job + " decoder=lmmse", 200).ber.get_mean());
}

TEST(ImproperPrior, MseDecreasesWithSnrOnRealMatrix) {
  for (const std::string decoder : {"turbo", "tap", "turbo power_spread_db=6"}) {
    const std::string job = "matrix=dct field=complex prior=bumps inputs=512 ratio=0.43 decoder=" + decoder;

    const Simulation low_snr = simulate(parse_model_with_arrays(job + " snr_db=10"), 16),
                     high_snr = simulate(parse_model_with_arrays(job + " snr_db=30"), 16);

    // The linear estimate has 1 - ratio at best.
    EXPECT_LT(high_snr.mse.get_mean(), std::min(low_snr.mse.get_mean(), 0.57)) << decoder;
    EXPECT_EQ(high_snr.unconverged, 0) << decoder;
  }
}

Simulation simulate_file(const std::string& keys, int trials) {
  return simulate(parse_model_with_arrays("matrix=file " + keys), trials);
}

TEST(Tap, RecoversANoiselessSignalOnASquareMatrixFile) {
  const std::string job =
      "matrix_file=rayleigh matrices=2 outputs=128 inputs=128 prior=bernoulli_gaussian "
      "sparsity=0.2 field=complex snr_db=inf decoder=tap";

  EXPECT_LT(simulate_file(job, 4).mse.get_mean(), 1e-20);
}

TEST(Tap, HasTheoryOnlyIfTheSpectrumIsNoWiderThanAtConditionTen) {
  const auto has_theory = [](const std::string& keys) {
    const std::string job = "decoder=tap prior=qpsk inputs=128 outputs=176 snr_db=10 matrices=2 " + keys;
    return !std::isnan(predict(parse_model_with_arrays(job)).decoder.mse);
  };

  EXPECT_TRUE(has_theory("matrix=haar condition=10"));
  EXPECT_TRUE(has_theory("matrix=gaussian outputs=128"));
  EXPECT_TRUE(has_theory("matrix=file matrix_file=rayleigh outputs=128"));
  EXPECT_TRUE(has_theory("matrix=kronecker output_correlation=0.3"));
  EXPECT_FALSE(has_theory("matrix=haar condition=11"));
  EXPECT_FALSE(has_theory("matrix=kronecker output_correlation=0.6"));
}

TEST(UnequalPowers, OnlyAdaptiveTurboBeatsLmmse) {
  const std::string job = "matrix_file=near_far matrices=40 outputs=128 inputs=64 prior=qam16 snr_db=15";

  const Simulation turbo = simulate_file(job, 200), linear = simulate_file(job + " decoder=lmmse", 200);
  const Simulation published = simulate_file(job + " damping=0", 200);

  EXPECT_NEAR(turbo.ber.get_mean(), 0.045, 0.005);
  EXPECT_LT(turbo.ber.get_mean(), 0.8 * linear.ber.get_mean());
  EXPECT_GT(published.ber.get_mean(), linear.ber.get_mean());
}

TEST(UnequalPowers, TurboBeatsLmmseOnCorrelatedRays) {
  const std::string job = "matrix_file=rays matrices=200 outputs=16 inputs=16 prior=qam16 snr_db=45";

  EXPECT_LT(simulate_file(job, 1000).ber.get_mean(),
            0.8 * simulate_file(job + " decoder=lmmse", 1000).ber.get_mean());
}

TEST(UnequalPowers, ZeroColumnAffectsOnlyItsOwnBits) {
  for (const std::string decoder : {"turbo", "tap"}) {
    const Simulation blocked = simulate_file(
        "matrix_file=blocked matrices=50 outputs=64 inputs=8 prior=qpsk snr_db=30 decoder=" + decoder, 500);

    EXPECT_NEAR(blocked.ber.get_mean(), 1.0 / 16, 4 * blocked.ber.get_stderr()) << decoder;
    EXPECT_NEAR(blocked.mse.get_mean(), 1.0 / 8, 1e-6) << decoder;
  }
}

}  // namespace
}  // namespace haarvest::testing
