#include "haarvest/matrices/spectrum.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace haarvest {
namespace {

/// The min(m, n) largest eigenvalues, in any scale, with weights in any scale.
struct Eigenvalue {
  double value;
  double weight = 1;
};

void expect_matches_direct_sums(const Spectrum& spectrum, double beta,
                                const std::vector<Eigenvalue>& eigenvalues, double tolerance) {
  double total = 0;
  double trace = 0;
  for (const auto& [value, weight] : eigenvalues) total += weight, trace += weight * value;
  const double rank = std::min(beta, 1.0);

  for (const double regulariser : {1e-30, 1e-6, 1e-2, 0.3, 5.0, 1e4, 1e30}) {
    double gain = 0;
    double complement = 0;
    double logarithm = 0;
    for (const auto& [value, weight] : eigenvalues) {
      const double scaled = value * total / trace / rank;
      gain += rank * weight / total * scaled / (scaled + regulariser);
      complement += rank * weight / total * regulariser / (scaled + regulariser);
      logarithm += rank * weight / total * std::log1p(scaled / regulariser);
    }
    SCOPED_TRACE(testing::Message() << "beta " << beta << ", regulariser " << regulariser);
    const LmmseTraces traces = spectrum.compute_traces(regulariser);
    EXPECT_NEAR(traces.mean_gain * beta / gain, 1, tolerance);
    EXPECT_NEAR(traces.normalized_mse * beta / (beta - rank + complement), 1, tolerance);
    EXPECT_NEAR(traces.residual_fraction / (1 - rank + complement), 1, tolerance);
    EXPECT_NEAR(spectrum.compute_mean_log(regulariser) * beta / logarithm, 1, tolerance);
  }
}

TEST(Spectrum, MarchenkoPasturMatchesItsDensity) {
  for (const double beta : {0.01, 0.6, 1.3, 50.0}) {
    const double aspect = std::min(beta, 1 / beta);
    std::vector<Eigenvalue> eigenvalues;
    for (int i = 0; i < 2000; ++i) {
      const double angle = std::numbers::pi * (i + 0.5) / 2000;
      const double value = 1 + aspect + 2 * std::sqrt(aspect) * std::cos(angle);
      eigenvalues.push_back({value, std::pow(std::sin(angle), 2) / value});
    }
    expect_matches_direct_sums(*marchenko_pastur_spectrum(beta), beta, eigenvalues, 1e-11);
  }
}

TEST(Spectrum, GeometricIsTheLimitOfALongSequence) {
  constexpr int count = 50'000;
  for (const double condition : {1.0, 1 + 1e-12, 30.0, 1e6}) {
    std::vector<Eigenvalue> eigenvalues(count);
    for (int i = 0; i < count; ++i) eigenvalues[i].value = std::pow(condition, 2 * (i + 0.5) / count);
    for (const double beta : {0.5, 1.0, 2.0}) {
      expect_matches_direct_sums(*make_geometric_spectrum(beta, condition), beta, eigenvalues, 1e-7);
    }
  }
}

TEST(Spectrum, CondensedListMatchesDirectSums) {
  for (const double decades : {1e-9, 0.5, 6.0}) {
    for (const int zeros : {0, 700}) {
      std::vector<double> singular_values(zeros, 0.0);
      for (int i = 0; i < 5000; ++i) singular_values.push_back(7 * std::pow(10, decades * std::sin(i) / 2));
      std::vector<Eigenvalue> eigenvalues;
      eigenvalues.reserve(singular_values.size());
      for (const double value : singular_values) eigenvalues.push_back({value * value});
      for (const double beta : {0.5, 1.0, 2.0}) {
        expect_matches_direct_sums(*make_singular_value_spectrum(beta, singular_values), beta, eigenvalues,
                                   1e-9);
      }
    }
  }
}

TEST(Spectrum, MeanGainAtZeroRegulariserIsRankFraction) {
  for (const double beta : {0.5, 1.0, 4.0}) {
    for (const auto& spectrum :
         {marchenko_pastur_spectrum(beta), make_geometric_spectrum(beta, 1),
          make_geometric_spectrum(beta, 10), make_singular_value_spectrum(beta, std::vector{1.0, 3.0})}) {
      const LmmseTraces traces = spectrum->compute_traces(0);
      EXPECT_NEAR(traces.mean_gain, std::min(1.0, 1 / beta), 1e-15);
      EXPECT_EQ(traces.normalized_mse, std::max(0.0, 1 - 1 / beta));
      EXPECT_EQ(traces.residual_fraction, std::max(0.0, 1 - beta));
    }
  }
}

}  // namespace
}  // namespace haarvest
