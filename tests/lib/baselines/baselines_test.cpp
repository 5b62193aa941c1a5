// `lasso`, `omp` and `oracle` on replayed trials, against their definitions in plain dense algebra.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

/// The matrix "file" is a Gaussian one with strongly correlated columns of unequal norms, and one column of
/// zeros.
Model make_sparse_model(const std::string& settings) {
  Parameters parameters =
      parse_parameters("prior=bernoulli_gaussian sparsity=0.15 snr_db=30 matrix_file=stack " + settings);
  const Index outputs = parameters.get_integer("outputs"), inputs = parameters.get_integer("inputs");
  if (parameters.get_string("matrix") == "file") {
    Array dataset{{1, outputs, inputs}, std::vector<double>(outputs * inputs)};
    Random(digest("stack"), 0).normal(dataset.values);
    for (Index i = 1; i < outputs * inputs; ++i)
      dataset.values[i] = 0.9 * dataset.values[i - 1] + 0.44 * dataset.values[i];
    for (Index i = 0; i < outputs * inputs; ++i)
      dataset.values[i] *= i % inputs == 3 ? 0 : 1 + static_cast<double>(i % inputs % 7);
    parameters.arrays["stack"] = std::make_shared<Array>(dataset);
  }
  return make_model(parameters);
}

struct Trial {
  explicit Trial(const Replay& replay)
      : h(to_dense(replay.matrix)),
        x(to_dense(replay.x)),
        y(to_dense(replay.y)),
        estimate(to_dense(replay.estimate)),
        outcome(replay.outcome) {}
  Matrix<Complex> h, x, y, estimate;
  TrialResult outcome;
};

/// Calls `check(model, trial)` for every kind of matrix, in both fields.
template <class Check>
void for_each_trial(const std::string& decoder, Check check) {
  for (const char* matrix : {"gaussian", "wbes", "haar condition=1000", "dct", "hadamard", "file",
                             "gaussian power_spread_db=30", "haar condition=30 sampling=dense"}) {
    for (const char* size : {"inputs=16 outputs=9", "inputs=64 outputs=32", "inputs=40 outputs=60"}) {
      for (const char* field : {"real", "complex"}) {
        const std::string settings = decoder + " matrix=" + matrix + " " + size + " field=" + field;
        std::optional<Model> model;
        try {
          model = make_sparse_model(settings);
        } catch (const InvalidInput& error) {
          EXPECT_THAT(error.what(), ::testing::HasSubstr("`matrix`"));
          continue;
        }
        const auto experiment = make_experiment(*model);
        for (int index = 0; index < 3; ++index) {
          SCOPED_TRACE(settings + " trial " + std::to_string(index));
          const Trial trial(experiment->replay(index));
          EXPECT_FALSE(trial.outcome.unconverged || trial.outcome.diverged);
          check(*model, trial);
        }
      }
    }
  }
}

/// The maximum violation of the Karush-Kuhn-Tucker conditions, relative to the penalty.
double compute_kkt_violation(const Trial& trial) {
  const double penalty = trial.outcome.diagnostics.at(0).value;
  const Matrix<Complex> gradient =
      matmul(trial.h.adjoint(), trial.y - matmul(trial.h, trial.estimate)) / penalty;
  double max_violation = 0;
  for (Index i = 0; i < gradient.size(); ++i) {
    const Complex entry = trial.estimate(i);
    max_violation = std::max(max_violation, entry == 0.0 ? std::abs(gradient(i)) - 1
                                                         : std::abs(gradient(i) - entry / std::abs(entry)));
  }
  return max_violation;
}

TEST(Lasso, SatisfiesKktConditions) {
  for (const char* settings : {"", "snr_db=60", "penalty=1e-4", "penalty=2", "snr_db=-20"}) {
    for_each_trial(std::string("decoder=lasso ") + settings,
                   [](const Model&, const Trial& trial) { EXPECT_LT(compute_kkt_violation(trial), 1e-3); });
  }
}

TEST(Lasso, SatisfiesKktConditionsInLargerSystems) {
  for (const char* settings :
       {"matrix=haar condition=1000 inputs=512 outputs=256", "matrix=dft inputs=1024 outputs=400"}) {
    EXPECT_LT(compute_kkt_violation(Trial(
                  make_experiment(make_sparse_model(std::string("decoder=lasso ") + settings))->replay(0))),
              1e-3);
  }
}

// Small binary matrices have equal columns and lack full rank, so the optimum is not unique.
TEST(Lasso, SatisfiesKktConditionsWithDuplicateColumns) {
  for (const char* size : {"outputs=2 inputs=4", "outputs=4 inputs=8", "outputs=8 inputs=16"}) {
    const auto experiment = make_experiment(
        make_sparse_model(std::string("decoder=lasso matrix=binary sparsity=0.3 snr_db=25 ") + size));
    for (int index = 0; index < 200; ++index) {
      const Trial trial(experiment->replay(index));

      EXPECT_FALSE(trial.outcome.diverged || trial.outcome.unconverged) << size << ' ' << index;
      EXPECT_LT(compute_kkt_violation(trial), 1e-3) << size << ' ' << index;
    }
  }
}

TEST(Lasso, ReportsItsPenalty) {
  const auto get_penalty_metric = [](const char* settings) {
    const Model model =
        make_sparse_model(std::string("decoder=lasso matrix=wbes inputs=64 outputs=40 ") + settings);
    return make_experiment(model)->run(0).diagnostics.at(0);
  };
  EXPECT_EQ(get_penalty_metric("penalty=0.25").name, "penalty_used");
  EXPECT_EQ(get_penalty_metric("penalty=0.25").value, 0.25);
  EXPECT_EQ(get_penalty_metric("snr_db=inf").value, 0);
  EXPECT_EQ(get_penalty_metric("snr_db=5 assumed_snr_db=30").value, get_penalty_metric("").value);
}

