// Each detector against its definition in plain dense algebra, or against brute force, trial by trial.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "haarvest/detectors/input_gains.hpp"
#include "haarvest/experiment/operator_options.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

using Dense = Matrix<Complex>;

struct Trial {
  Dense h, x, y, estimate;
  TrialResult outcome;
  double noise_variance;
  std::vector<Symbol> alphabet;

  const Symbol& find_nearest(Complex value) const {
    return *std::ranges::min_element(alphabet, {},
                                     [&](const Symbol& s) { return std::norm(s.value - value); });
  }
  double compute_cost(const Dense& candidate) const { return (y - matmul(h, candidate)).squaredNorm(); }

  void expect_error_counts(const Dense& decisions) const {
    std::int64_t bits = 0, symbols = 0;
    for (Index i = 0; i < x.size(); ++i) {
      bits += std::popcount(find_nearest(decisions(i)).label ^ find_nearest(x(i)).label);
      symbols += &find_nearest(decisions(i)) != &find_nearest(x(i)) ? 1 : 0;
    }
    EXPECT_EQ(outcome.bit_errors.back(), bits);
    EXPECT_EQ(outcome.symbol_errors, symbols);
  }
};

/// `ring` is a non-rectangular complex constellation, and `ternary` a real one with unequal weights.
void for_each_trial(const std::string& keys, int trials, const std::function<void(const Trial&)>& check) {
  Parameters parameters = parse_parameters("matrix=gaussian arithmetic=double " + keys);
  parameters.arrays["ring"] =
      std::make_shared<Array>(Array{{3, 4}, {1, 1, 0, 0, 1, -0.5, 0.8, 0, 1, -0.5, -0.8, 0}, Field::complex});
  parameters.arrays["ternary"] =
      std::make_shared<Array>(Array{{3, 4}, {1, -1, 0, 0, 2, 0, 0, 0, 1, 1, 0, 0}});
  const Model model = make_model(parameters);
  const auto experiment = make_experiment(model);
  for (int index = 0; index < trials; ++index) {
    SCOPED_TRACE(keys + ", trial " + std::to_string(index));
    const Replay replay = experiment->replay(index);
    check({to_dense(replay.matrix), to_dense(replay.x), to_dense(replay.y), to_dense(replay.estimate),
           replay.outcome, replay.noise_variance, model.prior->alphabet()});
  }
}

/// (HᴴH + diag(regulariser))⁻¹
Dense invert_regularised(const Dense& h, const Dense& regulariser) {
  Dense gram = matmul(h.adjoint(), h);
  for (Index i = 0; i < gram.rows(); ++i) gram(i, i) += regulariser(i);
  return invert_matrix(gram);
}

Dense make_constant(Index size, double value) { return Dense::Constant(size, 1, value); }

const std::vector<std::string> tall_models = {
    "prior=qam16 size=4x4 snr_db=14",
    "prior=bpsk size=1x1 snr_db=0",
    "prior=pam4 size=9x7 snr_db=12",
    "prior=psk8 size=6x5 snr_db=12",
    "prior=pam4 field=complex size=3x3 snr_db=9",
    "prior=qam256 size=12x3 snr_db=20 matrix=haar condition=20",
    "prior=ternary size=6x6 snr_db=10",
    "prior=ring size=5x3 snr_db=4",
    "prior=qpsk size=6x5 snr_db=12 csi_error=0.1 power_spread_db=15"};

TEST(ZeroForcing, IsLeastSquares) {
  std::vector<std::string> models = tall_models;
  models.insert(models.end(), {"prior=qpsk size=40x37 snr_db=10", "prior=qpsk size=140x131 snr_db=10"});
  for (const std::string& keys : models) {
    for_each_trial(keys + " decoder=zf", keys.contains("140x") ? 1 : 18, [](const Trial& t) {
      const Dense expected =
          matmul(invert_regularised(t.h, make_constant(t.x.size(), 0)), matmul(t.h.adjoint(), t.y));
      EXPECT_LT((t.estimate - expected).norm(), 1e-7 * expected.norm());
      t.expect_error_counts(expected);
    });
  }
}

