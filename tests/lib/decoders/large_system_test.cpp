// Compares large systems with theory and published results, and tests the termination criteria.
#include <gtest/gtest.h>

#include "haarvest/theory/prediction.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

class LargeSystemSimulation : public ::testing::TestWithParam<const char*> {};

TEST_P(LargeSystemSimulation, MatchesStateEvolution) {
  for (const char* channel : {"channel=awgn", "channel=sign", "channel=quantizer bits=3"}) {
    const Model model =
        parse_model(std::string("inputs=8192 iterations=60 tolerance=1e-5 ") + channel + " " + GetParam());
    const DecoderPrediction prediction = predict(model).decoder;

    const Simulation simulated = simulate(model, 24);

    EXPECT_NEAR(simulated.mse.get_mean(), prediction.mse, 4 * simulated.mse.get_stderr()) << channel;
    if (model.prior->bits() > 0) {
      EXPECT_NEAR(simulated.ber.get_mean(), prediction.ber, 4 * simulated.ber.get_stderr()) << channel;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Models, LargeSystemSimulation,
    ::testing::Values("matrix=wbes prior=bpsk beta=1.1 ebn0_db=4",
                      "matrix=gaussian prior=pam4 ratio=1.5 snr_db=6",
                      "matrix=haar condition=10 prior=qpsk ratio=1.0 snr_db=5",
                      "matrix=dft prior=qam16 ratio=0.9 snr_db=10",
                      "matrix=wbes prior=qam64 ratio=2.0 snr_db=14",
                      "matrix=hadamard prior=gaussian ratio=0.6 snr_db=10",
                      "matrix=dct prior=bernoulli_gaussian sparsity=0.1 ratio=0.5 snr_db=20",
                      "matrix=gaussian prior=bpsk ratio=1.5 snr_db=2 decoder=amp",
                      "matrix=gaussian prior=qpsk ratio=1.5 snr_db=2 decoder=amp damping=0.3",
                      "matrix=wbes prior=bpsk beta=1.1 ebn0_db=4 decoder=tap",
                      "matrix=haar condition=3 prior=bpsk ratio=1.5 snr_db=3 decoder=tap damping=0.5",
                      "matrix=wbes prior=bpsk beta=1.1 ebn0_db=4 damping=0.4 start=matched_filter",
                      "matrix=haar condition=10 prior=qam16 ratio=2.0 snr_db=10 decoder=lmmse",
                      "matrix=dft prior=qpsk ratio=0.8 snr_db=8 decoder=standard_turbo"));

const std::string turbo_cs_job =
    "prior=bernoulli_gaussian sparsity=0.4 field=complex snr_db=50 inputs=8192 outputs=5734 iterations=50 ";

TEST(TurboCs, MatchesStateEvolutionAtEachIteration) {
  const Model model =
      parse_model(turbo_cs_job + "matrix=dft tolerance=0 inputs=65536 outputs=45875 iterations=20");
  const std::vector<double> predicted = predict(model).decoder.mse_trace;
  const auto experiment = make_experiment(model);
  std::vector<SampleMean> trace(20);

  for (int trial = 0; trial < 30; ++trial) {
    const TrialResult& result = experiment->run(trial);
    for (std::size_t t = 0; t < trace.size(); ++t) trace[t].add(result.mse.at(t));
  }

  for (std::size_t t = 0; t < trace.size(); ++t)
    EXPECT_NEAR(trace[t].get_mean(), predicted.at(t), 4 * trace[t].get_stderr()) << t;
}

TEST(TurboCs, FinalMseMatchesReferenceImplementation) {
  const Simulation turbo = simulate(turbo_cs_job + "matrix=dft", 100);
  const Simulation amp = simulate(turbo_cs_job + "matrix=dft decoder=amp", 100);

  EXPECT_NEAR(turbo.mse.get_mean(), 8.016e-6, 3 * std::hypot(turbo.mse.get_stderr(), 0.018e-6));
  EXPECT_NEAR(amp.mse.get_mean(), 8.078e-6, 3 * std::hypot(amp.mse.get_stderr(), 0.018e-6));
}

TEST(Convergence, DefaultToleranceDoesNotChangeResults) {
  for (const char* overrides :
       {"matrix=wbes prior=bpsk beta=1.1 ebn0_db=6",
        "matrix=gaussian prior=bpsk beta=1.1 ebn0_db=3 decoder=amp",
        // Decisions plateau initially. Over tap's long trials, rounding in single precision would draw
        // another lazy H at each optimisation level.
        "matrix=wbes prior=bpsk beta=1.1 ebn0_db=6 decoder=tap arithmetic=double",
        "matrix=wbes prior=bpsk beta=1.0 channel=sign snr_db=10",  // iterations 1 and 2 are equal
        "matrix=wbes prior=bpsk beta=1.3 ebn0_db=5 damping=0.8",
        "matrix=wbes prior=bpsk beta=1.3 ebn0_db=6 decoder=mean_field start=matched_filter",
        "matrix=dft prior=bernoulli_gaussian sparsity=0.4 ratio=0.6 snr_db=50",
        "matrix=dft prior=bernoulli_gaussian sparsity=0.2 ratio=0.7 snr_db=200"}) {
    const std::string job = std::string("inputs=512 ") + overrides;

    const Simulation early_stopped = simulate(job, 40), fixed_iterations = simulate(job + " tolerance=0", 40);

    EXPECT_NEAR(early_stopped.mse.get_mean(), fixed_iterations.mse.get_mean(),
                1e-3 * fixed_iterations.mse.get_mean())
        << job;
    EXPECT_NEAR(early_stopped.ber.get_mean(), fixed_iterations.ber.get_mean(),
                1e-3 * fixed_iterations.ber.get_mean())
        << job;
    EXPECT_LT(early_stopped.iterations.get_mean(), 150) << job;
    EXPECT_EQ(fixed_iterations.iterations.get_mean(), 200) << job;
  }
}

TEST(Convergence, ExactRecoveryTerminatesTrial) {
  for (const std::string overrides :
       {"matrix=gaussian decoder=amp", "matrix=wbes decoder=tap iterations=400", "matrix=gaussian"}) {
    const Simulation exact =
        simulate("prior=bernoulli_gaussian sparsity=0.1 inputs=2000 ratio=0.5 snr_db=inf " + overrides, 4);

    EXPECT_LT(exact.mse.get_mean(), 1e-27) << overrides;
    EXPECT_EQ(exact.unconverged, 0) << overrides;
  }
}

TEST(Convergence, SolutionOfSmallNoiselessSystemIsStable) {
  const std::string job = "matrix=gaussian prior=bernoulli_gaussian sparsity=0.1 snr_db=inf ";

  const Simulation lazy = simulate(job + "inputs=128 ratio=0.5", 200),
                   dense = simulate(job + "inputs=32 ratio=0.9 iterations=380", 2000);

  EXPECT_EQ(lazy.unconverged + dense.unconverged, 0);
  EXPECT_LT(std::max(lazy.mse.get_mean(), dense.mse.get_mean()), 1e-24);
}

TEST(Convergence, SaturatedEstimateDoesNotTerminateDampedTrial) {
  for (const char* decoder : {"tap", "amp", "turbo", "mean_field"}) {
    const std::string job =
        "matrix=haar condition=3 prior=bpsk inputs=64 ratio=1.5 snr_db=20 damping=0.95 iterations=600 "
        "decoder=";

    const Simulation early_stopped = simulate(job + decoder, 30),
                     fixed_iterations = simulate(job + decoder + " tolerance=0", 30);

    EXPECT_EQ(early_stopped.ber.get_mean(), fixed_iterations.ber.get_mean()) << decoder;
  }
}

TEST(Convergence, BinaryPerceptronSolutionIsStable) {
  for (const std::string decoder : {"turbo", "amp", "tap"}) {
    const Simulation simulated = simulate(
        "matrix=gaussian prior=bpsk channel=sign inputs=1000 ratio=2.0 snr_db=inf iterations=40 tolerance=0 "
        "decoder=" +
            decoder,
        6);

    EXPECT_EQ(simulated.mse.get_mean(), 0) << decoder;
  }
}

TEST(Divergence, NegativeExtrinsicVarianceDoesNotDivergeTurbo) {
  const Simulation small =
      simulate("matrix=dft prior=bernoulli_gaussian sparsity=0.1 inputs=32 ratio=0.8 snr_db=60", 2000);

  EXPECT_EQ(small.diverged, 0);
}

TEST(Divergence, UndersampledTurboMatchesStateEvolution) {
  const Model model = parse_model(
      "matrix=gaussian prior=bernoulli_gaussian sparsity=0.1 inputs=512 ratio=0.15 snr_db=30 iterations=60");

  const Simulation undersampled = simulate(model, 60);

  EXPECT_EQ(undersampled.diverged, 0);
  EXPECT_NEAR(undersampled.mse.get_mean(), predict(model).decoder.mse, 4 * undersampled.mse.get_stderr());
}

TEST(Divergence, IsDetectedUnlessTrialRecovers) {
  const std::string job =
      "matrix=haar prior=bernoulli_gaussian sparsity=0.2 inputs=200 ratio=1.5 snr_db=15 decoder=tap ";

  const Simulation oscillating = simulate(job + "condition=10 damping=0.4", 30);
  const Simulation overshooting = simulate(job + "condition=30 damping=0.95 iterations=600", 5);

  EXPECT_GT(oscillating.diverged, 0);
  EXPECT_LT(oscillating.mse.get_mean(), 2);
  EXPECT_EQ(overshooting.diverged, 0);
}

TEST(Divergence, IsScoredAsPriorMeanAndPreventedByDamping) {
  const std::string job =
      "matrix=haar condition=10 prior=bernoulli_gaussian sparsity=0.2 inputs=400 ratio=0.5 snr_db=30 ";
  const Replay divergent = make_experiment(parse_model(job + "decoder=tap damping=0"))->replay(0);
  SampleMean power;
  for (const double x : divergent.x.values) power.add(x * x);

  const Simulation damped = simulate(job + "decoder=tap damping=0.8 iterations=600", 12),
                   turbo = simulate(job, 12);

  EXPECT_TRUE(divergent.outcome.diverged);
  EXPECT_NEAR(divergent.outcome.mse.back(), power.get_mean(), 1e-6);
  EXPECT_EQ(divergent.estimate.values, std::vector<double>(400));
  EXPECT_EQ(damped.diverged, 0);
  EXPECT_NEAR(damped.mse.get_mean(), turbo.mse.get_mean(),
              3 * compute_difference_stderr(damped.mse, turbo.mse));
}

}  // namespace
}  // namespace haarvest::testing
