// Decoding with an incomplete model: EM learning of the noise variance and the prior, and phase retrieval.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "haarvest/decoders/driver/driver.hpp"
#include "haarvest/decoders/driver/serial_kernel.hpp"
#include "haarvest/decoders/learning/learned_mixture.hpp"
#include "haarvest/experiment/draw.hpp"
#include "haarvest/experiment/operator_options.hpp"
#include "haarvest/theory/prediction.hpp"
#include "tests/support/channels.hpp"

namespace haarvest::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Components = std::vector<MixtureComponent>;

/// One elementwise EM step for a Gaussian mixture. Returns the updated components.
Components compute_reference_em_step(const Components& previous, int real_dimensions,
                                     const std::vector<double>& observations,
                                     const std::vector<double>& noise_variances,
                                     std::vector<double>& estimate, std::vector<double>& variance) {
  Components sums(previous.size());
  std::vector<double> precisions(previous.size());
  for (std::size_t i = 0; i < observations.size(); i += real_dimensions) {
    const std::complex<double> r(observations[i], real_dimensions == 2 ? observations[i + 1] : 0);
    const double noise_variance = real_dimensions * noise_variances[i];
    const auto compute_density = [&](const MixtureComponent& c) {
      return c.weight * std::pow(std::exp(-std::norm(r - c.mean()) / (c.variance + noise_variance)) /
                                     (c.variance + noise_variance),
                                 real_dimensions / 2.0);
    };
    double total = 0, second_moment = 0;
    std::complex<double> first_moment = 0;
    for (const MixtureComponent& c : previous) total += compute_density(c);
    for (std::size_t k = 0; k < previous.size(); ++k) {
      const double responsibility = compute_density(previous[k]) / total,
                   gain = previous[k].variance / (previous[k].variance + noise_variance);
      const std::complex<double> mean = previous[k].mean() + gain * (r - previous[k].mean());
      first_moment += responsibility * mean;
      second_moment += responsibility * (std::norm(mean) + gain * noise_variance);
      sums[k].weight += responsibility;
      sums[k].variance += responsibility * (std::norm(mean - previous[k].mean()) + gain * noise_variance);
      precisions[k] += responsibility / (previous[k].variance + noise_variance);
      sums[k].re += responsibility / (previous[k].variance + noise_variance) * r.real();
      sums[k].im += responsibility / (previous[k].variance + noise_variance) * r.imag();
    }
    for (int dimension = 0; dimension < real_dimensions; ++dimension) {
      estimate[i + dimension] = dimension == 0 ? first_moment.real() : first_moment.imag();
      variance[i + dimension] = (second_moment - std::norm(first_moment)) / real_dimensions;
    }
  }
  for (std::size_t k = 0; k < previous.size(); ++k) {
    const auto [count, re, im, variance_sum] = sums[k];
    sums[k] = {count * real_dimensions / static_cast<double>(observations.size()), re / precisions[k],
               im / precisions[k], variance_sum / count};
  }
  return sums;
}

TEST(LearnedMixture, MatchesReferenceEmStepWithUniformAndElementwiseNoise) {
  const Components sparse = {{0.3, 0, 0, 2}, {0.7, 0, 0, 0}},
                   trimodal = {{0.2, -1, 0, 0.3}, {0.5, 0.1, 0, 0}, {0.3, 2, 0, 1}};
  for (int case_index = 0; case_index < 8; ++case_index) {
    const Field field = case_index % 2 == 0 ? Field::real : Field::complex;
    const Components& initial = case_index / 2 % 2 == 0 ? sparse : trimodal;
    const bool is_noise_uniform = case_index < 4;
    const int real_dimensions = get_dimensions(field);
    std::vector<double> observations(1101 * real_dimensions),
        noise_variances = observations, estimate = observations, variance = observations,
        expected = observations, expected_variance = observations;
    Random(digest("seen"), 0).normal(observations);
    for (std::size_t i = 0; i < noise_variances.size(); ++i)
      noise_variances[i] = is_noise_uniform ? 0.1 : 0.05 * static_cast<double>(1 + i / real_dimensions % 7);
    LearnedMixture mixture(field, initial);

    if (is_noise_uniform) {
      variance[0] = mixture.denoise<double>(observations, 0.1 * real_dimensions, estimate);
    } else {
      mixture.denoise_elementwise<double>(observations, noise_variances, estimate, variance);
    }

    const Components fitted = compute_reference_em_step(initial, real_dimensions, observations,
                                                        noise_variances, expected, expected_variance);
    EXPECT_THAT(estimate, ::testing::Pointwise(::testing::DoubleNear(1e-12), expected)) << case_index;
    if (is_noise_uniform) {
      EXPECT_NEAR(variance[0],
                  std::accumulate(expected_variance.begin(), expected_variance.end(), 0.0) / 1101, 1e-12);
    } else {
      EXPECT_THAT(variance, ::testing::Pointwise(::testing::DoubleNear(1e-12), expected_variance))
          << case_index;
    }
    for (std::size_t k = 0; k < initial.size(); ++k) {
      const MixtureComponent& actual = mixture.components()[k];
      EXPECT_NEAR(actual.weight, fitted[k].weight, 1e-12) << case_index;
      EXPECT_NEAR(actual.variance, fitted[k].variance, 1e-12) << case_index;
      EXPECT_LT(std::abs(actual.mean() - (mixture.has_zero_means() ? 0 : fitted[k].mean())), 1e-12)
          << case_index;
    }
  }
}

