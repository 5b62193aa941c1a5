// The magnitude channel against sums over the unobserved phase, and against the limits of its theory.
#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "haarvest/channels/channel.hpp"
#include "haarvest/numerical_methods/bessel.hpp"
#include "tests/lib/channels/examples.hpp"

namespace haarvest::testing {
namespace {

struct Posterior {
  std::complex<double> score;
  double curvature;
};

/// The posterior of w ~ N(mean, total_variance), given |w| = y.
Posterior compute_reference_posterior(Field field, double y, std::complex<double> mean,
                                      double total_variance) {
  const int angles = field == Field::real ? 2 : 400;
  double total = 0;
  std::complex<double> first = 0;
  for (int k = 0; k < angles; ++k) {
    const std::complex<double> w = std::polar(y, 2 * std::numbers::pi * k / angles);
    const double weight = std::exp(-get_dimensions(field) * std::norm(w - mean) / (2 * total_variance));
    total += weight;
    first += weight * w;
  }
  return {(first / total - mean) / total_variance,
          (1 - (y * y - std::norm(first / total)) / total_variance) / total_variance};
}

TEST(MagnitudeChannel, BesselRatioMatchesStandardLibrary) {
  for (int step = 0; step < 100; ++step) {
    const double kappa = 1e-3 * std::pow(1.12, step);
    const double offset = kappa * (std::cyl_bessel_i(0, kappa) / std::cyl_bessel_i(1, kappa) - 1);

    EXPECT_NEAR(bessel_ratio_offset(simd::broadcast(kappa))[0], offset, 1e-11) << kappa;
    EXPECT_NEAR(bessel_ratio_offset(simd::broadcast(static_cast<float>(kappa)))[0], offset, 2e-6) << kappa;
  }
  EXPECT_NEAR(bessel_ratio_offset(simd::broadcast(1e30F))[0], 0.5, 1e-6);
}

TEST(MagnitudeChannel, ScoreAndCurvatureMatchSumOverPhases) {
  for (const Field field : {Field::real, Field::complex}) {
    const auto channel = make_named_channel("magnitude", field, 0.02);
    const auto real_dimensions = static_cast<std::size_t>(get_dimensions(field));
    for (const double size : {0.0, 0.1, 0.9, 2.5}) {
      for (const double v : {0.01, 0.3, 1.0}) {
        const std::array<double, 2> y = {size, 0}, mean = {-0.6, field == Field::real ? 0 : 0.5};
        std::array<double, 2> score{};

        const double curvature =
            channel->score(std::span(y).first(real_dimensions), std::span(mean).first(real_dimensions), v,
                           std::span(score).first(real_dimensions));

        const Posterior expected = compute_reference_posterior(field, size, {mean[0], mean[1]}, v + 0.02);
        EXPECT_LT(std::abs(std::complex(score[0], score[1]) - expected.score), 1e-9) << size << " " << v;
        EXPECT_NEAR(curvature, expected.curvature, 1e-8) << size << " " << v;
      }
    }
  }
}

// These slopes put the thresholds of weak recovery on a Gaussian matrix at 1/2 and 1 outputs for each input.
TEST(MagnitudeChannel, FisherInformationHasExpectedLimits) {
  const auto real = make_named_channel("magnitude", Field::real, 0),
             complex = make_named_channel("magnitude", Field::complex, 0);

  EXPECT_NEAR(real->fisher_information(1 - 1e-8) / 1e-8, 2, 1e-6);
  EXPECT_NEAR(complex->fisher_information(1 - 1e-8) / 1e-8, 1, 1e-6);
  EXPECT_EQ(real->fisher_information(1), 0);
  EXPECT_NEAR(real->fisher_information(1e-20) * 1e-20, 1, 1e-9);
  EXPECT_NEAR(complex->fisher_information(1e-20) * 1e-20, 0.5, 1e-9);
}

TEST(MagnitudeChannel, FisherInformationEqualsMeanSquaredScore) {
  const auto channel = make_named_channel("magnitude", Field::real, 0.1);
  for (const double v : {0.1, 0.6, 0.95}) {
    constexpr double step = 0.05;
    double mean_square = 0;
    for (int i = -160; i <= 160; ++i) {
      for (int j = -160; j <= 160; ++j) {
        const double a = i * step, b = j * step, mean = std::sqrt(1 - v) * a;
        const double y = std::abs(mean + std::sqrt(v + 0.1) * b);
        mean_square += step * step * std::exp(-(a * a + b * b) / 2) / (2 * std::numbers::pi) *
                       std::norm(compute_reference_posterior(Field::real, y, mean, v + 0.1).score);
      }
    }
    EXPECT_NEAR(channel->fisher_information(v) / mean_square, 1, 1e-7) << v;
  }
}

}  // namespace
}  // namespace haarvest::testing
