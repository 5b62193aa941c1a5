// The contract of Channel, checked for every channel through its public interface.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/lib/channels/examples.hpp"
#include "tests/lib/priors/mean_assertion.hpp"

namespace haarvest::testing {
namespace {

struct Example {
  std::string name;
  Field field;
  double noise_variance;
  int bits;
};

void PrintTo(const Example& example, std::ostream* out) {
  *out << example.name << example.bits << (example.field == Field::real ? "_real" : "_complex")
       << (example.noise_variance > 0 ? "_noisy" : "_noiseless");
}

std::vector<Example> make_examples() {
  std::vector<Example> all;
  for (const Entry<Channel>& entry : get_registry<Channel>()) {
    for (const Field field : {Field::real, Field::complex}) {
      for (const double noise_variance : {0.0, 0.2}) {
        all.push_back({entry.name, field, noise_variance, 2});
        if (entry.name == "quantizer") all.push_back({entry.name, field, noise_variance, 9});
      }
    }
  }
  return all;
}

class ChannelContract : public ::testing::TestWithParam<Example> {
 protected:
  template <class Real>
  struct Transmission {
    std::vector<Real> mean, residual, y, score;
  };

  /// z = mean + residual, where the residual has variance v.
  template <class Real>
  Transmission<Real> transmit(Index entries, double v) {
    const std::vector<Real> zeros(entries * real_dimensions);
    Transmission<Real> sample{zeros, zeros, zeros, zeros};
    random.normal(sample.mean, std::sqrt((1 - v) / real_dimensions));
    random.normal(sample.residual, std::sqrt(v / real_dimensions));
    std::vector<Real> z = zeros;
    for (std::size_t i = 0; i < z.size(); ++i) z[i] = sample.mean[i] + sample.residual[i];
    channel->transmit(random, z, sample.y);
    return sample;
  }

  template <class Real>
  void expect_finite(double min_variance) {
    auto [mean, residual, y, score] = transmit<Real>(201, 0.5);
    for (double v = min_variance; v < 1e3; v *= 10) {
      const double curvature = channel->score(y, mean, v, score);
      EXPECT_TRUE((curvature > 0 || channel->is_phase_invariant()) &&
                  curvature * (v + noise_variance) < 1 + 1e-5)
          << curvature << " at " << v;
      EXPECT_TRUE(std::ranges::all_of(score, [](Real value) { return std::isfinite(value); })) << v;
    }
  }

  const int real_dimensions = get_dimensions(GetParam().field);
  const double noise_variance = GetParam().noise_variance;
  const std::shared_ptr<const Channel> channel =
      make_named_channel(GetParam().name, GetParam().field, noise_variance, GetParam().bits);
  Random random{digest("channel contract"), 0};
};

// The score and the negative curvature are the first and second derivatives of the log-partition function.
TEST_P(ChannelContract, CurvatureEqualsNegativeScoreDerivative) {
  for (const double v : {1e-4, 0.02, 1.0}) {
    auto [mean, residual, y, score] = transmit<double>(101, 0.1);
    const double curvature = channel->score(y, mean, v, score);
    // For a phase-invariant channel, the score changes sign on a scale of v + σ² around mean = 0.
    const double delta =
        channel->is_phase_invariant() ? 3e-5 * (v + noise_variance) : 1e-4 * std::sqrt(v + noise_variance);
    double slope = 0;
    for (int part = 0; part < real_dimensions; ++part) {
      for (const double direction : {-1, 1}) {
        std::vector<double> perturbed = mean;
        for (std::size_t i = part; i < y.size(); i += real_dimensions) perturbed[i] += direction * delta;
        channel->score(y, perturbed, v, perturbed);
        for (std::size_t i = part; i < y.size(); i += real_dimensions) {
          slope += direction * (perturbed[i] - score[i]) / (2 * delta * y.size());
        }
      }
    }
    EXPECT_NEAR(-slope / curvature, 1, 1e-7) << v;
  }
}

TEST_P(ChannelContract, SimulationMatchesFisherInformation) {
  for (const double v : {1e-4, 0.3, 0.8, 1.0}) {
    SampleMean curvature, squared_score, correlation;
    for (int trial = 0; trial < 100; ++trial) {
      auto [mean, residual, y, score] = transmit<float>(1001, v);
      curvature.add(channel->score(y, mean, v, score));
      double squares = 0;
      double products = 0;
      for (std::size_t i = 0; i < y.size(); ++i) {
        squares += score[i] * score[i];
        products += score[i] * residual[i];
      }
      squared_score.add(squares / 1001);
      correlation.add(products / 1001 / v);
    }
    EXPECT_TRUE(matches_mean(squared_score, channel->fisher_information(v))) << v;
    EXPECT_TRUE(matches_mean(correlation, channel->fisher_information(v))) << v;
    // A fine quantizer loses information mainly by saturation, which is too rare for this sample size.
    if (GetParam().bits < 9) {
      EXPECT_TRUE(matches_mean(curvature, channel->fisher_information(v))) << v;
    }
  }
}

TEST_P(ChannelContract, TheoryIsConsistent) {
  EXPECT_EQ(channel->information(0), 0);
  EXPECT_NEAR(channel->compute_equivalent_noise(0), 1 / channel->fisher_information(0), 1e-10);
  for (const double v : {1e-30, 1e-9, 1e-3, 0.25, 0.9}) {
    const double fisher = channel->fisher_information(v);
    EXPECT_NEAR((v + channel->compute_equivalent_noise(v)) * fisher, 1, 1e-10) << v;
    if ((channel->is_awgn() || channel->is_phase_invariant()) && noise_variance == 0) {
      EXPECT_EQ(channel->information(v), infinity);
    } else {
      const double log_derivative =
          (channel->information(v * 1.0001) - channel->information(v * 0.9999)) / 2e-4;
      EXPECT_NEAR(log_derivative / (v * fisher / 2), 1, 1e-7) << v;
    }
  }
}

TEST_P(ChannelContract, PrecisionsMatchAtAnyLengthWithinBounds) {
  for (const Index entries : {1, 7, 16, 33, 531}) {
    const Random start = random;
    auto doubles = transmit<double>(entries, 0.3);
    random = start;
    auto floats = transmit<float>(entries, 0.3);
    floats.score.push_back(77);
    const double curvature =
        channel->score(floats.y, floats.mean, 0.3, std::span(floats.score).first(entries * real_dimensions));
    EXPECT_NEAR(curvature / channel->score(doubles.y, doubles.mean, 0.3, doubles.score), 1, 1e-5);
    for (Index i = 0; i < entries * real_dimensions; ++i)
      ASSERT_NEAR(floats.score[i], doubles.score[i], 2e-5) << i;
    EXPECT_EQ(floats.score.back(), 77);
  }
}

TEST_P(ChannelContract, IsFiniteWhenVarianceIsUnderestimated) {
  expect_finite<float>(1e-24);
  expect_finite<double>(1e-60);
}

INSTANTIATE_TEST_SUITE_P(All, ChannelContract, ::testing::ValuesIn(make_examples()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace haarvest::testing