struct LearningSummary {
  double mse = 0, median_nmse = 0;
  std::map<std::string, SampleMean> diagnostics;
};

LearningSummary simulate_learning(const std::string& overrides, int trials) {
  LearningSummary summary;
  std::vector<double> nmse_values;
  for_each_result(parse_model_with_arrays(overrides), trials, [&](const TrialResult& result) {
    summary.mse += result.mse.back() / trials;
    nmse_values.push_back(result.mse.back() / result.signal_power);
    for (const Diagnostic& diagnostic : result.diagnostics)
      summary.diagnostics[diagnostic.name].add(diagnostic.value);
  });
  std::ranges::sort(nmse_values);
  summary.median_nmse = nmse_values[nmse_values.size() / 2];
  return summary;
}

const std::string sparse_job = "prior=bernoulli_gaussian sparsity=0.1 inputs=1024 ratio=0.5 ";

TEST(Learning, IsWithinHalfDecibelOfMatchedDecoderAtAnyConditionNumber) {
  for (const auto& [condition, trials] : {std::pair("1", 100), {"30", 200}, {"1000", 200}}) {
    const std::string job = sparse_job + "matrix=haar snr_db=40 tolerance=1e-4 condition=" + condition;

    const double loss = simulate_learning(job + " learn=both", trials).median_nmse /
                        simulate_learning(job, trials).median_nmse;

    EXPECT_LT(std::abs(10 * std::log10(loss)), 0.5) << condition;
  }
}

TEST(Learning, RecoversTrueParametersFromPoorInitialization) {
  for (const std::string decoder :
       {"matrix=dct", "matrix=gaussian decoder=amp", "matrix=gaussian power_spread_db=10"}) {
    for (const char* initial :
         {"", "assumed_snr_db=-30 assumed_sparsity=0.9", "assumed_snr_db=inf assumed_sparsity=0.0001"}) {
      const std::string job = sparse_job + decoder + " snr_db=25 learn=both " + initial;

      LearningSummary summary = simulate_learning(job, 8);

      for (const auto& [name, truth] :
           {std::pair("learned_snr_db", 25.0), {"learned_sparsity", 0.1}, {"learned_power", 1.0}}) {
        EXPECT_NEAR(summary.diagnostics[name].get_mean(), truth, 4 * summary.diagnostics[name].get_stderr())
            << job << name;
      }
      EXPECT_NEAR(summary.mse / predict(parse_model(job)).decoder.mse, 1, 0.25) << job;
    }
  }
}

struct FinalEstimateObserver final : TrialObserver<SingleTrial<double>> {
  using Kernel = DecoderKernel<SingleTrial<double>>;

  void begin(std::span<const std::int64_t> /*trial_indices*/, LaneMask /*lanes*/) override {}
  void record_iteration(const Kernel& /*kernel*/, LaneMask /*lanes*/) override {}
  void finish(const Kernel& kernel, LaneMask /*lanes*/, TerminationType type,
              const TerminationMonitor<SingleTrial<double>>& /*monitor*/) override {
    EXPECT_NE(type, TerminationType::diverged);
    estimate.resize(std::ssize(kernel.get_estimate()));
    std::ranges::copy(kernel.get_estimate(), estimate.data());
  }

  Vector<double> estimate;
};

