#include <bit>

#include "haarvest/numeric/special.hpp"
#include "tests/lib/priors/examples.hpp"

namespace haarvest {
namespace {

const std::pair<const char*, Field> constellations[] = {{"bpsk", Field::real},
                                                        {"pam4", Field::real},
                                                        {"qpsk", Field::complex},
                                                        {"qam16", Field::complex},
                                                        {"qam64", Field::complex}};

TEST(Pam, BitErrorsEqualHammingDistanceOfLabels) {
  Random tie_break_rng(digest("coins"), 0);
  for (const auto& [name, field] : constellations) {
    const auto prior = make_named_prior(name, field);
    const std::size_t real_dimensions = get_dimensions(field);
    ASSERT_EQ(prior->alphabet().size(), 1U << prior->bits());
    for (const Symbol& sent : prior->alphabet()) {
      for (const Symbol& nearest : prior->alphabet()) {
        const double x[] = {sent.value.real(), sent.value.imag()};
        const double decision[] = {nearest.value.real() + 0.15, nearest.value.imag() - 0.15};
        ASSERT_EQ(prior->bit_errors({decision, real_dimensions}, {x, real_dimensions}, tie_break_rng),
                  std::popcount(sent.label ^ nearest.label));
      }
    }
  }
}

TEST(Pam, BreaksTiesRandomlyAndCountsNanAsError) {
  Random random(digest("ties"), 0);
  for (const auto& [name, field] : constellations) {
    const auto prior = make_named_prior(name, field);
    const std::vector<float> x(10'002, prior->alphabet()[0].value.real());
    const std::int64_t bits = prior->bits() / get_dimensions(field);
    const auto errors = [&](float decision) {
      return prior->bit_errors(std::vector(x.size(), decision), x, random);
    };
    EXPECT_EQ(errors(x[0]), 0);
    EXPECT_EQ(errors(std::nanf("")), 10'002 * bits);
    // At 0 only the sign bit is tied.
    EXPECT_NEAR(errors(0) - errors(-1e-3), 5001, 4.5 * 50) << name;
  }
}

TEST(Pam, BitErrorRatesMatchClosedForms) {
  const auto q = [](double x) { return normal_tail(x); };
  for (const double snr : {0.0, 2.0, 300.0, infinity}) {
    EXPECT_DOUBLE_EQ(make_named_prior("qpsk", Field::complex)->compute_ber(snr), q(std::sqrt(snr)));
    const double a = std::sqrt(snr / 5);
    EXPECT_DOUBLE_EQ(make_named_prior("qam16", Field::complex)->compute_ber(snr),
                     (3 * q(a) + 2 * q(3 * a) - q(5 * a)) / 4);
    const double b = std::sqrt(snr / 21);
    EXPECT_DOUBLE_EQ(make_named_prior("qam64", Field::complex)->compute_ber(snr),
                     (7 * q(b) + 6 * q(3 * b) - q(5 * b) + q(9 * b) - q(13 * b)) / 12);
  }
}

TEST(Pam, EstimateKeepsRelativeAccuracyAtLowSnr) {
  for (const auto& [name, field] : constellations) {
    std::vector<float> values{1e11, -3e10};
    make_named_prior(name, field)->denoise(values, 1e22, values);
    EXPECT_NEAR(values[0] / 1e-11, 1, 2e-6) << name;
    EXPECT_NEAR(values[1] / -3e-12, 1, 2e-6) << name;
  }
}

TEST(Bpsk, SmallVarianceKeepsRelativeAccuracy) {
  std::vector<double> r{-1.0};
  EXPECT_NEAR(make_named_prior("bpsk", Field::real)->denoise(r, 0.01, r) * std::pow(std::cosh(100), 2), 1,
              1e-13);
}

// The expansion of E sech(√snr u) exp(-snr/2) in 1/snr, from the moments of sech.
TEST(Bpsk, MmseMatchesAsymptoticSeries) {
  for (const double snr : {700.0, 1250.0}) {
    const double t = std::pow(std::numbers::pi, 2) / (8 * snr);
    const double series = 1 - t + 5 * t * t / 2 - 61 * t * t * t / 6 + 1385 * std::pow(t, 4) / 24;
    const double expected = std::sqrt(std::numbers::pi / (2 * snr)) * std::exp(-snr / 2) * series;
    EXPECT_NEAR(make_named_prior("bpsk", Field::real)->mmse(snr) / expected, 1, 1e-9);
  }
}

}  // namespace
}  // namespace haarvest
