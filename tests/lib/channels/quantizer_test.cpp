// The quantizer against direct sums in extended precision, and against published values.
#include <gmock/gmock.h>

#include <numbers>

#include "haarvest/channels/quantizer_theory.hpp"
#include "tests/lib/channels/examples.hpp"

namespace haarvest {
namespace {

using Long = long double;
using std::numbers::pi;

Long density(Long x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi_v<Long>); }
Long tail(Long x) { return std::erfc(x / std::sqrt(2.0L)) / 2; }

/// The mean and variance of a standard normal number between `low` and `high`, by the tanh-sinh rule.
std::pair<Long, Long> compute_bin_moments(Long low, Long high) {
  const Long peak = std::clamp<Long>(0, low, high);
  const Long limit = 50 / (4 + std::abs(peak));
  const Long from = std::max(low - peak, -limit);
  const Long to = std::min(high - peak, limit);
  Long sums[3] = {};
  for (int i = -256; i <= 256; ++i) {
    const Long t = i / 64.0L;
    const Long x = from + (to - from) / (1 + std::exp(-2 * std::sinh(t)));
    const Long weight = std::cosh(t) / std::pow(std::cosh(std::sinh(t)), 2) * std::exp(-x * (peak + x / 2));
    sums[0] += weight;
    sums[1] += weight * x;
    sums[2] += weight * x * x;
  }
  return {peak + sums[1] / sums[0], sums[2] / sums[0] - std::pow(sums[1] / sums[0], 2)};
}

/// Noiseless, with a step of 1/4, so that every input is exact in both precisions.
template <class Real>
void expect_posteriors(int bits, double tolerance) {
  const auto channel = make_named_channel("quantizer", Field::real, 0, bits, 0.25);
  const int maximum = (1 << (bits - 1)) - 1;
  for (Long deviation = 0x1p-20; deviation < 1e5; deviation *= 2) {
    for (const int index : {-maximum - 1, 0, maximum}) {
      for (const Long distance : {-3000.0, -300.0, -9.0, -2.0, -0.5, 0.0, 0.125, 1.0, 4.0, 12.0, 500.0}) {
        const Real y = (index + 0.5) / 4;
        const Real mean = index / 4.0 + distance * deviation;
        const Long low = index == -maximum - 1 ? -infinity : (index / 4.0L - mean) / deviation;
        const Long high = index == maximum ? infinity : ((index + 1) / 4.0L - mean) / deviation;
        Real score = 0;
        const double curvature = channel->score({&y, 1}, {&mean, 1}, deviation * deviation, {&score, 1});
        const auto [shift, variance] = compute_bin_moments(low, high);
        ASSERT_NEAR(score * deviation, shift, tolerance * (1 + std::abs(shift))) << low << " to " << high;
        ASSERT_NEAR(curvature * deviation * deviation, 1 - variance, tolerance) << low << " to " << high;
      }
    }
  }
}

TEST(Quantizer, PosteriorMatchesTruncatedNormalAtAnyBinWidthAndOffset) {
  for (const int bits : {1, 3}) {
    expect_posteriors<float>(bits, 1e-5);
    expect_posteriors<double>(bits, 1e-12);
  }
}

struct ReferenceTheory {
  Long fisher = 0, entropy = 0;  // of y given the mean
};

ReferenceTheory compute_reference(int bits, Long step, Long noise_variance, Long v) {
  const int half = 1 << (bits - 1);
  const Long deviation = std::sqrt(v + noise_variance);
  const Long spacing = step * std::sqrt(1 + noise_variance);
  const Long stride = std::min<Long>(deviation, 1) / 4;
  ReferenceTheory sums;
  for (int node = 0; node * stride < 9; ++node) {
    const Long mean = node * stride * std::sqrt(1 - v);
    const Long weight = (node == 0 ? 1 : 2) * stride * density(node * stride);
    for (int k = -half; k < half; ++k) {
      const Long low = k == -half ? -1e9 : (k * spacing - mean) / deviation;
      const Long high = k == half - 1 ? 1e9 : ((k + 1) * spacing - mean) / deviation;
      if (low > 10 || high < -10) continue;
      const Long probability = low + high > 0 ? tail(low) - tail(high) : tail(-high) - tail(-low);
      sums.fisher += weight * std::pow(density(low) - density(high), 2) / probability / (v + noise_variance);
      sums.entropy -= weight * probability * std::log(probability);
    }
  }
  return sums;
}

TEST(Quantizer, TheoryMatchesDirectSumOverBinsAndMeans) {
  const std::pair<int, double> designs[] = {{1, 1},    {2, 0.9957}, {3, 1e-3}, {3, 30},
                                            {5, 0.19}, {8, 0.03},   {8, 0.004}};
  for (const auto& [bits, step] : designs) {
    for (const double noise_variance : {1e-4, 0.1, 20.0}) {
      const auto channel = make_named_channel("quantizer", Field::complex, noise_variance, bits, step);
      const Long entropy_given_z = compute_reference(bits, step, noise_variance, 0).entropy;
      for (const double v : {2e-4, 0.04, 0.5, 0.7, 1.0}) {
        SCOPED_TRACE(testing::Message()
                     << bits << " bits of " << step << ", noise " << noise_variance << ", v " << v);
        const ReferenceTheory reference = compute_reference(bits, step, noise_variance, v);
        EXPECT_NEAR(channel->fisher_information(v) / reference.fisher, 1, 1e-9);
        EXPECT_NEAR(channel->compute_equivalent_noise(v) / (1 / reference.fisher - v), 1, 1e-9);
        EXPECT_NEAR(channel->information(v) / (reference.entropy - entropy_given_z), 1, 1e-9);
      }
    }
  }
}

TEST(Quantizer, EquivalentNoiseKeepsRelativeAccuracyAtTwelveBits) {
  const auto channel = make_named_channel("quantizer", Field::real, 0, 12);
  for (const double v : {0.01, 1.0}) {
    const ReferenceTheory reference = compute_reference(12, get_optimal_step(12), 0, v);
    EXPECT_NEAR(channel->compute_equivalent_noise(v) / (1 / reference.fisher - v), 1, 1e-9) << v;
    EXPECT_NEAR(channel->information(v) / reference.entropy, 1, 1e-9) << v;
  }
}

// Max, "Quantizing for minimum distortion", 1960, table II.
TEST(Quantizer, DefaultStepsMatchMax1960) {
  EXPECT_NEAR(get_optimal_step(1), 2 * std::sqrt(2 / pi), 1e-14);
  EXPECT_NEAR(get_optimal_step(2), 0.9957, 5e-5);
  EXPECT_NEAR(get_optimal_step(3), 0.5860, 5e-5);
  EXPECT_NEAR(get_optimal_step(4), 0.3352, 5e-5);
  EXPECT_NEAR(get_optimal_step(5), 0.1881, 5e-5);
}

TEST(Quantizer, OutputsBinMidpointsAndSaturates) {
  Random random(digest("levels"), 0);
  const std::vector<float> z{-1e30, -0.9, -0.1, 0.0, 0.6, 7};
  std::vector<float> y(z.size());
  make_named_channel("quantizer", Field::real, 0, 2, 0.5)->transmit(random, z, y);
  EXPECT_THAT(y, testing::ElementsAre(-0.75, -0.75, -0.25, 0.25, 0.75, 0.75));
  make_named_channel("sign", Field::complex, 0)->transmit(random, z, y);
  EXPECT_THAT(y, testing::ElementsAre(-1, -1, -1, 1, 1, 1));
}

TEST(Quantizer, StepIsRelativeToInputRmsPerRealDimension) {
  Random random(digest("units"), 0);
  std::vector<double> y{100, -100};
  make_named_channel("quantizer", Field::complex, 7, 1, 0.5)->transmit(random, y, y);
  EXPECT_THAT(y, testing::ElementsAre(0.5, -0.5));
}

TEST(Sign, TheoryMatchesClosedForms) {
  const auto noiseless = make_named_channel("sign", Field::real, 0);
  EXPECT_NEAR(noiseless->fisher_information(1), 2 / pi, 1e-11);
  EXPECT_NEAR(noiseless->information(1), std::log(2), 1e-11);
  EXPECT_NEAR(make_named_channel("sign", Field::real, 1e20)->information(1) * 1e20, 1 / pi, 1e-11);

  // As v → 0, only means within a few deviations of the threshold contribute.
  Long asymptote = 0;
  for (Long x = -12; x < 12; x += 0.25)
    asymptote += 0.25 * density(0) * std::pow(density(x), 2) / (tail(x) * tail(-x));
  EXPECT_NEAR(noiseless->fisher_information(1e-30) * 1e-15 / asymptote, 1, 1e-10);
}

}  // namespace
}  // namespace haarvest
