// The theory of mismatched models, the LASSO and the oracle, against references, closed forms and simulation.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "haarvest/experiment/parameter_sweep.hpp"
#include "haarvest/priors/generic.hpp"
#include "haarvest/theory/lasso_theory.hpp"
#include "haarvest/theory/linear_step.hpp"
#include "haarvest/theory/mismatched_denoiser.hpp"
#include "haarvest/theory/prediction.hpp"
#include "haarvest/theory/soft_threshold.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

using ::testing::HasSubstr;

const std::string sparse = "matrix=gaussian prior=bernoulli_gaussian sparsity=0.1 inputs=4000 ratio=0.5 ";

DecoderPrediction predict_decoder(const std::string& settings) {
  return predict(parse_model(settings)).decoder;
}

void expect_matches_theory(const Model& model, int trials) {
  const DecoderPrediction theory = predict(model).decoder;
  const Simulation simulation = simulate(model, trials);
  EXPECT_NEAR(simulation.mse.get_mean(), theory.mse, 4 * simulation.mse.get_stderr());
  EXPECT_LT(simulation.mse.get_stderr(), 0.05 * theory.mse);
  if (model.prior->bits() > 0) {
    EXPECT_NEAR(simulation.ber.get_mean(), theory.ber, 4 * simulation.ber.get_stderr());
  }
}

TEST(Mismatch, TheoryMatchesReferenceAndSimulation) {
  std::ifstream file(TESTS_DIRECTORY "/reference/unmatched.csv");
  std::string header;
  file >> header;
  int rows = 0;
  for (std::string line; file >> line; ++rows) {
    std::istringstream columns(header), cells(line);
    std::string settings;
    for (std::string column, cell; std::getline(columns, column, ',') && std::getline(cells, cell, ',');) {
      if (!cell.empty()) settings += column.append("=").append(cell).append(" ");
    }
    SCOPED_TRACE(settings);
    const Parameters row = parse_parameters(settings);
    const Model model = make_model(row);

    const DecoderPrediction prediction = predict(model).decoder;

    EXPECT_NEAR(prediction.mse / row.real("theory_mse"), 1, 1e-6);
    if (row.has("theory_ber")) {
      EXPECT_NEAR(prediction.ber / row.real("theory_ber"), 1, 1e-6);
    }
    expect_matches_theory(model, 12);
  }
  EXPECT_EQ(rows, 12);
}

TEST(LinearStep, HasTheMomentsOfItsEigenvalues) {
  // With zero singular values, no trace tends to 0 with the regulariser.
  for (const std::vector<double>& singular : {std::vector<double>{1, 2, 5}, {0, 1, 3}}) {
    for (const double beta : {0.5, 2.0}) {
      const auto spectrum = make_singular_value_spectrum(beta, singular);
      const double weight = std::min(1.0, 1 / beta) / 3;
      const double unit =
          1 / (beta * weight * (singular[0] + singular[1] * singular[1] + singular[2] * singular[2]));
      for (const double rho : {1e-20, 1e-5, 0.3, 1e4, 1e20}) {
        double mean = 0, square = 0, noise = 0;
        for (const double value : singular) {
          const double eigenvalue = unit * value * value, fraction = eigenvalue / (eigenvalue + rho);
          mean += weight * fraction;
          square += weight * fraction * fraction;
          noise += weight * fraction / (eigenvalue + rho);
        }

        const LinearStep step = analyze_linear_step(*spectrum, rho);

        EXPECT_NEAR(step.noise_gain * mean * mean / noise, 1, 1e-4) << beta << ' ' << rho;
        EXPECT_NEAR(step.interference_gain, square / (mean * mean) - 1, 1e-4) << beta << ' ' << rho;
      }
    }
  }
}

TEST(MismatchedDenoiser, AttainsMmseWhenMatched) {
  for (const char* prior : {"bpsk", "qam16", "psk8", "bpsk field=complex", "bernoulli_gaussian sparsity=0.01",
                            "bernoulli_gaussian sparsity=0.3 field=complex"}) {
    const Model model = parse_model(sparse + "snr_db=0 prior=" + prior);
    const MismatchedDenoiser denoiser(*model.prior, *model.prior, model.field);
    for (const double noise : {1e4, 1.0, 0.05}) {
      const double mmse = model.prior->mmse(1 / noise);

      EXPECT_NEAR(denoiser.compute_response({noise, noise}).error / mmse, 1, 1e-6) << prior << ' ' << noise;
      EXPECT_NEAR(denoiser.compute_response({noise, noise}).slope * noise / mmse, 1, 1e-6)
          << prior << ' ' << noise;
    }
  }
}

