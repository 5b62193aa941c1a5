#include "haarvest/random/random.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

#include "haarvest/random/box_muller.hpp"
#include "haarvest/random/chi.hpp"
#include "haarvest/random/threefry.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

const Digest key = digest("a key");

TEST(Threefry, MatchesRandom123TestVectors) {
  Digest zeros[] = {{0, 0, 0, 0}};
  Digest pi[] = {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}};

  threefry(zeros, {0, 0, 0, 0});
  threefry(pi, {0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89});

  EXPECT_EQ(zeros[0], (Digest{0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8}));
  EXPECT_EQ(pi[0], (Digest{0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84}));
}

TEST(Random, WordLayoutIsIndependentOfSimdWidth) {
  std::vector<std::uint32_t> words(200);
  Random(key, (std::int64_t{5} << 32) + 7, 3).bits(words);

  for (std::uint32_t i = 0; i < words.size(); ++i) {
    Digest counter[] = {{i / 64 * 16 + i % 16, 3U << 24, 7, 5}};
    threefry(counter, key);
    EXPECT_EQ(words[i], counter[0][i % 64 / 16]) << i;
  }
}

TEST(Random, StreamsDifferByKeyTrialAndPurpose) {
  std::set<std::uint32_t> distinct;
  for (Random random : {Random(key, 0), Random(key, 1), Random(key, 0, 1), Random(digest("a key "), 0)}) {
    for (int i = 0; i < 500; ++i) distinct.insert(random.next_word());
  }
  EXPECT_EQ(distinct.size(), 2000U);
}

TEST(Random, DrawsTheSameNormalsInBothPrecisions) {
  std::vector<float> floats(333);
  std::vector<double> doubles(333);

  Random(key, 0).normal(floats);
  Random(key, 0).normal(doubles);

  EXPECT_TRUE(std::ranges::equal(floats, doubles));
}

TEST(Random, NormalsFollowTheDistributionAndAreUncorrelated) {
  std::vector<double> values(1 << 22);
  Random(key, 0).normal(values);
  const auto count = static_cast<double>(values.size());

  for (const double edge : {-4.5, -3.0, -1.0, -0.1, 0.0, 0.5, 2.0, 4.0}) {
    const double tail = normal_tail(edge);
    const auto above = static_cast<double>(std::ranges::count_if(values, [&](double x) { return x > edge; }));
    EXPECT_NEAR(above, count * tail, 4 * std::sqrt(count * tail * (1 - tail))) << edge;
  }
  for (const std::size_t lag : {1, 16, 32, 64}) {  // lag 16 is within one Box-Muller pair
    SampleMean product, squares;
    for (std::size_t i = lag; i < values.size(); ++i) {
      product.add(values[i] * values[i - lag]);
      squares.add((values[i] * values[i] - 1) * (values[i - lag] * values[i - lag] - 1));
    }
    EXPECT_NEAR(product.get_mean(), 0, 4 * product.get_stderr()) << lag;
    EXPECT_NEAR(squares.get_mean(), 0, 4 * squares.get_stderr()) << lag;
  }
}

TEST(Random, BoxMullerRadiusIsAccurateBeyondEightSigma) {
  for (int shift = 0; shift < 64; ++shift) {
    const std::uint64_t digits = 0xB504F333F9DE6484 >> shift;
    const double exact = std::sqrt(-2 * std::log((static_cast<double>(digits) + 0.5) * 0x1p-64));

    const Floats radius = compute_radius(simd::broadcast(static_cast<std::uint32_t>(digits >> 32)),
                                         simd::broadcast(static_cast<std::uint32_t>(digits)));

    EXPECT_NEAR(radius[0], exact, 3e-7 * exact) << shift;
  }
}

TEST(Random, SmallUniformsAreExtendedTo64Bits) {
  std::vector<std::uint32_t> words(1 << 20);
  std::vector<double> values(words.size());
  Random(key, 0).bits(words);
  Random(key, 0).normal(values);

  int count = 0;
  for (std::uint32_t i = 0; i < words.size(); ++i) {
    if (i % 32 >= 16 || words[i] >= 1U << 16) continue;
    Digest extension[] = {{i / 64 * 16 + i % 16, 1U << 23, 0, 0}};
    threefry(extension, key);
    const double u = words[i] * 0x1p-32 + extension[0][i % 64 / 32] * 0x1p-64;
    EXPECT_NEAR(std::hypot(values[i], values[i + 16]), std::sqrt(-2 * std::log(u)), 2e-6);
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Random, BelowHasNoBiasAtALargeBound) {
  constexpr std::uint32_t bound = 3U << 30;  // without rejection, half of the draws would be multiples of 3
  Random random(key, 0);
  SampleMean multiple;
  for (int i = 0; i < 20000; ++i) multiple.add(random.below(bound) % 3 == 0 ? 1 : 0);
  EXPECT_NEAR(multiple.get_mean(), 1.0 / 3, 4 * multiple.get_stderr());
}

TEST(Chi, MomentsMatchDegreesOfFreedom) {
  for (const double dof : {1, 2, 3, 7, 100, 5000}) {
    std::vector<double> values(200000);
    Random random(key, 0);
    draw_chi(random, dof, 0, 0.5, values);

    SampleMean first, second, variance;
    for (const double value : values) {
      first.add(2 * value);
      second.add(4 * value * value);
      variance.add(std::pow(4 * value * value - dof, 2));
    }
    const double mean = std::numbers::sqrt2 * std::exp(std::lgamma((dof + 1) / 2) - std::lgamma(dof / 2));
    EXPECT_NEAR(first.get_mean(), mean, 4 * first.get_stderr()) << dof;
    EXPECT_NEAR(second.get_mean(), dof, 4 * second.get_stderr()) << dof;
    EXPECT_NEAR(variance.get_mean(), 2 * dof, 4 * variance.get_stderr()) << dof;
  }
}

TEST(Logarithm, IsAccurateOverFullRange) {
  for (int step = -690; step <= 690; ++step) {
    const double x = std::exp(step * 1.00037);
    EXPECT_NEAR(simd::log(simd::broadcast(x))[0], std::log(x), 4e-16 * std::abs(std::log(x)));
  }
}

}  // namespace
}  // namespace haarvest::testing
