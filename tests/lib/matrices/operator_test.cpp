// Every registered ensemble against its dense realisation.
#include "haarvest/matrices/operator.hpp"

#include <gtest/gtest.h>

#include <numbers>
#include <set>

#include "haarvest/matrices/dense/dense_haar.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

Random make_stream(int trial) { return {digest("operators"), trial}; }

/// An operator of any scalar type, driven with complex doubles.
class OperatorAdapter {
 public:
  OperatorAdapter(const Model& model, Precision precision, bool dense)
      : model_(model), operator_(model.ensemble->make_operator({model.field, precision, dense, true, 3})) {}

  Vector<Complex> draw_vector(Index size) {
    Vector<Complex> vector(size);
    random_.normal(as_real_span(vector));
    return model_.field == Field::real ? vector.real().cast<Complex>() : vector;
  }

  void draw(int trial) {
    call(Vector<Complex>::Zero(model_.outputs), 0, [&](auto& h, auto& z, auto&) {
      h.draw(make_stream(trial));
      h.rotate(z);
    });
  }
  Vector<Complex> apply(const Vector<Complex>& x) {
    return call(x, model_.outputs, [](auto& h, auto& in, auto& out) { h.apply(in, out); });
  }
  Vector<Complex> adjoint(const Vector<Complex>& z) {
    return call(z, model_.inputs, [](auto& h, auto& in, auto& out) { h.adjoint(in, out); });
  }
  /// Returns `extrinsic_mean` followed by `predicted`.
  Vector<Complex> solve(double regulariser, const Vector<Complex>& rhs, const Vector<Complex>& mean,
                        LmmseTraces& traces) {
    call(rhs, 0, [](auto& h, auto& in, auto&) { h.set_right_hand_side(in); });
    return call(mean, model_.inputs + model_.outputs, [&](auto& h, auto& in, auto& out) {
      std::remove_cvref_t<decltype(in)> extrinsic_mean(h.inputs()), predicted(h.outputs());
      traces = h.solve(regulariser, in, extrinsic_mean, &predicted);
      std::ranges::copy(predicted, std::ranges::copy(extrinsic_mean, out.begin()).out);
    });
  }
  Matrix<Complex> to_dense() {
    return std::visit([](auto& h) { return Matrix<Complex>(h->to_dense().template cast<Complex>()); },
                      operator_);
  }

 private:
  template <class Action>
  Vector<Complex> call(const Vector<Complex>& in, Index size, Action action) {
    return std::visit(
        [&]<class Scalar>(std::shared_ptr<Operator<Scalar>>& h) {
          Vector<Scalar> narrow(in.size()), out = Vector<Scalar>::Zero(size);
          std::ranges::transform(in, narrow.begin(), to_scalar<Scalar>);
          action(*h, narrow, out);
          return Vector<Complex>(out.template cast<Complex>());
        },
        operator_);
  }

  Model model_;
  AnyScalar<Operator> operator_;
  Random random_ = make_stream(-1);
};

Model make_test_model(const std::string& matrix, const std::string& field, Index outputs, Index inputs) {
  Parameters parameters =
      parse_parameters("prior=gaussian snr_db=10 matrix_file=stack matrix=" + matrix + " field=" + field);
  parameters.values["inputs"] = inputs;
  parameters.values["outputs"] = outputs;
  if (matrix != "file") return make_model(parameters);
  Array dataset{{2, outputs, inputs}, {}, field == "real" ? Field::real : Field::complex};
  dataset.values.resize(2 * outputs * inputs * get_dimensions(dataset.field));
  make_stream(-2).normal(dataset.values);
  parameters.arrays["stack"] = std::make_shared<Array>(dataset);
  return make_model(parameters);
}