TEST(BasisPursuit, FitsYWithAtMostTheL1NormOfX) {
  for (const char* sparsity : {"sparsity=0.1", "sparsity=0.5"}) {
    for_each_trial(std::string("decoder=lasso snr_db=inf ") + sparsity, [](const Model&, const Trial& trial) {
      EXPECT_LE((trial.y - matmul(trial.h, trial.estimate)).norm(), 1e-3 * trial.y.norm());
      EXPECT_LE(trial.estimate.cwiseAbs().sum(), 1.001 * trial.x.cwiseAbs().sum());
    });
  }
}

/// The x on `support` that minimises ‖y - Hx‖² + ridge ‖x‖².
Matrix<Complex> fit_on_support(const Trial& trial, const std::vector<Index>& support, double ridge) {
  const Matrix<Complex> columns = trial.h(Eigen::indexing::all, support);
  Matrix<Complex> gram = matmul(columns.adjoint(), columns), x = Matrix<Complex>::Zero(trial.x.size(), 1);
  gram.diagonal().array() += ridge;
  x(support, 0) = matmul(invert_matrix(gram), matmul(columns.adjoint(), trial.y));
  return x;
}

std::vector<Index> find_support(const Matrix<Complex>& x) {
  std::vector<Index> support;
  for (Index i = 0; i < x.size(); ++i) {
    if (x(i) != 0.0) support.push_back(i);
  }
  return support;
}

TEST(Oracle, IsRidgeRegressionOnTheSupport) {
  for (const char* settings : {"snr_db=-10", "snr_db=30", "snr_db=80", "sparsity=0.7"}) {
    for_each_trial(std::string("decoder=oracle ") + settings, [](const Model& model, const Trial& trial) {
      const Matrix<Complex> expected = fit_on_support(
          trial, find_support(trial.x), model.noise_variance * model.parameters.real("sparsity"));
      EXPECT_LE((trial.estimate - expected).norm(), 0.01 * (expected - trial.x).norm());
    });
  }
}

TEST(Omp, IsTheGreedyAlgorithm) {
  for_each_trial("decoder=omp arithmetic=double", [](const Model&, const Trial& trial) {
    std::vector<Index> selected;
    Matrix<Complex> x = 0 * trial.x;
    while (selected.size() < find_support(trial.x).size()) {
      const Matrix<Complex> correlations = matmul(trial.h.adjoint(), trial.y - matmul(trial.h, x));
      const auto normalized_correlation = [&](Index i) {
        return std::abs(correlations(i)) / (trial.h.col(i).norm() + 1e-300);
      };
      Index best = 0;
      for (Index i = 0; i < x.size(); ++i)
        best = normalized_correlation(i) > normalized_correlation(best) ? i : best;
      for (Index i = 0; i < x.size(); ++i) {
        if (i != best && normalized_correlation(i) > (1 - 1e-9) * normalized_correlation(best))
          return;  // a tie, as Hadamard's rows can give
      }
      selected.push_back(best);
      x = fit_on_support(trial, selected, 0);
    }
    EXPECT_LE((trial.estimate - x).norm(), 1e-8 * x.norm());
  });
}

TEST(Omp, StopsAtZeroResidual) {
  const Trial trial(
      make_experiment(make_sparse_model("decoder=omp matrix=gaussian inputs=50 outputs=10 sparsity=1"))
          ->replay(0));

  EXPECT_EQ(find_support(trial.estimate).size(), 10);
  EXPECT_LT((trial.y - matmul(trial.h, trial.estimate)).norm(), 1e-5 * trial.y.norm());
}

TEST(Baselines, ReturnZeroForZeroMatrix) {
  for (const std::string decoder : {"lasso", "omp", "oracle"}) {
    Parameters parameters = parse_parameters(
        "prior=bernoulli_gaussian sparsity=0.5 snr_db=20 matrix=file matrix_file=stack inputs=8 outputs=4 "
        "decoder=" +
        decoder);
    Array dataset{{2, 4, 8}, std::vector<double>(64)};
    dataset.values[0] = 1;
    parameters.arrays["stack"] = std::make_shared<Array>(dataset);
    const auto experiment = make_experiment(make_model(parameters));
    for (int index = 0; index < 2; ++index) {
      const Trial trial(experiment->replay(index));

      EXPECT_FALSE(trial.outcome.diverged || trial.outcome.unconverged) << decoder;
      EXPECT_EQ(trial.estimate.bottomRows(7).norm(), 0) << decoder;
    }
  }
}

TEST(Baselines, ThrowOnUnsupportedModels) {
  const auto get_error_message = [](const std::string& settings) -> std::string {
    try {
      make_sparse_model("matrix=gaussian inputs=64 outputs=32 " + settings);
    } catch (const InvalidInput& error) {
      return error.what();
    }
    return "none";
  };
  for (const std::string decoder : {"decoder=lasso", "decoder=omp", "decoder=oracle"}) {
    EXPECT_THAT(get_error_message(decoder + " channel=sign"), ::testing::HasSubstr("`channel`"));
    EXPECT_THAT(get_error_message(decoder + " prior=qpsk"), ::testing::HasSubstr("`prior`"));
    EXPECT_EQ(get_error_message(decoder + " channel=sign assumed_channel=awgn"), "none");
  }
  EXPECT_THAT(get_error_message("decoder=omp inputs=100000 outputs=50000"), ::testing::HasSubstr("`inputs`"));
  EXPECT_THAT(get_error_message("decoder=lasso penalty=-1"), ::testing::HasSubstr("`penalty`"));
}

}  // namespace
}  // namespace haarvest::testing