// A factor with any imaginary part breaks the symmetry, and so integrates over the full plane.
TEST(MismatchedDenoiser, HalfPlaneIntegralMatchesFullPlane) {
  for (const char* priors : {"psk8 assumed_prior=qam16", "qam16 assumed_prior=psk8",
                             "psk8 assumed_prior=gaussian", "gaussian field=complex assumed_prior=psk8"}) {
    const Model model = parse_model(std::string("matrix=gaussian size=8x8 snr_db=0 prior=") + priors);
    const MismatchedDenoiser denoiser(*model.prior, *model.assumed.prior, model.field);
    ASSERT_TRUE(denoiser.needs_planar_integral()) << priors;

    const auto half = denoiser.compute_response({0.2, 0.3}),
               full = denoiser.compute_response({0.2, 0.3}, {1, 1e-100});

    EXPECT_NEAR(half.error / full.error, 1, 1e-6) << priors;
    EXPECT_NEAR(half.slope / full.slope, 1, 1e-6) << priors;
  }
}

TEST(Mismatch, TendsToTheMatchedTheory) {
  for (const char* model :
       {"snr_db=20", "snr_db=150 matrix=wbes", "snr_db=-60", "prior=qam16 ratio=1.2 snr_db=14",
        "prior=pam4 ratio=2 snr_db=8 power_spread_db=20", "prior=gaussian ratio=3 snr_db=90"}) {
    for (const char* decoder : {"turbo", "standard_turbo", "tap", "lmmse"}) {
      const Parameters keys = parse_parameters(sparse + model + " decoder=" + decoder);
      SCOPED_TRACE(std::string(model) + " " + decoder);

      const DecoderPrediction matched = predict(make_model(keys)).decoder;
      const DecoderPrediction perturbed =
          predict(make_model(keys.with("assumed_snr_db", keys.real("snr_db") + 1e-7))).decoder;

      EXPECT_NEAR(perturbed.mse / matched.mse, 1, 1e-5);
      EXPECT_NEAR(perturbed.aligned_nmse / matched.aligned_nmse, 1, 1e-5);
      ASSERT_EQ(perturbed.mse_trace.empty(), matched.mse_trace.empty());
      for (std::size_t i = 0; i < std::min(perturbed.mse_trace.size(), matched.mse_trace.size()); ++i) {
        EXPECT_NEAR(perturbed.mse_trace[i] / matched.mse_trace[i], 1, 1e-5);
      }
      if (!std::isnan(matched.ber)) {
        EXPECT_NEAR(perturbed.ber / matched.ber, 1, 1e-5);
        EXPECT_NEAR(perturbed.ser / matched.ser, 1, 1e-5);
      }
    }
  }
}

TEST(Mismatch, EachDecoderMatchesStateEvolution) {
  for (const char* settings :
       {"snr_db=20 assumed_sparsity=0.02 decoder=amp", "snr_db=20 assumed_snr_db=12 decoder=tap matrix=wbes",
        "snr_db=20 assumed_snr_db=5 decoder=standard_turbo",
        "snr_db=5 assumed_snr_db=15 decoder=lmmse matrix=wbes",
        "snr_db=20 assumed_snr_db=14 assumed_sparsity=0.3 power_spread_db=15 damping=0.3",
        "prior=qam16 assumed_prior=gaussian ratio=2 snr_db=10 inputs=1000",
        "prior=psk8 ratio=1.5 snr_db=6 assumed_snr_db=4 inputs=1000",
        "prior=bpsk ratio=1.5 snr_db=3 assumed_snr_db=0 decoder=ep inputs=128"}) {
    SCOPED_TRACE(settings);
    expect_matches_theory(parse_model(sparse + settings), 30);
  }
}

TEST(Mismatch, TraceMatchesSimulation) {
  const Model model = parse_model(sparse +
                                  "matrix=dft inputs=16384 snr_db=25 assumed_snr_db=15 assumed_sparsity=0.3 "
                                  "iterations=6 tolerance=0");
  const std::vector<double> trace = predict(model).decoder.mse_trace;
  ASSERT_EQ(trace.size(), 6);
  std::vector<SampleMean> simulated(trace.size());
  const auto experiment = make_experiment(model);
  for (int trial = 0; trial < 30; ++trial) {
    const TrialResult& outcome = experiment->run(trial);
    for (std::size_t i = 0; i < trace.size(); ++i) simulated[i].add(outcome.mse[i]);
  }

  for (std::size_t i = 0; i < trace.size(); ++i)
    EXPECT_NEAR(simulated[i].get_mean(), trace[i], 4 * simulated[i].get_stderr());
}