/// Calls `check(model, driver, tolerance)` for every ensemble, field, shape, precision and sampling.
template <class Check>
void for_each_operator(Check check) {
  std::vector<std::string> matrices = {"haar condition=20",
                                       "kronecker input_correlation=0.5 output_correlation=0.7",
                                       "gaussian power_spread_db=15", "dct power_spread_db=6"};
  for (const Description* entry : get_components("matrix")) matrices.push_back(entry->name);
  const std::pair<Index, Index> shapes[] = {{1, 1},  {1, 2},   {3, 1},    {5, 8},  {8, 8},
                                            {13, 7}, {21, 67}, {70, 128}, {90, 41}};
  for (const std::string& matrix : matrices) {
    int case_count = 0;
    for (const auto& [outputs, inputs] : shapes) {
      for (int variant = 0; variant < 8; ++variant) {
        const bool single = (variant & 2) != 0, dense = (variant & 4) != 0;
        const std::string field = (variant & 1) != 0 ? "complex" : "real";
        SCOPED_TRACE(::testing::Message() << matrix << ' ' << field << ' ' << outputs << 'x' << inputs
                                          << " single " << single << " dense " << dense);
        std::optional<Model> model;
        try {
          model = make_test_model(matrix, field, outputs, inputs);
        } catch (const InvalidInput&) {
          continue;
        }
        OperatorAdapter adapter(*model, single ? Precision::float32 : Precision::float64, dense);
        adapter.draw(0);
        adapter.apply(adapter.draw_vector(inputs));
        adapter.draw(1);  // workspaces are reused
        check(*model, adapter, single ? 3e-5 : 1e-12);
        ++case_count;
      }
    }
    EXPECT_GE(case_count, 24) << matrix;
  }
}

TEST(Operator, LazyProductsMatchDenseRealisation) {
  for_each_operator([](const Model& model, OperatorAdapter& h, double tolerance) {
    const Vector<Complex> x = h.draw_vector(model.inputs), z = h.draw_vector(model.outputs);
    const Vector<Complex> perturbed_x = x + 1e-4 * h.draw_vector(model.inputs);

    const Matrix<Complex> image = h.apply(x), repeated = h.apply(x), perturbed = h.apply(perturbed_x),
                          adjoint_image = h.adjoint(z);
    const Matrix<Complex> entries = h.to_dense();

    EXPECT_LT((image - matmul(entries, x)).norm(), tolerance * x.norm());
    EXPECT_LT((repeated - matmul(entries, x)).norm(), tolerance * x.norm());
    EXPECT_LT((perturbed - matmul(entries, perturbed_x)).norm(), tolerance * x.norm());
    EXPECT_LT((adjoint_image - matmul(entries.adjoint(), z)).norm(), tolerance * z.norm());
    EXPECT_EQ(h.apply(0 * x).norm(), 0);
  });
}

TEST(Operator, SolveMatchesExplicitInverse) {
  for_each_operator([](const Model& model, OperatorAdapter& h, double tolerance) {
    const Index m = model.outputs, n = model.inputs;
    const Vector<Complex> mean = h.draw_vector(n), rhs = h.draw_vector(m);
    const double regularisers[] = {0.01, 1e6};
    LmmseTraces traces[2];
    const Vector<Complex> solved[] = {h.solve(regularisers[0], rhs, mean, traces[0]),
                                      h.solve(regularisers[1], rhs, mean, traces[1])};

    const Matrix<Complex> entries = h.to_dense(), gram = matmul(entries, entries.adjoint());
    for (int k = 0; k < 2; ++k) {
      const double rho = regularisers[k];
      const Matrix<Complex> resolvent = invert_matrix(gram + rho * Matrix<Complex>::Identity(m, m));
      const double mean_gain = matmul(resolvent, gram).trace().real() / static_cast<double>(n);
      const double residual_fraction = rho * resolvent.trace().real() / static_cast<double>(m);
      const Matrix<Complex> u = matmul(resolvent, rhs - matmul(entries, mean));
      Vector<Complex> expected(n + m);
      expected << mean + matmul(entries.adjoint(), u) / mean_gain, rhs - rho * u / residual_fraction;

      EXPECT_NEAR(traces[k].mean_gain, mean_gain, tolerance * mean_gain);
      EXPECT_NEAR(traces[k].normalized_mse, 1 - mean_gain, tolerance);
      EXPECT_NEAR(traces[k].residual_fraction, residual_fraction, tolerance * residual_fraction);
      EXPECT_LT((solved[k] - expected).norm(), 10 * tolerance * expected.norm());
    }
  });
}

