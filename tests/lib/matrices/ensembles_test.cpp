// Matrix datasets, unequal powers, correlation, and small matrices drawn in groups.
#include <gtest/gtest.h>

#include <set>

#include "tests/lib/matrices/datasets.hpp"

namespace haarvest::testing {
namespace {

/// Matrix k of the dataset is the row (k + 1, 1).
Model make_indexed_dataset(Index count, int seed) {
  return make_model(
      make_dataset_parameters("prior=qpsk snr_db=0 seed=" + std::to_string(seed), Field::complex, count,
                              [](Index k) { return Eigen::RowVector2cd(static_cast<double>(k + 1), 1); }));
}

Index get_matrix_index(const Operator<Complex>& h) {
  const Matrix<Complex>& entries = *h.get_dense_entries();
  return std::lround(std::real(entries(0, 0) / entries(0, 1))) - 1;
}

TEST(MatrixDataset, EachEpochUsesEveryMatrixOnceWithOneScale) {
  const auto h = draw_operator(make_indexed_dataset(50, 1));
  for (const int first : {0, 50, 1017}) {
    std::set<Index> used;
    double power = 0;
    for (int trial = first; trial < first + 50; ++trial) {
      h->draw(Random({}, trial));
      used.insert(get_matrix_index(*h));
      power += h->get_dense_entries()->squaredNorm() / 50;
    }
    EXPECT_EQ(used.size(), 50U);
    EXPECT_NEAR(power, 1, 1e-12);
  }
}

TEST(MatrixDataset, IndexIsUniformOverSeeds) {
  constexpr int seeds = 600;
  for (const int trial : {0, 2}) {
    std::array<int, 3> counts{};
    for (int seed = 0; seed < seeds; ++seed)
      ++counts.at(get_matrix_index(*draw_operator(make_indexed_dataset(3, seed), trial)));
    for (const int count : counts) EXPECT_NEAR(count, seeds / 3.0, 4 * std::sqrt(seeds * 2 / 9.0));
  }
}

TEST(MatrixDataset, ShortRunsAreUnbiasedOnNonstationaryData) {
  const Model route = make_model(
      make_dataset_parameters("prior=qam16 snr_db=12 decoder=lmmse", Field::complex, 2000, [](Index k) {
        return Matrix<Complex>(draw_gaussian_matrix(Field::complex, 16, 4, k) *
                               std::pow(0.1, static_cast<double>(k) / 2000));
      }));

  SampleMean short_runs;
  for (std::int64_t seed = 1; seed <= 100; ++seed) {
    short_runs.add(simulate(make_model(route.parameters.with("seed", seed)), 48).ber.get_mean());
  }

  const SampleMean long_run = simulate(route, 20000).ber;
  EXPECT_NEAR(short_runs.get_mean(), long_run.get_mean(),
              4 * compute_difference_stderr(short_runs, long_run));
}

TEST(MatrixDataset, OperatorsShareCachedEntriesAndFactorisation) {
  const Model model = make_indexed_dataset(2, 1);
  const auto h = draw_operator(model), other = draw_operator(model);
  const Matrix<Complex>* entries = h->get_dense_entries();
  const Spectrum* spectrum = h->normalize_columns(ColumnScaling::measured).matrix->get_empirical_spectrum();

  h->draw(Random({}, 1));
  h->draw(Random({}, 2));

  EXPECT_EQ(h->get_dense_entries(), entries);
  EXPECT_EQ(other->get_dense_entries(), entries);
  EXPECT_EQ(other->normalize_columns(ColumnScaling::measured).matrix->get_empirical_spectrum(), spectrum);
}

TEST(NormalizeColumns, OmitsZeroColumn) {
  for (const Index outputs : {3, 4, 9}) {
    Matrix<Complex> matrix = draw_gaussian_matrix(Field::complex, outputs, 5);
    matrix.col(1) *= 1e-3;
    matrix.col(4).setZero();
    const auto h =
        draw_operator(make_model(make_matrix_parameters("prior=qpsk snr_db=0", Field::complex, matrix)));
    const Vector<Complex> rhs = draw_gaussian_matrix(Field::complex, outputs, 1, 1),
                          mean = draw_gaussian_matrix(Field::complex, 5, 1, 2);
    Vector<Complex> extrinsic_mean(5);
    constexpr double rho = 0.05;

    const auto [normalized, gains] = h->normalize_columns(ColumnScaling::measured);
    normalized->set_right_hand_side(rhs);
    const LmmseTraces traces = normalized->solve(rho, mean, extrinsic_mean, nullptr);

    const Matrix<Complex> entries = normalized->to_dense(), gram = matmul(entries, entries.adjoint());
    for (Index i = 0; i < 5; ++i) {
      EXPECT_LT((entries.col(i) * gains[i] - h->to_dense().col(i)).norm(), 1e-14);
      EXPECT_NEAR(entries.col(i).squaredNorm(), i == 4 ? 0 : static_cast<double>(outputs) / 4, 1e-14);
    }
    const Matrix<Complex> resolvent = invert_matrix(gram + rho * Matrix<Complex>::Identity(outputs, outputs));
    const double mean_gain = matmul(resolvent, gram).trace().real() / 4;
    const Vector<Complex> correction =
        matmul(entries.adjoint(), matmul(resolvent, rhs - matmul(entries, mean)));
    EXPECT_EQ(gains[4], 0);
    EXPECT_NEAR(traces.mean_gain, mean_gain, 1e-12);
    EXPECT_NEAR(traces.normalized_mse, 1 - mean_gain, 1e-12);
    EXPECT_NEAR(normalized->get_empirical_spectrum()->compute_traces(rho).mean_gain, mean_gain, 1e-12);
    EXPECT_LT((extrinsic_mean - mean - correction / mean_gain).norm(), 1e-11);
  }
}

TEST(DenseOperator, LmmseGainsMatchExplicitInverse) {
  for (const char* size : {"size=7x12", "size=12x7"}) {
    const auto h = draw_operator(
        parse_model(std::string("matrix=binary power_spread_db=20 prior=qpsk snr_db=0 ") + size));
    const Matrix<Complex> entries = h->to_dense(), gram = matmul(entries.adjoint(), entries);
    h->set_right_hand_side(Vector<Complex>::Zero(h->outputs()));
    for (const double rho : {0.1, 3.0}) {
      std::vector<double> lmmse_gains(h->inputs());

      ASSERT_TRUE(h->compute_lmmse_gains(rho, lmmse_gains));

      const Matrix<Complex> expected =
          matmul(invert_matrix(gram + rho * Matrix<Complex>::Identity(h->inputs(), h->inputs())), gram);
      for (Index i = 0; i < h->inputs(); ++i) EXPECT_NEAR(lmmse_gains[i], expected(i, i).real(), 1e-12);
    }
  }
}

TEST(PowerSpread, GainsAreRedrawnLogUniformWithUnitMeanPower) {
  const Model model = parse_model("matrix=wbes power_spread_db=20 prior=qpsk snr_db=0 size=5000x10000");
  const auto h = draw_operator(model), next = draw_operator(model, 1);

  const auto [normalized, gains] = h->normalize_columns(ColumnScaling::drawn);

  const double lowest_db = 10 * std::log10(std::log(100) / 99);
  SampleMean power, position, square;
  for (const double gain : gains) {
    const double fraction = (20 * std::log10(gain) - lowest_db) / 20;
    power.add(gain * gain);
    position.add(fraction);
    square.add(fraction * fraction);
  }
  EXPECT_NEAR(power.get_mean(), 1, 4 * power.get_stderr());
  EXPECT_NEAR(position.get_mean(), 1.0 / 2, 4 * position.get_stderr());
  EXPECT_NEAR(square.get_mean(), 1.0 / 3, 4 * square.get_stderr());
  EXPECT_NE(gains[0], next->normalize_columns(ColumnScaling::drawn).column_scales[0]);
  EXPECT_EQ(normalized->get_dense_entries(), nullptr);
}

// With δ = mean_gain · (extrinsic_mean - mean) and r = rhs - H(mean + δ), the solve is correct if Hᴴr = ρδ.
TEST(ProductOperator, IterativeSolveSatisfiesNormalEquations) {
  for (const char* matrix :
       {"matrix=dft power_spread_db=20 size=600x1000", "matrix=gaussian power_spread_db=10 size=800x400",
        "matrix=kronecker output_correlation=0.8 size=500x700",
        "matrix=kronecker output_correlation=0.5 size=800x400"}) {
    const Model model = parse_model(std::string("prior=qpsk snr_db=0 ") + matrix);
    const auto h = draw_operator(model);
    const Vector<Complex> rhs = draw_gaussian_matrix(Field::complex, model.outputs, 1);
    Vector<Complex> extrinsic_mean(model.inputs), predicted(model.outputs), image(model.outputs),
        adjoint_image(model.inputs);
    h->set_right_hand_side(rhs);
    for (const double rho : {0.5, 0.01}) {
      const Vector<Complex> mean =
          draw_gaussian_matrix(Field::complex, model.inputs, 1, std::lround(1 / rho));

      const LmmseTraces traces = h->solve(rho, mean, extrinsic_mean, &predicted);

      const Vector<Complex> step = traces.mean_gain * (extrinsic_mean - mean);
      h->apply(mean + step, image);
      h->adjoint(rhs - image, adjoint_image);
      EXPECT_LT((adjoint_image - rho * step).norm(), 1e-3 * rho * step.norm()) << matrix;
      EXPECT_LT((traces.residual_fraction * (rhs - predicted) - (rhs - image)).norm(),
                1e-3 * (rhs - image).norm())
          << matrix;
      EXPECT_NEAR(traces.residual_fraction, 1 - model.beta * traces.mean_gain, 1e-4) << matrix;
      if (model.power_spread_db == 0) {
        EXPECT_NEAR(traces.mean_gain, model.ensemble->spectrum()->compute_traces(rho).mean_gain, 0.005)
            << matrix;
      }
    }
    EXPECT_EQ(h->get_dense_entries(), nullptr);
  }
}

TEST(Kronecker, LimitSpectrumMatchesLargeRealisation) {
  for (const char* size : {"size=150x250", "size=200x200", "size=300x100"}) {
    const Model model = parse_model(
        std::string("matrix=kronecker input_correlation=0.7 output_correlation=0.4 prior=qpsk snr_db=0 ") +
        size);
    const auto h = draw_operator(model);
    const auto spectrum = model.ensemble->spectrum();

    for (const double rho : {0.01, 1.0, 30.0}) {
      EXPECT_NEAR(spectrum->compute_traces(rho).mean_gain /
                      h->get_empirical_spectrum()->compute_traces(rho).mean_gain,
                  1, 0.02)
          << size;
      EXPECT_NEAR(spectrum->compute_mean_log(rho) / h->get_empirical_spectrum()->compute_mean_log(rho), 1,
                  0.02)
          << size;
    }
  }
}

TEST(Kronecker, UncorrelatedSpectrumIsMarchenkoPastur) {
  for (const double beta : {0.3, 1.0, 2.0}) {
    for (const double rho : {1e-150, 1e-9, 0.4, 1e100}) {
      const auto actual = make_kronecker_spectrum(beta, 0, 0), expected = marchenko_pastur_spectrum(beta);
      EXPECT_NEAR(actual->compute_traces(rho).mean_gain / expected->compute_traces(rho).mean_gain, 1, 1e-10);
      EXPECT_NEAR(actual->compute_traces(rho).normalized_mse / expected->compute_traces(rho).normalized_mse,
                  1, 1e-10);
      EXPECT_NEAR(actual->compute_mean_log(rho) / expected->compute_mean_log(rho), 1, 1e-10);
    }
  }
}

std::vector<Matrix<Complex>> draw_in_groups(const Model& model, int groups) {
  const Index part_count = get_dimensions(model.field), size = model.outputs * model.inputs;
  std::vector<float> numbers(size * part_count * group_size);
  std::vector<Matrix<Complex>> matrices;
  for (int group = 0; group < groups; ++group) {
    model.ensemble->draw_group(Random(digest("groups"), group), model.field, numbers);
    for (Index k = 0; k < group_size; ++k) {
      Matrix<Complex>& matrix = matrices.emplace_back(model.outputs, model.inputs);
      for (Index i = 0; i < size; ++i) {
        matrix(i) = {numbers[i * part_count * group_size + k],
                     part_count == 2 ? numbers[(2 * i + 1) * group_size + k] : 0};
      }
    }
  }
  return matrices;
}

TEST(DrawGroup, MatchesDistributionOfSingleDraws) {
  const auto statistics = [](const Matrix<Complex>& h) {
    const Matrix<Complex> gram = matmul(h.adjoint(), h);
    return std::array{h(0, 0).real(),
                      std::norm(h(0, 0)),
                      std::norm(h(2, 2)),
                      std::norm(std::norm(h(1, 2))),
                      std::real(h(0, 0) * h(0, 0)),
                      std::real(h(0, 1) * std::conj(h(2, 1))),
                      gram(0, 1).real(),
                      std::norm(gram(0, 2)),
                      gram.squaredNorm()};
  };
  for (const char* matrix : {"wbes", "haar condition=10", "binary", "binary power_spread_db=10",
                             "kronecker input_correlation=0.6 output_correlation=0.8"}) {
    for (const char* shape : {"size=3x5 field=real", "size=5x3 field=complex", "size=3x4 field=complex"}) {
      const Model model = parse_model(std::string("prior=gaussian snr_db=0 matrix=") + matrix + " " + shape);
      ASSERT_TRUE(model.ensemble->draws_groups());
      const auto single = model.ensemble->make_operator({model.field, Precision::float64, true, true, 1});
      std::array<SampleMean, 9> grouped, individual;
      int trial = 0;
      for (const Matrix<Complex>& member : draw_in_groups(model, 150)) {
        const auto draw = [&](const auto& h) -> Matrix<Complex> {
          h->draw(Random(digest("alone"), trial++));
          return h->to_dense().template cast<Complex>();
        };
        const auto first = statistics(member), second = statistics(std::visit(draw, single));
        for (std::size_t i = 0; i < first.size(); ++i) grouped[i].add(first[i]), individual[i].add(second[i]);
      }
      for (std::size_t i = 0; i < grouped.size(); ++i) {
        EXPECT_NEAR(grouped[i].get_mean(), individual[i].get_mean(),
                    4 * compute_difference_stderr(grouped[i], individual[i]) + 1e-5)
            << matrix << ' ' << shape << ' ' << i;
      }
    }
  }
}

TEST(Kronecker, EntriesHaveTheProductOfTheTwoCorrelations) {
  const Model model = parse_model(
      "matrix=kronecker input_correlation=0.6 output_correlation=0.8 size=4x3 prior=qpsk snr_db=0");
  SampleMean last, cross;
  for (const Matrix<Complex>& h : draw_in_groups(model, 600)) {
    last.add(3 * std::norm(h(3, 2)));
    cross.add(3 * std::real(h(1, 0) * std::conj(h(3, 1))));
  }
  EXPECT_NEAR(last.get_mean(), 1, 4 * last.get_stderr());
  EXPECT_NEAR(cross.get_mean(), 0.8 * 0.8 * 0.6, 4 * cross.get_stderr());
}

TEST(Binary, EveryPartIsAChipAndChipsAreIndependent) {
  const Matrix<Complex> h =
      draw_operator(parse_model("matrix=binary size=300x50 prior=qpsk snr_db=0"))->to_dense();

  EXPECT_TRUE(std::ranges::all_of(as_real_span(h),
                                  [](double part) { return std::abs(std::abs(part) - 0.1) < 1e-15; }));
  // A column has the power 6, and two columns overlap by about √300/50 = 0.35.
  const Matrix<Complex> overlaps = matmul(h.adjoint(), h) - 6 * Matrix<Complex>::Identity(50, 50);
  EXPECT_NEAR(overlaps.squaredNorm() / (50 * 49), 300.0 / (50 * 50), 4 * 0.12 / std::sqrt(25 * 49));
}

TEST(Dft, BothPrecisionsDrawTheSameRows) {
  for (const char* inputs : {"2048", "8192", "32768"}) {
    const std::string job =
        std::string("matrix=dft prior=bernoulli_gaussian sparsity=0.2 snr_db=40 ratio=0.6 inputs=") + inputs;

    const double single = simulate(job + " arithmetic=single", 1).mse.get_mean();
    const double full = simulate(job + " arithmetic=double", 1).mse.get_mean();

    EXPECT_NEAR(single / full, 1, 1e-3) << inputs;
  }
}

}  // namespace
}  // namespace haarvest::testing