TEST(Lmmse, UnbiasesWithPerInputGains) {
  std::vector<std::string> models = tall_models;
  models.insert(models.end(), {"prior=qam16 size=5x8 snr_db=20", "prior=qam64 size=34x34 snr_db=35",
                               "prior=qam64 size=36x35 snr_db=20 sampling=dense power_spread_db=20",
                               "prior=qpsk size=4x41 snr_db=20 power_spread_db=20",
                               "prior=pam4 size=40x36 snr_db=15 matrix=kronecker input_correlation=0.5"});
  for (const std::string& keys : models) {
    if (keys.contains("ring")) continue;  // its mean is not 0
    for_each_trial(keys + " decoder=lmmse", 18, [](const Trial& t) {
      const Dense resolvent = invert_regularised(t.h, make_constant(t.x.size(), t.noise_variance));
      Dense expected = matmul(resolvent, matmul(t.h.adjoint(), t.y));
      EXPECT_LT((t.estimate - expected).norm(), 1e-9 * expected.norm());
      for (Index i = 0; i < expected.size(); ++i) expected(i) /= 1.0 - t.noise_variance * resolvent(i, i);
      t.expect_error_counts(expected);
    });
  }
}

TEST(Lmmse, UsesPerInputGainsForFewInputsWithoutNormalEquations) {
  for_each_trial(
      "matrix=haar condition=1e5 prior=qam256 size=300x8 snr_db=81 decoder=lmmse", 18, [](const Trial& t) {
        const Dense resolvent = invert_regularised(t.h, make_constant(t.x.size(), t.noise_variance));
        Dense expected = matmul(resolvent, matmul(t.h.adjoint(), t.y));
        for (Index i = 0; i < expected.size(); ++i) expected(i) /= 1.0 - t.noise_variance * resolvent(i, i);
        t.expect_error_counts(expected);
      });
}

TEST(Lmmse, RecoversNoiselessSignalOnIllConditionedMatrix) {
  for (const std::string keys :
       {"matrix=haar condition=1e7 size=8x8",
        "matrix=kronecker input_correlation=0.99 output_correlation=0.99 size=60x60"}) {
    for_each_trial(keys + " prior=gaussian snr_db=inf decoder=lmmse", 5,
                   [](const Trial& t) { EXPECT_LT((t.estimate - t.x).norm(), 1e-6); });
  }
}

// The interference has low rank here, so the mean gain differs substantially from most per-input gains.
TEST(Lmmse, MeasuresTheGainsOfALargeLazyMatrix) {
  for (const std::string keys : {"matrix=wbes size=108x110", "matrix=gaussian size=110x110",
                                 "matrix=haar condition=1000 size=110x110"}) {
    const Model model = parse_model("prior=pam4 snr_db=45 decoder=lmmse arithmetic=single " + keys);
    ASSERT_TRUE(needs_per_input_gains(model)) << keys;
    const auto h =
        std::get<std::shared_ptr<Operator<float>>>(model.ensemble->make_operator(make_usage(model)));
    h->draw(Random(digest("gains"), 0));
    Vector<float> gains(110);

    measure_gains(*h, model.noise_variance, gains);

    const Dense resolvent =
        invert_regularised(h->to_dense().cast<Complex>(), make_constant(110, model.noise_variance));
    const Vector<double> u_diagonal = model.noise_variance * resolvent.diagonal().real();
    const double deviation = (u_diagonal.array() - u_diagonal.mean()).matrix().norm();
    EXPECT_LT((1 - gains.cast<double>().array() - u_diagonal.array()).matrix().norm(), deviation / 3) << keys;
  }
}

Dense cancel_successively(const Trial& t) {
  std::vector<Index> remaining(t.x.size());
  std::iota(remaining.begin(), remaining.end(), 0);
  Dense decided = t.x, residual = t.y;
  while (!remaining.empty()) {
    Dense h(t.h.rows(), std::ssize(remaining));
    for (Index k = 0; k < h.cols(); ++k) h.col(k) = t.h.col(remaining[k]);
    const Dense resolvent = invert_regularised(h, make_constant(h.cols(), t.noise_variance));
    Index best = 0;
    resolvent.diagonal().real().minCoeff(&best);
    const Complex filtered = matmul(resolvent, matmul(h.adjoint(), residual))(best);
    decided(remaining[best]) =
        t.find_nearest(filtered / (1.0 - t.noise_variance * resolvent(best, best))).value;
    residual -= h.col(best) * decided(remaining[best]);
    remaining.erase(remaining.begin() + best);
  }
  return decided;
}