Matrix<Complex> draw_entries(const Model& model, int trial = 0) {
  OperatorAdapter adapter(model, Precision::float64, false);
  adapter.draw(trial);
  return adapter.to_dense();
}

TEST(Transforms, HaveTheEntriesOfTheirDefinitions) {
  constexpr double pi = std::numbers::pi;
  const auto expect_entries = [](const std::string& matrix, const std::string& field, Index n, auto entry) {
    const Matrix<Complex> entries = draw_entries(make_test_model(matrix, field, n, n)) * std::sqrt(n);
    double max_error = 0;
    for (Index k = 0; k < n; ++k) {
      for (Index j = 0; j < n; ++j)
        max_error = std::max(max_error, std::abs(entries(k, j) - entry(k, j, static_cast<double>(n))));
    }
    EXPECT_LT(max_error, 1e-11) << matrix << ' ' << field << ' ' << n;
  };
  for (const Index size : {1, 2, 3, 12, 31, 67, 146}) {
    expect_entries("dft", "complex", size,
                   [](double k, double j, double n) { return std::polar(1.0, -2 * pi * k * j / n); });
  }
  for (const char* field : {"real", "complex"}) {
    for (const Index size : {1, 2, 3, 12, 31, 67, 70, 133, 146}) {
      expect_entries("dct", field, size, [](double k, double j, double n) {
        return k == 0 ? 1 : std::numbers::sqrt2 * std::cos(pi * k * (j + 0.5) / n);
      });
    }
    for (Index size = 1; size <= 256; size *= 2) {
      expect_entries("hadamard", field, size, [](std::size_t k, std::size_t j, double) {
        return 1.0 - 2 * (std::popcount(k & j) % 2);
      });
    }
  }
}

TEST(Transforms, LongDftRowsArePermutedFrequencies) {
  for (const auto& [n, precision] : {std::pair<Index, Precision>{4096, Precision::float32},
                                     {6160, Precision::float64},
                                     {10007, Precision::float32},
                                     {32768, Precision::float64}}) {
    OperatorAdapter adapter(make_test_model("dft", "complex", n, n), precision, false);
    adapter.draw(0);
    const Vector<Complex> x = adapter.draw_vector(n);
    const double tolerance = precision == Precision::float32 ? 1e-5 : 1e-12,
                 angle_step = 2 * std::numbers::pi / static_cast<double>(n);

    const Vector<Complex> steps = adapter.apply(Vector<Complex>::Unit(n, 1)), z = adapter.apply(x);

    std::set<Index> frequencies;
    for (Index row = 0; row < n; ++row) {
      const Index frequency = (n - std::lround(std::arg(steps[row]) / angle_step)) % n;
      frequencies.insert(frequency);
      if (row % 499 != 0) continue;
      Complex sum = 0;
      for (Index j = 0; j < n; ++j)
        sum += x[j] * std::polar(1.0, -angle_step * static_cast<double>(frequency * j % n));
      EXPECT_LT(std::abs(z[row] - sum / std::sqrt(n)), tolerance) << n << ' ' << row;
    }
    EXPECT_EQ(std::ssize(frequencies), n);
    EXPECT_LT((adapter.adjoint(z) - x).norm(), tolerance * x.norm());
  }
}

TEST(Transforms, RowSubsetsAreUniform) {
  constexpr int trials = 6000;
  for (const Index outputs : {2, 3}) {  // marks the selected rows, then their complement
    OperatorAdapter adapter(make_test_model("dft", "complex", outputs, 5), Precision::float64, false);
    std::map<std::vector<double>, int> row_set_counts;
    for (int trial = 0; trial < trials; ++trial) {
      adapter.draw(trial);
      std::vector<double> rows;
      for (const Complex entry : adapter.apply(Vector<Complex>::Unit(5, 1)))
        rows.push_back(std::round(10 * std::arg(entry)));
      ++row_set_counts[rows];
    }
    EXPECT_EQ(row_set_counts.size(), 10U);
    for (const auto& [rows, count] : row_set_counts)
      EXPECT_NEAR(count, trials / 10.0, 4 * std::sqrt(trials * 0.09));
  }
}