/// Decodes trial 0 of `job` with y multiplied by `factor`. Returns the estimate divided by `factor`.
Vector<double> decode_scaled_trial(const std::string& job, const std::string& decoder_overrides,
                                   double factor) {
  const Model model = parse_model_with_arrays(job + " arithmetic=double");
  Draw<double> draw(model, make_usage(model));
  draw.select_trial(0);
  const Vector<double> y = factor * draw.y();
  const Model assumed = make_assumed_model(parse_model_with_arrays(job + " " + decoder_overrides));
  SerialKernel<double> kernel(assumed, Precision::float64);
  FinalEstimateObserver observer;
  kernel.start(draw.h(), y);
  Driver<SingleTrial<double>>(assumed, observer).run(kernel, as_real_span(y), std::array<std::int64_t, 1>{0});
  return observer.estimate / factor;
}

TEST(Learning, IsInvariantToScaleOfYAndTrueParameters) {
  for (const char* overrides : {"", "decoder=amp", "assumed_prior=ladder"}) {
    const std::string job = sparse_job + "matrix=dct snr_db=30 learn=both " + overrides;
    const Vector<double> unscaled = decode_scaled_trial(job, "", 1);

    for (const double factor : {1e-8, 1e8})
      EXPECT_LT((decode_scaled_trial(job, "", factor) - unscaled).norm(), 1e-6) << job << factor;
    EXPECT_EQ(decode_scaled_trial(job, "sparsity=0.6 snr_db=3", 1), unscaled) << job;
  }
}

TEST(Learning, FitsWeightsMeansAndVariancesOfTablePrior) {
  const std::string heavy_tailed_job = "matrix=dct prior=heavy_tails inputs=2304 ratio=0.4 snr_db=30 ";
  const Model ternary =
      parse_model_with_arrays("matrix=gaussian prior=ternary inputs=1024 ratio=0.7 snr_db=20");

  LearningSummary ternary_summary =
      simulate_learning("matrix=gaussian prior=ternary inputs=1024 ratio=0.7 snr_db=20 learn=both", 4);

  EXPECT_LT(simulate_learning(heavy_tailed_job + "assumed_prior=ladder learn=both", 8).mse,
            1.1 * simulate_learning(heavy_tailed_job, 8).mse);
  for (int k = 0; k < 3; ++k) {
    const MixtureComponent truth = ternary.prior->components().at(k);
    EXPECT_NEAR(ternary_summary.diagnostics["learned_means_" + std::to_string(k)].get_mean(), truth.re, 0.03);
    EXPECT_NEAR(ternary_summary.diagnostics["learned_weights_" + std::to_string(k)].get_mean(), truth.weight,
                0.02);
  }
}

TEST(Learning, HasMatchedTheoryOnlyIfTrueParametersAreLearnable) {
  const std::string job = sparse_job + "matrix=gaussian snr_db=20 ";
  const auto predict_decoder = [&](const char* overrides) {
    return predict(parse_model_with_arrays(job + overrides)).decoder;
  };

  for (const char* overrides :
       {"learn=both assumed_snr_db=5", "learn=prior assumed_sparsity=0.5", "learn=noise"}) {
    EXPECT_EQ(predict_decoder(overrides).mse, predict_decoder("").mse) << overrides;
    EXPECT_TRUE(predict_decoder(overrides).mse_trace.empty()) << overrides;
  }
  for (const char* overrides :
       {"learn=prior assumed_snr_db=5", "learn=both snr_db=-10", "learn=noise assumed_sparsity=0.5",
        "learn=both assumed_prior=ladder",
        "learn=both prior=bumps assumed_prior=bernoulli_gaussian assumed_sparsity=0.5"}) {
    EXPECT_TRUE(std::isnan(predict_decoder(overrides).mse)) << overrides;
    EXPECT_FALSE(predict_decoder(overrides).reason.empty()) << overrides;
  }
}

TEST(Learning, ThrowsOnUnsupportedChannelOrPrior) {
  for (const char* overrides :
       {"learn=noise channel=sign", "learn=both channel=magnitude", "learn=prior prior=qam16"}) {
    EXPECT_THAT([&] { parse_model(sparse_job + "matrix=gaussian snr_db=20 " + overrides); },
                ThrowsMessage<InvalidInput>(HasSubstr("`learn`")));
  }
}

const std::string phase_retrieval_job = "channel=magnitude prior=gaussian ";

