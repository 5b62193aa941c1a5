#include "haarvest/theory/replica.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "haarvest/numerical_methods/roots.hpp"
#include "haarvest/theory/prediction.hpp"
#include "tests/lib/theory/models.hpp"

namespace haarvest {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

double average_over_gaussian(const Function& function) {
  constexpr double step = 0.02;
  double sum = 0;
  for (int i = -600; i <= 600; ++i) sum += std::exp(-i * step * i * step / 2) * function(i * step);
  return sum * step / std::sqrt(2 * pi);
}

double differentiate(const Function& function, double x) {
  return (function(x * (1 + 1e-5)) - function(x * (1 - 1e-5))) / (2e-5 * x);
}

TEST(SphericalIntegral, IsBilinearForIndependentEntries) {
  for (const double beta : {0.3, 1.0, 2.5}) {
    for (const double xi : {0.0, 1e-9, 0.1, std::min(beta, 1.0)}) {
      EXPECT_NEAR(spherical_integral(*marchenko_pastur_spectrum(beta), beta, xi, 0.9), -xi * 0.9 / 2,
                  1e-12 * xi);
    }
  }
}

TEST(SphericalIntegral, IsTheLimitOfABesselFunctionForAnOrthogonalMatrix) {
  // uᵀHx is then |u| |x| times one coordinate of a point on the sphere, up to where that average oscillates.
  const auto spectrum = make_geometric_spectrum(1, 1);
  for (const double product : {0.01, 0.2, 0.2499}) {
    const double root = std::sqrt(1 - 4 * product);
    EXPECT_NEAR(spherical_integral(*spectrum, 1, product / 2, 2), (root - 1 - std::log((1 + root) / 2)) / 2,
                1e-12);
  }
  EXPECT_TRUE(std::isnan(spherical_integral(*spectrum, 1, 0.2501, 1)));
}

/// Kabashima's (13) and (18)-(22) as printed, for bpsk. It uses nothing of the library but F.
double compute_reference_information(const Model& model) {
  const auto f = [&](double xi, double eta) {
    return spherical_integral(*model.ensemble->spectrum(), model.beta, xi, eta);
  };
  const Function input_term = [](double qx_hat) {
    return average_over_gaussian([&](double z) {
      const double p = std::exp(-qx_hat / 2) * std::cosh(std::sqrt(qx_hat) * z);
      return p * std::log(p);
    });
  };
  const Function output_term = [&](double qu_hat) {
    const double variance = 1 - qu_hat + model.noise_variance;
    if (model.channel->is_awgn()) return -std::log(2 * pi * std::numbers::e * variance) / 2;
    return average_over_gaussian([&](double z) {
      const double p = std::erfc(z * std::sqrt(qu_hat / variance / 2)) / 2;
      return p > 0 ? 2 * p * std::log(p) : 0;
    });
  };

  double qx = 0.9;
  double qu = 1;
  double qx_hat = 0;
  double qu_hat = 0;
  for (int step = 0; step < 100; ++step) {
    qx_hat = -2 / model.beta * differentiate([&](double xi) { return f(xi, qu); }, 1 - qx);
    qu_hat = 1 + 2 * differentiate([&](double eta) { return f(1 - qx, eta); }, qu);
    qx = (qx + 2 * differentiate(input_term, qx_hat)) / 2;
    qu = (qu + 2 * differentiate(output_term, qu_hat)) / 2;
  }
  const double free_energy = -(f(1 - qx, qu) + qu / 2 + model.beta * (input_term(qx_hat) - qx_hat * qx / 2) +
                               output_term(qu_hat) - qu_hat * qu / 2);
  return (free_energy + output_term(1)) / ln2;
}

TEST(Replica, InformationIsKabashimasFormula) {
  for (const char* matrix : {"gaussian", "wbes", "haar"}) {
    for (const char* channel : {"awgn", "sign"}) {
      for (const double beta : {0.4, 2.2}) {
        const Model model = make_large_model(
            {{"matrix", matrix}, {"condition", 5.0}, {"channel", channel}, {"beta", beta}, {"snr_db", 2.0}});
        EXPECT_NEAR(solve_model(model).mutual_information, compute_reference_information(model), 1e-9)
            << describe(model.parameters);
      }
    }
  }
}

TEST(Replica, GaussianInputsReachTheVerduShamaiCapacity) {
  for (const double beta : {0.2, 1.0, 3.0}) {
    for (const double snr_db : {-20.0, 10.0, 60.0}) {
      const double snr = std::pow(10, snr_db / 10) / beta;
      const auto root = [&](double sign) {
        return std::sqrt(snr * std::pow(1 + sign * std::sqrt(beta), 2) + 1);
      };
      const double f = std::pow(root(1) - root(-1), 2) / 4;
      const double capacity = (beta * std::log1p(snr - f) + std::log1p(snr * beta - f) - f / snr) / (2 * ln2);

      const Model model = make_large_model({{"prior", "gaussian"}, {"beta", beta}, {"snr_db", snr_db}});

      EXPECT_NEAR(solve_model(model).mutual_information / capacity, 1, 1e-8) << beta << " " << snr_db;
    }
  }
}

TEST(Replica, GaussianInputsStayExactWhereThePrecisionCancels) {
  for (const double snr_db : {100.0, 200.0, 300.0}) {
    const double noise_variance = std::pow(10, -snr_db / 10);
    const Prediction prediction =
        predict(make_large_model({{"prior", "gaussian"}, {"beta", 1.0}, {"snr_db", snr_db}}));
    EXPECT_NEAR(prediction.replica_mse /
                    (std::sqrt(noise_variance + noise_variance * noise_variance / 4) - noise_variance / 2),
                1, 1e-7)
        << snr_db;
  }
}

TEST(Replica, SatisfiesIMmseRelation) {
  // The I-MMSE relation. At a fixed point, the error of Hx per output is β q mse σ².
  for (const Parameters& parameters : list_test_models()) {
    if (parameters.has("channel")) continue;
    for (const auto& [beta, snr] : {std::pair{0.7, 2.0}, {1.6, 10.0}, {1.6, 300.0}}) {
      const auto at = [&, beta = beta](double linear_snr) {
        return make_large_model(parameters.with("beta", beta).with("snr_db", 10 * std::log10(linear_snr)));
      };
      const Model model = at(snr);
      const double scalar_snr = solve_model(model).snr;
      const double error = beta * scalar_snr * model.prior->mmse(scalar_snr) / snr;

      const double slope = differentiate(
          [&](double linear_snr) { return solve_model(at(linear_snr)).mutual_information; }, snr);

      EXPECT_NEAR(slope * ln2 / get_dimensions(model.field) * snr, error / 2 * snr, 1e-6)
          << describe(model.parameters);
    }
  }
}

TEST(Replica, PartialDftSolvesEquation30OfMaYuanAndPing) {
  for (const double ratio : {0.3, 0.55, 0.9}) {
    const Model model = make_large_model({{"matrix", "dft"},
                                          {"prior", "bernoulli_gaussian"},
                                          {"sparsity", 0.4},
                                          {"ratio", ratio},
                                          {"snr_db", 30.0}});
    const double noise_variance = model.noise_variance;

    const double snr = solve_model(model).fixed_points.at(0);

    const double mmse = model.prior->mmse(snr);
    const double root = std::sqrt(std::pow(mmse + noise_variance, 2) - 4 * noise_variance * mmse * ratio);
    EXPECT_NEAR(snr * 2 * noise_variance * mmse / (mmse + noise_variance - root), 1, 1e-9) << ratio;
  }
}

TEST(Replica, FindsThreeStableFixedPointsAndSelectsMinimumPotential) {
  // Two distant pairs of close points: the decoder identifies the point, only the pair, or neither.
  const std::vector<std::array<double, 3>> pairs = {{1, -1.01, 0}, {1, -0.99, 0}, {1, 0.99, 0}, {1, 1.01, 0}};
  std::vector<std::size_t> optimal_indices;
  for (const auto& [ratio, snr_db] : {std::pair{0.15, 64.0}, {0.3, 58.0}, {0.4, 70.0}}) {
    const Model model = make_large_model(
        set_mixture_prior(make_theory_parameters({{"ratio", ratio}, {"snr_db", snr_db}}), pairs));
    // The potential for independent entries, whose local minima are the stable fixed points.
    const auto potential = [&, ratio = ratio](int step) {
      const double snr = std::exp(step / 500.0);
      const double ratio_of_snrs = snr * model.noise_variance / ratio;
      return (model.prior->information(snr) / ratio + (ratio_of_snrs - 1 - std::log(ratio_of_snrs)) / 2) /
             ln2;
    };
    std::vector<int> minima;
    for (int step = -1500; step < 8000; ++step) {
      if (potential(step) < std::min(potential(step - 1), potential(step + 1))) minima.push_back(step);
    }

    const ReplicaSolution solution = solve_model(model);

    ASSERT_EQ(minima.size(), 3);
    ASSERT_EQ(solution.fixed_points.size(), 3);
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(500 * std::log(solution.fixed_points[i]), minima[i], 1);
    const auto minimum = std::ranges::min_element(minima, {}, potential);
    optimal_indices.push_back(minimum - minima.begin());
    EXPECT_EQ(solution.snr, solution.fixed_points[optimal_indices.back()]);
    EXPECT_NEAR(solution.mutual_information, potential(*minimum), 1e-5);
  }
  EXPECT_EQ(optimal_indices, (std::vector<std::size_t>{0, 1, 2}));
}

TEST(Replica, NoiselessLimits) {
  const auto sparse_at = [](double ratio) {
    return predict(make_large_model(
        {{"prior", "bernoulli_gaussian"}, {"sparsity", 0.1}, {"ratio", ratio}, {"snr_db", infinity}}));
  };
  const Prediction binary = predict(make_large_model({{"beta", 400.0}, {"snr_db", infinity}}));
  const Prediction dense =
      predict(make_large_model({{"prior", "gaussian"}, {"ratio", 0.75}, {"snr_db", infinity}}));
  const Prediction perceptron =
      predict(make_large_model({{"channel", "sign"}, {"ratio", 1.4}, {"snr_db", infinity}}));

  EXPECT_GT(binary.decoder.ber, 0.4);
  EXPECT_EQ(binary.replica_ber, 0);
  EXPECT_NEAR(binary.mutual_information, 400, 1e-9);
  EXPECT_NEAR(dense.replica_mse, 0.25, 1e-12);
  EXPECT_EQ(dense.mutual_information, infinity);
  EXPECT_GT(sparse_at(0.09).replica_mse, 0.5);
  EXPECT_EQ(sparse_at(0.15).replica_mse, 0);
  EXPECT_GT(sparse_at(0.15).decoder.mse, 0.1);
  EXPECT_EQ(sparse_at(0.25).decoder.mse, 0);
  EXPECT_EQ(sparse_at(0.25).mutual_information, infinity);
  EXPECT_GT(perceptron.decoder.mse, 0.1);
  EXPECT_NEAR(perceptron.mutual_information, 1 / 1.4, 1e-12);
}

}  // namespace
}  // namespace haarvest