TEST(Mismatch, IsNanWhereDecoderDoesNotConverge) {
  const std::string overconfident =
      sparse + "inputs=2000 snr_db=20 assumed_snr_db=40 assumed_sparsity=0.3 iterations=60 ";

  for (const char* damping : {"", "damping=0.5"}) {
    const DecoderPrediction prediction = predict_decoder(overconfident + damping);
    EXPECT_TRUE(std::isnan(prediction.mse));
    EXPECT_TRUE(prediction.mse_trace.empty());
    EXPECT_THAT(prediction.reason, HasSubstr("does not converge"));
    EXPECT_EQ(simulate(overconfident + damping, 3).unconverged, 3);
  }
  // Without damping the estimate does not converge either, but its MSE follows state evolution.
  expect_matches_theory(parse_model(overconfident + "damping=0"), 12);
}

TEST(Mismatch, IsNanWhereTrialsDiverge) {
  const std::string job =
      sparse + "sparsity=0.3 snr_db=20 assumed_sparsity=0.003 assumed_snr_db=60 damping=0 iterations=30";

  const DecoderPrediction prediction = predict_decoder(job);

  EXPECT_GT(simulate(job, 4).diverged, 0);
  EXPECT_TRUE(std::isnan(prediction.mse));
  EXPECT_LT(prediction.mse_trace.at(0), 1);
  EXPECT_TRUE(std::isnan(prediction.mse_trace.back()));
}

TEST(Mismatch, PreservesOptimumAndIsNanWhereUnsupported) {
  const std::string job = sparse + "snr_db=20 ";
  EXPECT_EQ(predict(parse_model(job + "assumed_sparsity=0.5")).replica_mse,
            predict(parse_model(job)).replica_mse);
  for (const char* settings :
       {"channel=sign assumed_snr_db=10", "channel=quantizer bits=3 assumed_channel=awgn",
        "decoder=tap matrix=haar condition=10 assumed_snr_db=24",
        "decoder=amp matrix=wbes assumed_sparsity=0.2"}) {
    const DecoderPrediction prediction = predict_decoder(job + settings);
    EXPECT_TRUE(std::isnan(prediction.mse)) << settings;
    EXPECT_FALSE(prediction.reason.empty()) << settings;
  }
}

/// A user-defined prior without theory: one positive level with probability `duty`, and otherwise 0.
struct Pulses : GenericPrior<Pulses> {
  explicit Pulses(double fraction) : duty(fraction), level(1 / std::sqrt(fraction)) {}
  std::complex<double> mean() const override { return duty * level; }

  template <class Real>
  void draw_array(Random& random, std::span<Real> x) const {
    for (Real& entry : x) entry = static_cast<Real>(random.uniform() < duty ? level : 0);
  }

  template <class Real>
  double denoise_array(std::span<const Real> observations, double noise, std::span<Real> estimate) const {
    double variance = 0;
    for (std::size_t i = 0; i < observations.size(); ++i) {
      const double on = 1 / (1 + (1 - duty) / duty * std::exp(level * (level / 2 - observations[i]) / noise));
      estimate[i] = static_cast<Real>(on * level);
      variance += on * (1 - on) / duty;
    }
    return variance / static_cast<double>(observations.size());
  }

  double duty, level;
};

const Registration<Prior> pulses({.name = "pulses",
                                  .help = "on or off",
                                  .keys = {{.name = "duty", .help = "the share that is on", .fallback = 0.5}},
                                  .field = Field::real},
                                 [](const Model& model) {
                                   return std::make_shared<Pulses>(model.parameters.real("duty"));
                                 });

TEST(AssumedKeys, ChangeTheEstimateButNoDraw) {
  const std::pair<const char*, const char*> cases[] = {{"", "assumed_snr_db=3"},
                                                       {"", "assumed_sparsity=0.7"},
                                                       {"", "assumed_prior=gaussian"},
                                                       {"channel=quantizer bits=3", "assumed_channel=awgn"},
                                                       {"prior=pulses", "assumed_duty=0.3"}};
  for (const char* size : {"inputs=16 ", "inputs=100 ", "inputs=100 sampling=dense "}) {
    for (const auto& [truth, assumption] : cases) {
      const std::string job = sparse + "sparsity=0.3 snr_db=10 " + size + truth + " ";

      const Replay matched = make_experiment(parse_model(job))->replay(3);
      const Replay mismatched = make_experiment(parse_model(job + assumption))->replay(3);

      EXPECT_EQ(mismatched.x.values, matched.x.values) << job << assumption;
      EXPECT_EQ(mismatched.y.values, matched.y.values) << job << assumption;
      EXPECT_NE(mismatched.estimate.values, matched.estimate.values) << job << assumption;
    }
  }
}