TEST(MmseSic, DecidesTheInputOfBestSinrFirst) {
  std::vector<std::string> models = tall_models;
  models.emplace_back("prior=qpsk size=5x7 snr_db=15");
  for (const std::string& keys : models) {
    if (keys.contains("ring")) continue;
    for_each_trial(keys + " decoder=mmse_sic", 18, [](const Trial& t) {
      EXPECT_LT((t.estimate - cancel_successively(t)).norm(), 1e-9);
      t.expect_error_counts(t.estimate);
    });
  }
}

double find_min_cost(const Trial& t) {
  const auto symbols = std::ssize(t.alphabet);
  double min_cost = infinity;
  Dense candidate = t.x;
  for (Index index = 0; index < std::llround(std::pow(symbols, t.x.size())); ++index) {
    for (Index i = 0, digits = index; i < candidate.size(); ++i, digits /= symbols)
      candidate(i) = t.alphabet[digits % symbols].value;
    min_cost = std::min(min_cost, t.compute_cost(candidate));
  }
  return min_cost;
}

TEST(TreeSearch, FindsMinimumDistanceVector) {
  for (const std::string keys :
       {"prior=qam16 size=2x2 snr_db=8", "prior=qam16 size=1x2 snr_db=25", "prior=bpsk size=1x1 snr_db=0",
        "prior=pam4 size=3x4 snr_db=inf", "prior=pam4 size=4x4 snr_db=-20", "prior=psk8 size=2x3 snr_db=12",
        "prior=bpsk field=complex size=3x7 snr_db=5", "prior=qam256 size=2x1 snr_db=15",
        "prior=ring size=4x4 snr_db=3", "prior=ternary size=4x5 snr_db=10",
        "prior=qpsk size=4x4 snr_db=5 matrix=dft", "prior=qpsk size=4x4 snr_db=8 arithmetic=single"}) {
    for (const char* decoder : {" decoder=ml", " decoder=k_best paths=512"}) {
      for_each_trial(keys + decoder, 18, [](const Trial& t) {
        EXPECT_NEAR(t.compute_cost(t.estimate), find_min_cost(t), 1e-5);
        EXPECT_FALSE(t.outcome.unconverged);
        t.expect_error_counts(t.estimate);
      });
    }
  }
}

/// For a real system: sorted Gram-Schmidt on H stacked on √α I, then the K lowest-cost paths at each level.
Dense run_reference_k_best(const Trial& t, std::size_t survivor_count) {
  const Index n = t.x.size();
  Dense q = Dense::Zero(t.h.rows() + n, n), r = Dense::Zero(n, n), z(n, 1);
  q.topRows(t.h.rows()) = t.h;
  q.bottomRows(n).diagonal().setConstant(std::sqrt(t.noise_variance));
  std::vector<Index> order, remaining(n);
  std::iota(remaining.begin(), remaining.end(), 0);
  for (Index level = 0; level < n; ++level) {
    const Index weakest = std::ranges::min(remaining, {}, [&](Index i) { return q.col(i).norm(); });
    const Vector<Complex> unit = q.col(weakest).normalized();
    for (const Index i : remaining) q.col(i) -= (r(level, i) = unit.dot(q.col(i))) * unit;
    z(level) = unit.head(t.y.size()).dot(t.y.col(0));
    order.push_back(weakest);
    std::erase(remaining, weakest);
  }
  using Path = std::pair<double, Dense>;
  std::vector<Path> paths = {{0, make_constant(n, 0)}};
  for (Index level = n - 1; level >= 0; --level) {
    std::vector<Path> extended;
    for (auto [cost, x] : paths) {
      for (const Symbol& symbol : t.alphabet) {
        x(order[level]) = symbol.value;
        extended.emplace_back(
            cost + std::norm(z(level) - matmul(r, x)(level)) - t.noise_variance * std::norm(symbol.value), x);
      }
    }
    std::ranges::sort(extended, {}, &Path::first);
    extended.resize(std::min(survivor_count, extended.size()));
    paths = extended;
  }
  return paths.front().second;
}