TEST(Haar, HasExactlyItsSingularValues) {
  Parameters listed =
      parse_parameters("matrix=haar singular_values=list prior=gaussian snr_db=0 inputs=9 outputs=6");
  listed.arrays["list"] = std::make_shared<Array>(Array{{3}, {7, 0, 14}});
  const std::pair<Model, std::vector<double>> cases[] = {
      {make_test_model("wbes", "real", 4, 7), {1, 1, 1, 1}},
      {make_test_model("wbes", "complex", 7, 3), {1, 1, 1}},
      {make_test_model("haar condition=8", "real", 6, 4), {1, 2, 4, 8}},
      {make_model(listed), {0, 0, 1, 1, 2, 2}}};
  for (const auto& [model, values] : cases) {
    const Matrix<Complex> entries = draw_entries(model), gram = matmul(entries, entries.adjoint());
    const Eigen::ArrayXd squares =
        Eigen::Map<const Eigen::ArrayXd>(values.data(), std::ssize(values)).square();
    Matrix<Complex> power = gram;
    for (int k = 1; k <= 4; ++k, power = matmul(power, gram)) {
      const double expected = (squares * static_cast<double>(model.outputs) / squares.sum()).pow(k).sum();
      EXPECT_NEAR(power.trace().real(), expected, 1e-11 * expected);
    }
  }
}

// Q is that of a QR decomposition, so its first columns do not depend on how many follow.
TEST(Haar, GramSchmidtMatchesLeadingHouseholderColumns) {
  Random first(digest("haar"), 0), second(digest("haar"), 0);

  const Matrix<Complex> few = DenseHaar<Complex>::draw(first, 64, 3);
  const Matrix<Complex> many = DenseHaar<Complex>::draw(second, 64, 40);

  EXPECT_LT((few - many.leftCols(3)).norm(), 1e-13);
}

// For a Haar matrix E tr V = 0 and E|tr V|² = 1 (Diaconis and Shahshahani, 1994); a wrong sign breaks both.
TEST(Haar, TheTraceHasTheMomentsOfTheHaarMeasure) {
  for (const char* field : {"real", "complex"}) {
    for (const int warm_up : {0, 200}) {  // the second completes the matrix from its first direction
      for (const bool dense : {false, true}) {
        OperatorAdapter adapter(make_test_model("wbes", field, 4, 4), Precision::float64, dense);
        const Vector<Complex> x = adapter.draw_vector(4);
        SampleMean trace, square;
        for (int trial = 0; trial < 2000; ++trial) {
          adapter.draw(trial);
          for (int i = 0; i < warm_up; ++i) adapter.adjoint(x);
          const Complex value = adapter.to_dense().trace();
          trace.add(value.real());
          square.add(std::norm(value));
        }
        EXPECT_NEAR(trace.get_mean(), 0, 4 * trace.get_stderr()) << field << warm_up << dense;
        EXPECT_NEAR(square.get_mean(), 1, 4 * square.get_stderr()) << field << warm_up << dense;
      }
    }
  }
}

TEST(Gaussian, LazyEntriesAreIndependentNormals) {
  for (const char* field : {"real", "complex"}) {
    for (const auto& [outputs, inputs] : {std::pair<Index, Index>{3, 5}, {5, 3}}) {
      const Model model = make_test_model("gaussian", field, outputs, inputs);
      OperatorAdapter adapter(model, Precision::float64, false);
      SampleMean second, fourth, crossed;
      for (int trial = 0; trial < 20000; ++trial) {
        adapter.draw(trial);
        const Matrix<Complex> h = adapter.to_dense() * std::sqrt(inputs);
        second.add(std::norm(h(2, 1)));
        fourth.add(std::norm(h(0, 0) * h(0, 0)));
        crossed.add(std::norm(h(0, 0) * h(1, 1) - h(0, 1) * h(1, 0)));
      }
      EXPECT_NEAR(second.get_mean(), 1, 4 * second.get_stderr());
      EXPECT_NEAR(fourth.get_mean(), model.field == Field::real ? 3 : 2, 4 * fourth.get_stderr());
      EXPECT_NEAR(crossed.get_mean(), 2, 4 * crossed.get_stderr());
    }
  }
}

}  // namespace
}  // namespace haarvest::testing