TEST(AssumedKeys, SupportUserDefinedPrior) {
  const std::string job = sparse + "prior=pulses duty=0.3 ratio=1 snr_db=6 ";
  EXPECT_LT(simulate(job, 4).mse.get_mean(), 0.9 * simulate(job + "assumed_duty=0.6", 4).mse.get_mean());
  EXPECT_THAT(predict_decoder(job + "assumed_duty=0.6").reason, HasSubstr("components"));

  // As the assumed prior, it needs only its denoiser.
  expect_matches_theory(parse_model(sparse + "prior=bpsk assumed_prior=pulses ratio=2 snr_db=0"), 12);
}

TEST(SoftThreshold, MatchesASumOverDraws) {
  const std::vector<MixtureComponent> components = {{0.5, 0, 0, 0}, {0.2, -1.5, 0, 0}, {0.3, 0.5, 0, 1.2}};
  for (const Field field : {Field::real, Field::complex}) {
    for (const auto& [threshold, noise] : {std::pair{0.4, 0.1}, {3.0, 2.0}, {0.02, 1e-3}}) {
      Random random(digest("soft"), 0);
      std::vector<double> normals(200000);
      random.normal(normals, std::sqrt(1.0 / get_dimensions(field)));
      const auto normal = [&](std::size_t i) {
        return std::complex(normals[i], field == Field::real ? 0 : normals[i + 1]);
      };
      SampleMean error, slope;
      for (std::size_t i = 0; i < normals.size(); i += 4) {
        const double choice = random.uniform();
        const MixtureComponent& from = components[choice < 0.5 ? 0 : choice < 0.7 ? 1 : 2];
        const auto x = from.re + std::sqrt(from.variance) * normal(i),
                   r = x + std::sqrt(noise) * normal(i + 2);
        const double shrinkage = std::max(1 - threshold / std::abs(r), 0.0);
        error.add(std::norm(shrinkage * r - x));
        slope.add(shrinkage == 0 ? 0 : field == Field::real ? 1 : (1 + shrinkage) / 2);
      }

      const SoftThreshold::Means means = SoftThreshold(components, field).compute_means(threshold, noise);

      EXPECT_NEAR(means.error, error.get_mean(), 4 * error.get_stderr());
      EXPECT_NEAR(means.slope, slope.get_mean(), 4 * slope.get_stderr());
    }
  }
}

TEST(LassoTheory, DefaultPenaltyMinimisesMse) {
  for (const char* settings :
       {"snr_db=30", "snr_db=0", "snr_db=200", "snr_db=60 sparsity=0.4", "snr_db=20 ratio=3",
        "snr_db=40 matrix=haar condition=1000", "snr_db=30 matrix=kronecker output_correlation=0.99",
        "snr_db=20 field=complex power_spread_db=20"}) {
    const Parameters keys = parse_parameters(sparse + "decoder=lasso " + settings);
    const double penalty = select_lasso_penalty(make_model(keys)),
                 best = predict(make_model(keys)).decoder.mse;

    for (const double factor : {1e-4, 1e-2, 0.5, 0.98, 1.02, 2.0, 100.0}) {
      EXPECT_GT(predict(make_model(keys.with("penalty", factor * penalty))).decoder.mse, best * (1 - 1e-9))
          << settings << ' ' << factor;
    }
  }
}

TEST(LassoTheory, HasItsLimitsInClosedForm) {
  EXPECT_NEAR(predict_decoder(sparse + "decoder=lasso snr_db=20 penalty=1e6").mse, 1, 1e-12);
  // Least squares on a Gaussian matrix has the error σ² β/(1 - β).
  EXPECT_NEAR(predict_decoder(sparse + "decoder=lasso snr_db=20 penalty=0 ratio=2").mse, 0.01, 1e-9);
  EXPECT_EQ(predict_decoder(sparse + "decoder=lasso snr_db=inf ratio=0.33").mse, 0);
  EXPECT_GT(predict_decoder(sparse + "decoder=lasso snr_db=inf ratio=0.327").mse, 1e-4);
}