TEST(KBest, MatchesReferenceImplementation) {
  for (const int survivor_count : {1, 2, 5}) {
    for (const std::string size : {"size=9x9", "size=6x8"}) {
      for_each_trial(
          "prior=pam4 snr_db=13 decoder=k_best paths=" + std::to_string(survivor_count) + " " + size, 40,
          [&](const Trial& t) {
            EXPECT_LT((t.estimate - run_reference_k_best(t, survivor_count)).norm(), 1e-9);
          });
    }
  }
}

/// The published algorithm. Square QAM is split into a real system of twice the size; other symbols are not.
Dense run_reference_ep(Trial t, int iterations, double damping, bool complex, bool split) {
  const Index inputs = t.x.size();
  if (split) {
    Dense h(2 * t.h.rows(), 2 * inputs), y(2 * t.y.size(), 1);
    h << t.h.real(), -t.h.imag(), t.h.imag(), t.h.real();
    y << t.y.real(), t.y.imag();
    t.h = h, t.y = y, t.noise_variance /= 2;
    for (Symbol& symbol : t.alphabet) symbol.value.imag(0);
  }
  const Index n = t.h.cols();
  Dense precision = make_constant(n, split ? 2 : 1), shift = make_constant(n, 0), means(n, 1);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const Dense covariance = t.noise_variance * invert_regularised(t.h, t.noise_variance * precision);
    const Dense mean = matmul(covariance, matmul(t.h.adjoint(), t.y) / t.noise_variance + shift);
    for (Index i = 0; i < n; ++i) {
      const double cavity_precision = (1.0 / covariance(i, i) - precision(i)).real();
      const Complex cavity_mean = (mean(i) / covariance(i, i) - shift(i)) / cavity_precision;
      const double min_cost = std::norm(t.find_nearest(cavity_mean).value - cavity_mean);
      double total = 0, second = 0;
      Complex first = 0;
      for (const Symbol& s : t.alphabet) {
        const double weight = s.probability * std::exp((min_cost - std::norm(s.value - cavity_mean)) *
                                                       cavity_precision / (complex && !split ? 1 : 2));
        total += weight, first += weight * s.value, second += weight * std::norm(s.value);
      }
      means(i) = first / total;
      const double single_user_variance = std::clamp(t.noise_variance / t.h.col(i).squaredNorm(),
                                                     0.01 / cavity_precision, 1 / cavity_precision);
      const double variance = std::max(second / total - std::norm(means(i)), 1e-3 * single_user_variance);
      if (1 / variance <= cavity_precision) continue;
      precision(i) = damping * precision(i) + (1 - damping) * (1 / variance - cavity_precision);
      shift(i) = damping * shift(i) + (1 - damping) * (means(i) / variance - cavity_mean * cavity_precision);
    }
  }
  return split ? Dense(means.topRows(inputs) + Complex(0, 1) * means.bottomRows(inputs)) : means;
}

TEST(Ep, WithDampingMatchesPublishedAlgorithm) {
  struct Case {
    std::string keys;
    bool complex, split;
    int trials = 18;
  };
  for (const Case& test_case :
       std::vector<Case>{{"prior=qam16 size=5x5 snr_db=16", true, true},
                         {"prior=qam256 size=3x2 snr_db=22", true, true},
                         {"prior=psk8 size=4x5 snr_db=16", true, false},
                         {"prior=pam4 size=7x6 snr_db=14", false, false},
                         {"prior=ternary size=6x9 snr_db=14", false, false},
                         {"prior=bpsk size=200x257 snr_db=8 iterations=2", false, false, 1}}) {
    for_each_trial("decoder=ep damping=0.8 iterations=8 tolerance=0 " + test_case.keys, test_case.trials,
                   [&](const Trial& t) {
                     const Dense expected = run_reference_ep(t, static_cast<int>(t.outcome.mse.size()), 0.8,
                                                             test_case.complex, test_case.split);
                     EXPECT_LT((t.estimate - expected).norm(), 1e-6);
                   });
  }
}

}  // namespace
}  // namespace haarvest::testing
