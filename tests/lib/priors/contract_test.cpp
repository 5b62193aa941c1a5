// The contract of Prior, checked for every prior through its public interface.
#include <algorithm>

#include "tests/lib/priors/examples.hpp"
#include "tests/lib/priors/mean_assertion.hpp"

namespace haarvest::testing {
namespace {

class PriorContract : public ::testing::TestWithParam<Example> {
 protected:
  template <class Real>
  std::vector<Real> draw(Index entries) {
    std::vector<Real> x(entries * real_dimensions);
    prior.draw(random, x);
    return x;
  }

  template <class Real>
  std::vector<Real> add_noise(const std::vector<Real>& x, double noise_variance) {
    std::vector<Real> r(x.size());
    random.normal(r, std::sqrt(noise_variance / real_dimensions));
    for (std::size_t i = 0; i < x.size(); ++i) r[i] += x[i];
    return r;
  }

  template <class Real>
  void expect_length_independence() {
    const std::vector<Real> r = add_noise(draw<Real>(300), 0.1);
    std::vector<Real> expected_mean(r.size());
    double total = 0;
    for (Index entries = 1; entries <= 300; ++entries) {
      const Index size = entries * real_dimensions;
      total += prior.denoise(std::span(r).subspan(size - real_dimensions, real_dimensions), 0.1,
                             std::span(expected_mean).subspan(size - real_dimensions, real_dimensions));
      std::vector<Real> in_place = r;
      const std::span<Real> prefix(in_place.data(), size);
      ASSERT_NEAR(prior.denoise(prefix, 0.1, prefix), total / entries, 1e-5 * total / entries) << entries;
      for (Index i = 0; i < std::ssize(r); ++i) {
        ASSERT_NEAR(in_place[i], i < size ? expected_mean[i] : r[i], 1e-5) << i << " of " << size;
      }
    }
  }

  template <class Real>
  void expect_finite(double min_noise_variance, double max_noise_variance) {
    for (double noise_variance = min_noise_variance; noise_variance < 2 * max_noise_variance;
         noise_variance *= 100) {
      std::vector<Real> r = add_noise(draw<Real>(200), noise_variance);
      std::ranges::copy(std::array{0.0, 0.0, 1e6, -1e6, 1e-20, 0.0}, r.begin());
      std::vector<Real> estimate(r.size());
      const double variance = prior.denoise(r, noise_variance, estimate);
      EXPECT_TRUE(variance >= 0 && variance < 2) << variance << " at " << noise_variance;
      EXPECT_TRUE(std::ranges::all_of(estimate, [](Real value) { return std::isfinite(value); }))
          << noise_variance;
    }
  }

  /// denoise_elementwise must equal `denoise` applied to each entry with its noise variance.
  template <class Real>
  void expect_elementwise_matches_scalar(double tolerance) {
    constexpr Index entries = 203;
    std::vector<Real> r, noise_variance;
    for (Index i = 0; i < entries; ++i) {
      const double entry_noise_variance = std::pow(10.0, 3 - 8.0 * i / entries);
      for (const Real part : add_noise(draw<Real>(1), entry_noise_variance))
        r.push_back(part), noise_variance.push_back(entry_noise_variance / real_dimensions);
    }
    std::vector<Real> estimate(r.size()), variance(r.size()), expected_mean(real_dimensions);
    prior.denoise_elementwise(r, noise_variance, GetParam().field, estimate, variance);
    for (Index i = 0; i < std::ssize(r); i += real_dimensions) {
      const double expected = prior.denoise(std::span(r).subspan(i, real_dimensions),
                                            real_dimensions * noise_variance[i], expected_mean);
      EXPECT_NEAR(variance[i] + (real_dimensions == 2 ? variance[i + 1] : 0), expected,
                  30 * tolerance * (expected + noise_variance[i]))
          << i;
      for (int part = 0; part < real_dimensions; ++part)
        EXPECT_NEAR(estimate[i + part], expected_mean[part], tolerance * (1 + std::abs(r[i + part]))) << i;
    }
  }