TEST(Baselines, MatchStateEvolution) {
  for (const char* settings :
       {"decoder=lasso snr_db=20 power_spread_db=20",
        "decoder=lasso snr_db=20 matrix=haar condition=100 inputs=2000",
        "decoder=lasso snr_db=20 assumed_snr_db=10 matrix=dct",
        "decoder=lasso snr_db=inf ratio=0.2 matrix=dft", "decoder=oracle snr_db=20",
        "decoder=oracle snr_db=10 matrix=haar condition=100 power_spread_db=10 inputs=2000",
        "decoder=oracle snr_db=10 assumed_snr_db=0 matrix=dft",
        "decoder=oracle snr_db=inf ratio=0.05 matrix=dct"}) {
    SCOPED_TRACE(settings);
    expect_matches_theory(parse_model(sparse + "support=fixed " + settings), 20);
  }
}

TEST(OracleTheory, IsRidgeRegressionOnTheSupport) {
  // 400 of the columns, with entries of variance 10 and the noise 0.01.
  const double load = 0.2, rho = 0.01 / 10 * 2, gap = 1 - load + rho;
  const double expected_mse = 2 * rho / (gap + std::sqrt(gap * gap + 4 * load * rho));

  EXPECT_NEAR(predict_decoder(sparse + "decoder=oracle snr_db=20").mse / expected_mse, 1, 1e-9);
}

TEST(OracleTheory, NoiselessMseIsRankDeficit) {
  for (const double sparsity : {0.3, 0.5, 0.8}) {
    const Parameters keys = parse_parameters(sparse + "decoder=oracle snr_db=inf").with("sparsity", sparsity);
    EXPECT_NEAR(predict(make_model(keys)).decoder.mse, std::max(1 - 0.5 / sparsity, 0.0), 1e-7) << sparsity;
  }
}

double find_threshold_along(const std::string& settings, const std::string& key, double low, double high) {
  return find_transitions(parse_parameters(sparse + "snr_db=inf " + settings), key, low, high).thresholds.l1;
}

TEST(ThresholdL1, IsTheCurveOfDonohoAndTanner) {
  EXPECT_NEAR(find_threshold_along("", "ratio", 0.05, 1), 0.32879, 5e-6);
  EXPECT_NEAR(find_threshold_along("field=complex", "ratio", 0.05, 1), 0.27861, 5e-6);
  EXPECT_NEAR(find_threshold_along("sparsity=0.4 matrix=wbes", "ratio", 0.05, 2), 0.74974, 5e-6);
  EXPECT_NEAR(find_threshold_along("sparsity=0.4 matrix=dft", "ratio", 0.05, 1), 0.70879, 5e-6);
  EXPECT_NEAR(find_threshold_along("ratio=0.74974", "sparsity", 0.3, 0.5), 0.4, 1e-5);
  EXPECT_NEAR(find_threshold_along("sparsity=0.4 matrix=dft", "ratio", 0.05, 30), 0.70879,
              5e-6);  // dft ends at 1
  EXPECT_TRUE(std::isnan(find_threshold_along("ratio=1.5", "sparsity", 0.1, 1)));
  EXPECT_TRUE(std::isnan(find_threshold_along("", "ratio", 0.4, 1)));
  EXPECT_TRUE(std::isnan(find_threshold_along("", "snr_db", 0, 50)));
  EXPECT_TRUE(std::isnan(find_threshold_along("prior=bpsk", "ratio", 0.1, 1)));
  EXPECT_TRUE(std::isnan(find_threshold_along("channel=sign", "ratio", 0.1, 1)));
}

TEST(ThresholdL1, IsWhereBasisPursuitStartsToSucceed) {
  for (const char* settings : {"matrix=dct", "matrix=dft", "matrix=dct sparsity=0.4",
                               "matrix=dft sparsity=0.4", "matrix=dct power_spread_db=20"}) {
    const double threshold = find_threshold_along(settings, "ratio", 0.05, 1);
    for (const double offset : {-0.03, 0.03}) {
      const Parameters keys =
          parse_parameters(sparse + "inputs=4096 snr_db=inf decoder=lasso support=fixed " + settings);
      const auto experiment = make_experiment(make_model(keys.with("ratio", threshold + offset)));
      for (int trial = 0; trial < 3; ++trial) {
        EXPECT_EQ(experiment->run(trial).mse.back() < 1e-6, offset > 0) << settings << ' ' << offset;
      }
    }
  }
}

}  // namespace
}  // namespace haarvest::testing
