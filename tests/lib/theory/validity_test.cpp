// A prediction either matches simulation or is NaN with a reason.
#include <gtest/gtest.h>

#include <numbers>

#include "haarvest/experiment/parameter_sweep.hpp"
#include "haarvest/matrices/datasets/dataset_theory.hpp"
#include "haarvest/numeric/special.hpp"
#include "haarvest/theory/large_system_limit.hpp"
#include "haarvest/theory/prediction.hpp"
#include "haarvest/theory/replica.hpp"
#include "tests/lib/matrices/datasets.hpp"

namespace haarvest::testing {
namespace {

constexpr Field real = Field::real, complex = Field::complex;

/// `bias` is the relative tolerance for finite-size effects.
void expect_matches_theory(const SampleMean& simulated, double predicted, double bias = 0.03) {
  EXPECT_NEAR(simulated.get_mean(), predicted, 4 * simulated.get_stderr() + bias * predicted);
}

void expect_no_theory(const Parameters& parameters, const std::string& reason) {
  const Prediction prediction = predict(make_model(parameters));
  EXPECT_TRUE(std::isnan(prediction.decoder.mse) && std::isnan(prediction.decoder.ber)) << reason;
  EXPECT_TRUE(prediction.decoder.mse_trace.empty()) << reason;
  EXPECT_NE(prediction.decoder.reason.find(reason), std::string::npos) << prediction.decoder.reason;
}

/// Column powers that are uniform over 20 dB.
Matrix<Complex> draw_near_far_matrix(Index index) {
  Matrix<Complex> matrix = draw_gaussian_matrix(complex, 128, 64, index);
  Random random(digest("near and far"), index);
  for (auto column : matrix.colwise()) column *= std::pow(0.1, random.uniform());
  return matrix;
}

Matrix<Complex> correlate_columns(Matrix<Complex> matrix, double correlation) {
  for (Index i = 1; i < matrix.cols(); ++i) {
    matrix.col(i) =
        correlation * matrix.col(i - 1) + std::sqrt(1 - correlation * correlation) * matrix.col(i);
  }
  return matrix;
}

TEST(FileTheory, AveragesOverDataset) {
  const auto matrix = [](Index k) {
    return Matrix<Complex>(draw_gaussian_matrix(real, 256, 128, k) / (1.0 + k));
  };
  const Parameters dataset = make_dataset_parameters("prior=bpsk snr_db=8", real, 2, matrix);

  const Prediction both = predict(make_model(dataset));

  double mean = 0;
  for (const Index k : {0, 1}) {
    const double power = 2 * matrix(k).squaredNorm() / (matrix(0).squaredNorm() + matrix(1).squaredNorm());
    const Parameters single =
        make_matrix_parameters("prior=bpsk", real, matrix(k)).with("snr_db", 8 + 10 * std::log10(power));
    mean += predict(make_model(single)).decoder.ber / 2;
  }
  EXPECT_NEAR(both.decoder.ber / mean, 1, 1e-9);
  EXPECT_NEAR(both.decoder.ber_trace.back() / mean, 1, 1e-8);
  EXPECT_NEAR(both.replica_ber / mean, 1, 1e-9);
  expect_matches_theory(simulate(make_model(dataset), 600).ber, mean);
}

TEST(FileTheory, MatchesSimulationWithUnequalPowersAndZeroColumn) {
  const Parameters dataset = make_dataset_parameters("prior=qam16 snr_db=15", complex, 8, [](Index k) {
    Matrix<Complex> matrix = draw_near_far_matrix(k);
    matrix.col(k).setZero();
    return matrix;
  });
  for (const char* decoder : {"turbo", "tap", "lmmse"}) {
    SCOPED_TRACE(decoder);
    const Model model = make_model(dataset.with("decoder", decoder));

    const DecoderPrediction prediction = predict(model).decoder;

    const Simulation simulation = simulate(model, 400);
    expect_matches_theory(simulation.ber, prediction.ber);
    expect_matches_theory(simulation.ser, prediction.ser);
    expect_matches_theory(simulation.mse, prediction.mse);
  }
  expect_no_theory(dataset.with("damping", 0.2), "unequal column norms");
  expect_no_theory(dataset.with("channel", "sign"), "identically distributed outputs");
}

TEST(FileTheory, ClustersSimilarMatricesOfLargeDataset) {
  constexpr Index count = 3 * DatasetTheory::max_systems;
  // Weak and strong matrices, every other one with unequal rows and so another spectrum.
  const auto matrix = [](Index k) {
    Matrix<Complex> entries = draw_gaussian_matrix(real, 64, 48, k);
    if (k % 2 == 0) entries.topRows(32) *= 0.2;
    return Matrix<Complex>(entries.normalized() * std::pow(0.3, static_cast<double>(k) / count));
  };
  const Model model = make_model(make_dataset_parameters("prior=bpsk snr_db=10", real, count, matrix));

  const double pooled = predict(model).decoder.ber;

  double power = 0, mean = 0;
  for (Index k = 0; k < count; ++k) power += matrix(k).squaredNorm() / count;
  for (Index k = 0; k < count; ++k) {
    const double snr_db = 10 + 10 * std::log10(matrix(k).squaredNorm() / power);
    const Model single =
        make_model(make_matrix_parameters("prior=bpsk iterations=1", real, matrix(k)).with("snr_db", snr_db));
    mean += single.forecast(single).ber / count;
  }
  EXPECT_EQ(model.ensemble->get_large_systems({}).systems.size(), DatasetTheory::max_systems);
  EXPECT_NEAR(pooled / mean, 1, 0.005);
}

TEST(FileTheory, IsNanForStructuredOrSmallMatrices) {
  const std::string job = "prior=qpsk snr_db=10";
  const Matrix<Complex> half = draw_gaussian_matrix(real, 100, 50);
  Matrix<Complex> duplicated(100, 100), blocks = Matrix<Complex>::Zero(100, 200), low_pass(60, 120);
  duplicated << half, half;
  blocks.topLeftCorner(25, 100) = draw_gaussian_matrix(real, 25, 100);
  blocks.bottomRightCorner(75, 100) = draw_gaussian_matrix(real, 75, 100);
  for (Index i = 0; i < low_pass.size(); ++i)
    low_pass(i) = std::polar(1.0, std::numbers::pi / 60 * (i % 60) * Index{i / 60});

  for (const Matrix<Complex>& matrix :
       {correlate_columns(draw_gaussian_matrix(complex, 96, 64), 0.4), duplicated, blocks, low_pass}) {
    const Parameters parameters = make_matrix_parameters(job, complex, matrix);
    expect_no_theory(parameters, "structured columns");
    EXPECT_TRUE(std::isnan(predict(make_model(parameters)).replica_mse));
    EXPECT_TRUE(find_transitions(parameters, "snr_db", 0, 40).jumps.empty());
  }
  expect_no_theory(make_matrix_parameters(job, complex, draw_gaussian_matrix(complex, 64, 8)), "too small");
  expect_no_theory(make_matrix_parameters(job + " channel=sign", real, Matrix<Complex>::Identity(64, 64)),
                   "mix many inputs");
}

TEST(FileTheory, ThresholdIsThatOfLowestPowerMatrix) {
  const auto matrix = [](Index k) {
    return Matrix<Complex>(draw_gaussian_matrix(real, 50, 96, k).normalized() / (1.0 + k));
  };

  const Transitions both =
      find_transitions(make_dataset_parameters("prior=bpsk snr_db=0.5", real, 2, matrix), "snr_db", 5, 50);

  const Transitions weak =
      find_transitions(make_matrix_parameters("prior=bpsk snr_db=0.5", real, matrix(1)), "snr_db", 5, 50);
  EXPECT_NEAR(both.thresholds.algorithmic, weak.thresholds.algorithmic - 10 * std::log10(0.4), 1e-5);
  EXPECT_EQ(both.jumps.size(), 2 * weak.jumps.size());
}

// Scaling H and the noise together scales the magnitudes, and changes nothing else.
TEST(FileTheory, PhaseRetrievalUsesPerMatrixPower) {
  const auto matrix = [](Index k) {
    return Matrix<Complex>(draw_gaussian_matrix(real, 400, 200, k).normalized() *
                           std::sqrt(k == 0 ? 0.97 : 1.03));
  };
  const Parameters single = make_matrix_parameters("prior=bpsk channel=magnitude", real, matrix(0));

  const Model model =
      make_model(make_dataset_parameters("prior=bpsk channel=magnitude snr_db=8", real, 2, matrix));

  const LargeSystem weaker = get_large_systems(model).systems.at(0);
  const Model scaled = make_model(single.with("snr_db", 8 + 10 * std::log10(0.97)));
  EXPECT_NEAR(0.97 * solve_replica(model, weaker).snr /
                  solve_replica(scaled, get_large_systems(scaled).systems.at(0)).snr,
              1, 1e-8);
  EXPECT_LT(predict(model).decoder.mse, 0.01);
}

TEST(FileTheory, LinearMseAndScalarBerHoldForAnyMatrix) {
  const auto matrix = [](Index k) {
    return Matrix<Complex>(correlate_columns(draw_gaussian_matrix(complex, 4, 3, k), 0.9) *
                           static_cast<double>(1 + k % 3));
  };
  constexpr Index count = 40;
  constexpr double noise_variance = 0.1;
  const Parameters dataset =
      make_dataset_parameters("prior=qpsk snr_db=10 decoder=lmmse", complex, count, matrix);

  const Prediction lmmse = predict(make_model(dataset)),
                   zf = predict(make_model(dataset.with("decoder", "zf")));

  double power = 0, mse = 0, zf_mse = 0, ber = 0;
  for (Index k = 0; k < count; ++k) power += matrix(k).squaredNorm() / (4 * count);
  for (Index k = 0; k < count; ++k) {
    const Matrix<Complex> gram = matmul(matrix(k).adjoint(), matrix(k)) / (power * noise_variance);
    mse += invert_matrix(gram + Matrix<Complex>::Identity(3, 3)).trace().real() / (3 * count);
    zf_mse += invert_matrix(gram).trace().real() / (3 * count);
    for (Index i = 0; i < 3; ++i) ber += normal_tail(std::sqrt(gram(i, i).real())) / (3 * count);
  }
  EXPECT_NEAR(lmmse.decoder.mse / mse, 1, 1e-9);
  EXPECT_NEAR(zf.decoder.mse / zf_mse, 1, 1e-9);
  EXPECT_NEAR(lmmse.scalar_ber / ber, 1, 1e-9);
  EXPECT_TRUE(std::isnan(lmmse.decoder.ber));
  EXPECT_FALSE(lmmse.decoder.reason.empty());
}

TEST(Validity, ARealXNeedsAMatrixThatMixesPhases) {
  const std::string job = "prior=bpsk field=complex snr_db=6 ";
  Parameters ternary = parse_parameters("matrix=dft prior=p inputs=16384 ratio=0.26 snr_db=20");
  ternary.arrays["p"] = std::make_shared<Array>(Array{{3, 4}, {1, -1, 0, 0, 8, 0, 0, 0, 1, 1, 0, 0}});

  expect_no_theory(ternary, "not circular");
  expect_no_theory(parse_parameters(job + "matrix=dct size=64x128"), "not circular");
  expect_no_theory(make_matrix_parameters(job, real, draw_gaussian_matrix(real, 64, 128)), "not circular");
  const Matrix<Complex> fourier = draw_operator(parse_model(job + "matrix=dft size=128x256"))->to_dense();
  expect_no_theory(make_matrix_parameters(job, complex, fourier), "not circular");

  for (const Parameters& valid : {parse_parameters(job + "matrix=wbes size=1500x2000"),
                                  parse_parameters(job + "matrix=dct prior=psk8 size=2000x2048"),
                                  make_matrix_parameters(job + "prior=qpsk", complex, fourier)}) {
    const Model model = make_model(valid);
    expect_matches_theory(simulate(model, 40).mse, predict(model).decoder.mse);
  }
}

TEST(Validity, AQuantizerMustNotResolveTheLatticeOfHadamardRows) {
  const std::string job = "prior=pam4 channel=quantizer bits=3 inputs=4096 ratio=0.9 ";

  expect_no_theory(parse_parameters(job + "matrix=hadamard snr_db=60"), "lattice");
  expect_no_theory(parse_parameters(job + "matrix=binary ratio=2 snr_db=60"), "lattice");
  EXPECT_LT(predict(parse_model(job + "matrix=dct snr_db=60")).decoder.ber, 1e-100);
  const Model smoothed = parse_model(job + "matrix=hadamard snr_db=12");
  expect_matches_theory(simulate(smoothed, 20).ber, predict(smoothed).decoder.ber);

  // The cause: all the outputs of a trial differ by multiples of twice the levels' spacing, over √inputs.
  const auto h = draw_operator(parse_model("matrix=hadamard prior=qam16 size=200x256 snr_db=0"));
  Vector<Complex> x(256), z(200);
  Random random(digest("lattice"), 0);
  parse_model("matrix=hadamard prior=qam16 size=200x256 snr_db=0").prior->draw(random, as_real_span(x));
  h->apply(x, z);
  const Vector<double> differences = z.real().array() - z[0].real();
  EXPECT_NEAR(find_common_step(as_real_span(differences)), 2 * (2 / std::sqrt(10)) / 16, 1e-12);
}

TEST(Validity, EveryMissingPredictionHasReason) {
  const std::string job = "matrix=wbes prior=bpsk size=80x64 snr_db=10 ";

  expect_no_theory(parse_parameters(job + "decoder=mean_field"), "this decoder");
  expect_no_theory(parse_parameters(job + "decoder=amp"), "independent entries");
  expect_no_theory(parse_parameters(job + "channel=sign assumed_snr_db=3"), "mismatched model");
  expect_no_theory(parse_parameters(job + "matrix=kronecker input_correlation=0.3"), "correlated");
  expect_no_theory(parse_parameters(job + "matrix=kronecker output_correlation=0.3 channel=sign"),
                   "uncorrelated outputs");
}

TEST(Validity, MismatchDoesNotChangeOptimumOrThresholds) {
  const Parameters matched = parse_parameters("matrix=gaussian prior=bpsk inputs=1000 ratio=0.6 snr_db=15");
  const Parameters mismatched = matched.with("assumed_snr_db", 5.0);

  EXPECT_EQ(predict(make_model(mismatched)).replica_ber, predict(make_model(matched)).replica_ber);
  EXPECT_NE(predict(make_model(mismatched)).decoder.ber, predict(make_model(matched)).decoder.ber);
  EXPECT_NEAR(find_transitions(mismatched, "ratio", 0.2, 0.7).thresholds.algorithmic, 0.5302, 5e-5);
}

TEST(UnequalPowers, MatchesStateEvolution) {
  for (const char* job :
       {"matrix=gaussian prior=bpsk size=2000x2000 snr_db=12 power_spread_db=20",
        "matrix=gaussian prior=bpsk size=2000x2000 snr_db=12 power_spread_db=20 decoder=amp",
        "matrix=wbes prior=qpsk size=1600x2000 snr_db=10 power_spread_db=10",
        "matrix=dft prior=qam16 size=1600x2000 snr_db=20 power_spread_db=20 decoder=lmmse",
        "matrix=dct prior=pam4 size=2000x2000 snr_db=20 power_spread_db=10 channel=sign decoder=lmmse",
        "matrix=haar condition=5 prior=pam4 size=900x600 snr_db=20 power_spread_db=10 channel=sign",
        "matrix=wbes prior=pam4 size=900x600 snr_db=20 power_spread_db=10 channel=quantizer bits=2",
        "matrix=binary prior=bpsk size=200x160 snr_db=8 power_spread_db=6",
        "matrix=kronecker output_correlation=0.7 prior=bpsk size=600x500 snr_db=8"}) {
    SCOPED_TRACE(job);
    const Model model = parse_model(job);

    const DecoderPrediction prediction = predict(model).decoder;

    const Simulation simulation = simulate(model, 30);
    expect_matches_theory(simulation.mse, prediction.mse, 0.01);
    expect_matches_theory(simulation.ber, prediction.ber, 0.01);
  }
}

TEST(UnequalPowers, InformationIsAdditiveForOrthogonalColumns) {
  // With orthogonal columns the inputs decouple, so the information is a one-dimensional integral.
  const Model model = parse_model("matrix=wbes prior=gaussian size=200x100 snr_db=7 power_spread_db=30");
  const double width = std::log(1000), snr = 2 * std::pow(10, 0.7);
  constexpr int steps = 20000;
  double information = 0, mse = 0;
  for (int i = 0; i < steps; ++i) {
    const double power = width / 999 * std::exp(width * (i + 0.5) / steps);
    information += std::log2(1 + power * snr) / 4 / steps;
    mse += 1 / (1 + power * snr) / steps;
  }

  const Prediction prediction = predict(model);

  EXPECT_NEAR(prediction.mutual_information / information, 1, 1e-8);
  EXPECT_NEAR(prediction.replica_mse / mse, 1, 1e-8);
}

TEST(UnequalPowers, ForAGaussianPriorTheLinearEstimateIsOptimal) {
  for (const char* settings :
       {"size=50x100 snr_db=inf", "size=100x100 snr_db=30", "size=300x100 snr_db=-20"}) {
    const Prediction prediction = predict(parse_model(
        std::string("matrix=gaussian prior=gaussian decoder=lmmse power_spread_db=40 ") + settings));

    EXPECT_NEAR(prediction.decoder.mse / prediction.replica_mse, 1, 1e-8) << settings;
  }
}

TEST(ZeroForcing, IsExactOnGaussianEntriesAtEverySize) {
  // One complex antenna pair: the textbook error rate under Rayleigh fading, for QPSK at 10 dB.
  const DecoderPrediction rayleigh =
      predict(parse_model("matrix=gaussian decoder=zf prior=qpsk size=1x1 snr_db=10")).decoder;
  EXPECT_NEAR(rayleigh.ber, (1 - std::sqrt(5.0 / 6)) / 2, 1e-10);
  EXPECT_EQ(rayleigh.mse, infinity);

  for (const char* job :
       {"prior=qam16 size=8x8 snr_db=30", "prior=pam4 size=12x4 snr_db=8 power_spread_db=10",
        "prior=bpsk field=complex size=8x4 snr_db=0"}) {
    SCOPED_TRACE(job);
    const Model model = parse_model(std::string("matrix=gaussian decoder=zf ") + job);

    const DecoderPrediction prediction = predict(model).decoder;

    const Simulation simulation = simulate(model, 40000);
    expect_matches_theory(simulation.ber, prediction.ber, 0);
    expect_matches_theory(simulation.ser, prediction.ser, 0);
    if (model.beta < 1) expect_matches_theory(simulation.mse, prediction.mse, 0);
  }
}

TEST(ZeroForcing, HasLargeSystemLimit) {
  const DecoderPrediction limit =
      predict(parse_model("matrix=gaussian decoder=zf prior=qpsk beta=0.75 snr_db=10 trials=0")).decoder;

  EXPECT_NEAR(limit.mse, 0.1 * 0.75 / 0.25, 1e-6);
  EXPECT_NEAR(limit.ber, normal_tail(std::sqrt(1 / 0.3)), 1e-6);
  EXPECT_THROW(parse_model("matrix=gaussian decoder=zf prior=qpsk beta=1.1 snr_db=10 trials=0"),
               InvalidInput);
}

TEST(ZeroForcing, MatchesSpectralTheoryOnHaarMatrix) {
  const Model model = parse_model("matrix=haar condition=4 decoder=zf prior=bpsk size=96x64 snr_db=6");

  const DecoderPrediction prediction = predict(model).decoder;

  const Simulation simulation = simulate(model, 200);
  expect_matches_theory(simulation.ber, prediction.ber);
  expect_matches_theory(simulation.mse, prediction.mse);
  EXPECT_DOUBLE_EQ(prediction.aligned_nmse, prediction.mse / (1 + prediction.mse));
}

}  // namespace
}  // namespace haarvest::testing
