// The detectors' error rates against other tools, closed forms and large-system theory.
#include <gmock/gmock.h>

#include <fstream>

#include "haarvest/theory/prediction.hpp"
#include "tests/support/channels.hpp"

namespace haarvest::testing {
namespace {

TEST(Detectors, MatchSionnaAndItpp) {
  std::ifstream file(TESTS_DIRECTORY "/reference/mimo.csv");
  std::string line;
  std::getline(file, line);
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    SCOPED_TRACE(line);
    std::ranges::replace(line, ',', ' ');
    std::string tool, version, decoder, prior, outputs, inputs, correlation, snr_db;
    double ser = 0, ser_error = 0, ber = 0, ber_error = 0;
    std::istringstream(line) >> tool >> version >> decoder >> prior >> outputs >> inputs >> correlation >>
        snr_db >> ser >> ser_error >> ber >> ber_error;
    std::ostringstream keys;
    keys << "decoder=" << decoder << " prior=" << prior << " size=" << outputs << "x" << inputs
         << " snr_db=" << snr_db;
    keys << " matrix=" << (correlation == "0" ? "gaussian" : "kronecker")
         << " input_correlation=" << correlation << " output_correlation=" << correlation;
    const int trials = 400000 / std::stoi(inputs) / std::stoi(inputs);

    const Simulation simulated =
        simulate(keys.str() + (decoder == "ep" ? " iterations=10 damping=0.9" : ""), trials);

    EXPECT_NEAR(simulated.ser.get_mean(), ser, 4 * std::hypot(simulated.ser.get_stderr(), ser_error));
    EXPECT_NEAR(simulated.ber.get_mean(), ber, 4 * std::hypot(simulated.ber.get_stderr(), ber_error));
    if (decoder == "ep") {
      EXPECT_LE(simulate(keys.str(), trials).ber.get_mean(),
                simulated.ber.get_mean() + 2 * simulated.ber.get_stderr());
    }
  }
  EXPECT_EQ(rows, 16);
}

// Each input of zero forcing has the diversity m - n + 1 (Winters, Salz and Gitlin, 1994).
TEST(ZeroForcing, MatchesClosedFormForRayleighFading) {
  for (const auto& [size, inputs, diversity] : {std::tuple{"1x1", 1, 1}, {"4x4", 4, 1}, {"5x3", 3, 3}}) {
    const double snr = std::pow(10.0, 0.6) / inputs, mu = std::sqrt(snr / (1 + snr));
    double sum = 0, binomial = 1;
    for (int k = 0; k < diversity; binomial *= (diversity + k) / (k + 1.0), ++k)
      sum += binomial * std::pow((1 + mu) / 2, k);

    const Simulation simulated = simulate(
        std::string("matrix=gaussian prior=bpsk field=complex snr_db=6 decoder=zf size=") + size, 100000);

    EXPECT_NEAR(simulated.ber.get_mean(), std::pow((1 - mu) / 2, diversity) * sum,
                4 * simulated.ber.get_stderr())
        << size;
  }
}

TEST(Detectors, MatchLargeSystemTheory) {
  for (const std::string keys :
       {"decoder=zf prior=qam16 size=96x48 snr_db=12", "decoder=ep prior=qpsk size=72x48 snr_db=4",
        "decoder=ep prior=psk8 size=96x48 snr_db=8 matrix=wbes",
        "decoder=ep prior=bpsk size=200x100 snr_db=8 channel=sign",
        "decoder=ep prior=bpsk size=120x100 snr_db=9 power_spread_db=20"}) {
    const Model model = parse_model("matrix=gaussian " + keys);
    const DecoderPrediction theory = predict(model).decoder;

    const Simulation simulated = simulate(model, 96);

    // A system of 100 unknowns deviates from the large-system limit by a few per cent.
    EXPECT_NEAR(simulated.mse.get_mean(), theory.mse, 4 * simulated.mse.get_stderr() + 0.03 * theory.mse)
        << keys;
    EXPECT_NEAR(simulated.ser.get_mean(), theory.ser, 4 * simulated.ser.get_stderr() + 0.03 * theory.ser)
        << keys;
  }
}

TEST(Ep, RecoversASparseSignalWithoutNoise) {
  const Simulation simulated = simulate(
      "matrix=gaussian prior=bernoulli_gaussian sparsity=0.1 support=fixed size=20x32 snr_db=inf decoder=ep",
      100);

  EXPECT_LT(simulated.mse.get_mean(), 1e-15);
  EXPECT_EQ(simulated.unconverged, 0);
}

TEST(Ep, LearnsFromMismatchedInitialValues) {
  const std::string job =
      "matrix=gaussian prior=bernoulli_gaussian sparsity=0.1 size=48x64 snr_db=30 decoder=ep ";
  const double matched = simulate(job, 64).mse.get_mean();

  for (const char* keys :
       {"learn=noise", "learn=prior", "learn=both assumed_snr_db=0 assumed_sparsity=0.6"}) {
    EXPECT_LT(simulate(job + keys, 64).mse.get_mean(), 1.12 * matched) << keys;  // 0.5 dB
  }
}

Model make_file_model(Array matrices, const std::string& keys) {
  Parameters parameters = parse_parameters("matrix=file matrix_file=own " + keys);
  parameters.arrays["own"] = std::make_shared<Array>(std::move(matrices));
  return make_model(parameters);
}

TEST(Ep, MatchesTurboOnShortSparseSignalWithQuantization) {
  for (const std::string keys : {"size=6x12 channel=sign", "size=6x12 channel=quantizer bits=3",
                                 "size=64x8 channel=quantizer bits=3"}) {
    const std::string job = "matrix=gaussian prior=bernoulli_gaussian sparsity=0.1 snr_db=40 " + keys;

    const Simulation ep = simulate(job + " decoder=ep", 500), turbo = simulate(job, 500);

    EXPECT_LT(ep.mse.get_mean(), 1.1 * turbo.mse.get_mean() + 3 * turbo.mse.get_stderr()) << keys;
    EXPECT_EQ(ep.diverged + turbo.diverged, 0) << keys;
  }
}

TEST(Ep, DecodesCorrelatedChannelsOnWhichLmmseFails) {
  const Array multipath = draw_matrices("rays", 200, 16, 16, Field::complex);

  EXPECT_LT(simulate(make_file_model(multipath, "prior=qam16 snr_db=45 decoder=ep"), 4000).ber.get_mean(),
            3e-4);
  EXPECT_GT(simulate(make_file_model(multipath, "prior=qam16 snr_db=45 decoder=lmmse"), 400).ber.get_mean(),
            1e-2);
}

// With probability ½ the two equal columns carry opposite symbols, and each decision is then random.
TEST(Detectors, ReachErrorFloorOfDuplicateColumns) {
  Array matrix{{1, 6, 4}, std::vector<double>(24)};
  Random(digest("equal columns"), 0).normal(matrix.values);
  for (Index row = 0; row < 6; ++row) matrix.values[4 * row + 2] = matrix.values[4 * row];

  for (const std::string decoder : {"exact", "ml", "k_best", "ep", "mmse_sic", "lmmse", "zf"}) {
    for (const char* snr : {" snr_db=inf", " snr_db=300", " snr_db=250", " snr_db=100"}) {
      const Simulation simulated =
          simulate(make_file_model(matrix, "prior=bpsk decoder=" + decoder + snr), 4000);

      EXPECT_NEAR(simulated.ber.get_mean(), 0.125, 4 * simulated.ber.get_stderr()) << decoder << snr;
    }
  }
}

TEST(Detectors, ConfineErrorsToZeroColumn) {
  Array matrices{{5, 32, 8}, std::vector<double>(5 * 32 * 8 * 2), Field::complex};
  Random(digest("blocked"), 0).normal(matrices.values);
  for (std::size_t k = 6; k < matrices.values.size(); k += 16)
    matrices.values[k] = matrices.values[k + 1] = 0;

  for (const std::string decoder : {"ml", "k_best", "ep", "mmse_sic", "lmmse", "zf"}) {
    const Simulation simulated =
        simulate(make_file_model(matrices, "prior=qpsk snr_db=30 decoder=" + decoder), 1000);

    EXPECT_NEAR(simulated.ber.get_mean(), 1.0 / 16, 4 * simulated.ber.get_stderr()) << decoder;
    EXPECT_EQ(simulated.diverged + simulated.unconverged, 0) << decoder;
  }
}

TEST(Ml, ReturnsBestVectorAtNodeLimit) {
  const TrialResult outcome =
      make_experiment(parse_model("matrix=gaussian prior=qam64 size=24x24 snr_db=18 decoder=ml"))->run(0);

  EXPECT_TRUE(outcome.unconverged);
  EXPECT_FALSE(outcome.diverged);
  EXPECT_LT(outcome.mse.back(), 0.5);
}

TEST(Detectors, HaveNoSizeLimitInTheoryOnlyJobs) {
  const std::string job = "matrix=gaussian prior=qpsk ratio=2 snr_db=5 trials=0 decoder=";

  EXPECT_EQ(predict(parse_model(job + "ep")).decoder.ber, predict(parse_model(job + "turbo")).decoder.ber);
  EXPECT_TRUE(std::isnan(predict(parse_model(job + "ml")).decoder.ber));
}

TEST(Detectors, ThrowOnUnsupportedModels) {
  for (const auto& [keys, expected_message] : {std::pair{"decoder=zf size=3x4", "outputs"},
                                               {"decoder=zf channel=sign", "awgn"},
                                               {"decoder=ml channel=sign", "awgn"},
                                               {"decoder=k_best prior=gaussian", "discrete"},
                                               {"decoder=mmse_sic prior=gaussian", "discrete"},
                                               {"decoder=ml size=300x300", "256"},
                                               {"decoder=ep size=100000x100000", "8192"}}) {
    const std::string job = std::string("matrix=gaussian prior=qpsk size=4x4 snr_db=10 ") + keys;
    EXPECT_THAT([&] { parse_model(job); },
                ::testing::ThrowsMessage<InvalidInput>(::testing::HasSubstr(expected_message)))
        << keys;
  }
}

}  // namespace
}  // namespace haarvest::testing