  const Prior& prior = *GetParam().prior;
  const int real_dimensions = get_dimensions(GetParam().field);
  Random random{digest("prior contract"), 0};
};

TEST_P(PriorContract, ElementwiseDenoiserMatchesScalarDenoiser) {
  expect_elementwise_matches_scalar<float>(1e-5);
  expect_elementwise_matches_scalar<double>(1e-12);
}

TEST_P(PriorContract, SymbolErrorRateMatchesSimulation) {
  const std::vector<Symbol> alphabet = prior.alphabet();
  if (alphabet.empty()) {
    EXPECT_TRUE(std::isnan(prior.compute_ser(1)));
    return;
  }
  constexpr Index entries = 20000;
  for (const double snr : {0.3, 0.5 * static_cast<double>(alphabet.size())}) {
    const std::vector<double> x = draw<double>(entries), r = add_noise(x, 1 / snr);
    double errors = 0;
    for (Index i = 0; i < entries * real_dimensions; i += real_dimensions) {
      const auto entry = [&](const std::vector<double>& of) {
        return std::complex(of[i], real_dimensions == 2 ? of[i + 1] : 0);
      };
      const Symbol nearest =
          std::ranges::min(alphabet, {}, [&](const Symbol& s) { return std::norm(s.value - entry(r)); });
      errors += std::norm(nearest.value - entry(x)) > 1e-9 ? 1 : 0;
    }
    const double expected = prior.compute_ser(snr);
    EXPECT_NEAR(errors / entries, expected, 4 * std::sqrt(expected * (1 - expected) / entries)) << snr;
  }
}

TEST_P(PriorContract, DrawsHaveUnitPowerAndTheStatedMean) {
  const std::vector<double> x = draw<double>(100'003);
  SampleMean power, re, im, neighbours;
  for (std::size_t i = 0; i < x.size(); i += real_dimensions) {
    const std::complex<double> entry(x[i], real_dimensions == 2 ? x[i + 1] : 0);
    power.add(std::norm(entry));
    re.add(entry.real());
    im.add(entry.imag());
    if (i >= 64) neighbours.add((x[i] - prior.mean().real()) * (x[i - 64] - prior.mean().real()));
  }
  EXPECT_TRUE(matches_mean(power, 1));
  EXPECT_TRUE(matches_mean(re, prior.mean().real()));
  EXPECT_TRUE(matches_mean(im, prior.mean().imag()));
  EXPECT_TRUE(matches_mean(neighbours, 0));
}

TEST_P(PriorContract, DrawsMatchAcrossPrecisions) {
  const Random start = random;
  const std::vector<double> doubles = draw<double>(4099);
  random = start;
  const std::vector<float> floats = draw<float>(4099);
  for (std::size_t i = 0; i < doubles.size(); ++i) ASSERT_NEAR(floats[i], doubles[i], 2e-6) << i;
}

// The posterior mean and variance are the first and second derivatives of the log-partition function.
TEST_P(PriorContract, VarianceEqualsNoiseVarianceTimesMeanDerivative) {
  for (const double noise_variance : {0.004, 0.03, 0.3, 5.0}) {
    std::vector<double> r = add_noise(draw<double>(101), 4 * noise_variance);
    std::vector<double> estimate(r.size());
    const double variance = prior.denoise(r, noise_variance, estimate);
    const double delta = 1e-5 * noise_variance;
    double slope = 0;
    for (int part = 0; part < real_dimensions; ++part) {
      for (const double direction : {-1, 1}) {
        std::vector<double> perturbed = r;
        for (std::size_t i = part; i < r.size(); i += real_dimensions) perturbed[i] += direction * delta;
        prior.denoise(perturbed, noise_variance, perturbed);
        for (std::size_t i = part; i < r.size(); i += real_dimensions)
          slope += direction * (perturbed[i] - estimate[i]) / (2 * delta);
      }
    }
    EXPECT_NEAR(noise_variance * slope / r.size(), variance, 1e-6 * variance + 1e-10) << noise_variance;
  }
}

TEST_P(PriorContract, SimulationMatchesScalarTheory) {
  // A smaller MMSE comes from events too rare for this sample.
  for (double snr = 0.3; snr < 100 && prior.mmse(snr) > 1e-3; snr *= 3) {
    SampleMean error, variance, bit_errors;
    for (int trial = 0; trial < 200; ++trial) {
      const std::vector<float> x = draw<float>(501);
      const std::vector<float> r = add_noise(x, 1 / snr);
      std::vector<float> estimate(x.size());
      variance.add(prior.denoise(r, 1 / snr, estimate));
      double squares = 0;
      for (std::size_t i = 0; i < x.size(); ++i) squares += std::pow(estimate[i] - x[i], 2);
      error.add(squares / 501);
      bit_errors.add(prior.bit_errors(r, x, random) / 501.0);
    }
    EXPECT_TRUE(matches_mean(error, prior.mmse(snr))) << snr;
    EXPECT_TRUE(matches_mean(variance, prior.mmse(snr))) << snr;
    EXPECT_TRUE(matches_mean(bit_errors, prior.bits() == 0 ? 0 : prior.bits() * prior.compute_ber(snr)))
        << snr;
  }
}

TEST_P(PriorContract, SatisfiesIMmseRelation) {
  for (const double snr : {1e-20, 1e-3, 0.125, 1.0, 7.0, 1e3}) {
    const double log_derivative = (prior.information(snr * 1.0001) - prior.information(snr * 0.9999)) / 2e-4;
    EXPECT_NEAR(log_derivative, snr * prior.mmse(snr) / 2, 1e-7 * prior.information(snr)) << snr;
  }
}

TEST_P(PriorContract, TheoryHasExpectedLimits) {
  EXPECT_DOUBLE_EQ(prior.mmse(0), prior.variance());
  EXPECT_NEAR(prior.mmse(1e-30), prior.variance(), 1e-10);
  EXPECT_NEAR(1e30 * prior.mmse(1e30), prior.get_continuous_weight(), 1e-10);
  EXPECT_EQ(prior.mmse(infinity), 0);
  EXPECT_EQ(prior.information(0), 0);
  EXPECT_NEAR(prior.information(1e-30) * 1e30, prior.variance() / 2, 1e-10);

  double entropy = 0;
  for (const Symbol& symbol : prior.alphabet()) entropy -= symbol.probability * std::log(symbol.probability);
  if (prior.alphabet().empty()) {
    EXPECT_EQ(prior.information(infinity), infinity);
  } else {
    for (const double snr :
         {std::max(2e3, 32.0 * static_cast<double>(prior.alphabet().size())), 1e30, infinity})
      EXPECT_NEAR(prior.information(snr), entropy / real_dimensions, 1e-10);
  }
}

TEST_P(PriorContract, DenoisesAnyLengthInPlaceWithinBounds) {
  expect_length_independence<float>();
  expect_length_independence<double>();
}

TEST_P(PriorContract, IsFiniteAtEveryNoiseVariance) {
  expect_finite<float>(1e-12, 1e22);
  expect_finite<double>(1e-30, 1e30);
}

INSTANTIATE_TEST_SUITE_P(All, PriorContract, ::testing::ValuesIn(make_examples()), get_example_name);

}  // namespace
}  // namespace haarvest::testing