TEST(PhaseRetrieval, SucceedsOnlyAboveThreshold) {
  // The job, and ratios on either side of the threshold: 1.128, 2.027, 1.584 and 2.264.
  for (const auto& [overrides, low_ratio, high_ratio] :
       {std::tuple("matrix=gaussian inputs=600", "0.9", "1.4"),
        {"matrix=gaussian inputs=600 decoder=amp", "0.9", "1.5"},
        {"matrix=gaussian field=complex inputs=200", "1.6", "2.5"},
        {"matrix=gaussian field=complex inputs=200 decoder=amp", "1.6", "2.8"},
        {"matrix=wbes inputs=600", "1.3", "2.0"},
        {"matrix=wbes field=complex inputs=200", "1.9", "2.8"}}) {
    const std::string job = phase_retrieval_job + overrides + " snr_db=50 iterations=60 ratio=";

    EXPECT_GT(simulate_learning(job + low_ratio, 3).median_nmse, 0.2) << overrides;
    EXPECT_LT(simulate_learning(job + high_ratio, 3).median_nmse, 1e-4) << overrides;
  }
}

TEST(PhaseRetrieval, NoiselessSolutionIsStableAfterSignRecovery) {
  const Simulation simulated =
      simulate(phase_retrieval_job + "matrix=wbes inputs=100 ratio=3.0 snr_db=inf sampling=dense", 16);

  EXPECT_LT(simulated.mse.get_mean(), 1e-20);
  EXPECT_EQ(simulated.unconverged, 0);
}

TEST(PhaseRetrieval, MatchesStateEvolutionWithNoise) {
  for (const char* overrides : {"matrix=gaussian ratio=4.0 decoder=amp", "matrix=haar condition=10 ratio=3.0",
                                "matrix=wbes field=complex ratio=5.0",
                                "matrix=gaussian ratio=2.0 prior=bernoulli_gaussian sparsity=0.3"}) {
    const Model model = parse_model(phase_retrieval_job + "inputs=400 snr_db=15 " + overrides);

    const Simulation simulated = simulate(model, 10);

    EXPECT_NEAR(simulated.mse.get_mean(), predict(model).decoder.mse, 4 * simulated.mse.get_stderr())
        << overrides;
  }
}

TEST(PhaseRetrieval, InitializesGlobalPhaseFromSkewedPrior) {
  for (const std::string field : {"real", "complex"}) {
    const Model model = parse_model_with_arrays(
        "channel=magnitude matrix=gaussian prior=bumps inputs=256 ratio=4.0 snr_db=10 field=" + field);

    const Simulation simulated = simulate(model, 12);

    EXPECT_NEAR(simulated.mse.get_mean(), predict(model).decoder.mse, 4 * simulated.mse.get_stderr())
        << field;
    EXPECT_LT(simulated.mse.get_stderr(), 0.2 * simulated.mse.get_mean()) << field;
  }
}

TEST(PhaseRetrieval, RecoversGlobalPhaseOfDenseConstellation) {
  const std::string job =
      "channel=magnitude matrix=gaussian prior=qam256 inputs=128 ratio=4.0 snr_db=inf sampling=dense";

  EXPECT_LT(simulate(job, 24).ber.get_mean(), 2e-3);
}

TEST(PhaseRetrieval, TurboRecoversSparseSignalFromWeakInitializationWhereAmpHasNoTheory) {
  const std::string job =
      "channel=magnitude matrix=gaussian prior=bernoulli_gaussian sparsity=0.2 field=complex "
      "inputs=400 ratio=1.6 snr_db=40 sampling=dense";

  const Simulation simulated = simulate(job, 10);

  EXPECT_LT(simulated.mse.get_mean(), 1.5 * predict(parse_model(job)).decoder.mse);
  EXPECT_THAT(predict(parse_model(job + " decoder=amp")).decoder.reason, HasSubstr("heavier tails"));
}

TEST(PhaseRetrieval, ThrowsWithoutSpectralInitialization) {
  for (const char* overrides :
       {"decoder=tap", "decoder=mean_field", "decoder=standard_turbo", "start=matched_filter"}) {
    EXPECT_THAT(
        [&] {
          parse_model(phase_retrieval_job + "matrix=gaussian inputs=8 ratio=3.0 snr_db=20 " + overrides);
        },
        ThrowsMessage<InvalidInput>(HasSubstr("magnitude")));
  }
}

}  // namespace
}  // namespace haarvest::testing
