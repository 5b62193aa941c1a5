// The special functions, quadrature and interpolation that priors and channels use.
#include <gtest/gtest.h>

#include "haarvest/numeric/special.hpp"
#include "haarvest/numerical_methods/interpolant.hpp"
#include "haarvest/numerical_methods/quadrature.hpp"

namespace haarvest {
namespace {

template <class Real>
class Special : public testing::Test {
 protected:
  static constexpr double tolerance = 6 * std::numeric_limits<Real>::epsilon();
};
using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(Special, Precisions);

TYPED_TEST(Special, Exp2IsAccurateOverItsRange) {
  const TypeParam limit = std::numeric_limits<TypeParam>::max_exponent - 4;
  for (TypeParam x = -limit; x < limit; x += 0.0371) {
    ASSERT_NEAR(simd::exp2(simd::broadcast(x))[1] / std::exp2l(x), 1, this->tolerance) << x;
  }
  const auto at = [](double x) { return simd::exp2(simd::broadcast<TypeParam>(x))[1]; };
  EXPECT_EQ(at(-infinity), 0);
  EXPECT_EQ(at(-1e30), 0);
  EXPECT_EQ(at(0), 1);
  EXPECT_EQ(at(1e30), infinity);
  EXPECT_TRUE(std::isnan(at(quiet_nan)));
}

TYPED_TEST(Special, Exp2ComplementAvoidsCancellation) {
  for (TypeParam x = -1e-30; x > -100; x *= 1.03) {
    const auto [value, complement] = simd::exp2_complement(simd::broadcast(x));
    ASSERT_NEAR(value[1] / std::exp2l(x), 1, this->tolerance) << x;
    ASSERT_NEAR(complement[1] / -std::expm1l(x * std::numbers::ln2_v<long double>), 1, this->tolerance) << x;
  }
}

TYPED_TEST(Special, NormalExcessMatchesErfcAndLaplacesContinuedFraction) {
  for (TypeParam x = 0; x < 1e35; x = x * 1.05 + 0.01) {
    const long double at = x;
    long double expected = 0;
    for (int k = 200; k > 0; --k) expected = k / (at + expected);
    if (x < 3) {
      expected = std::sqrt(2 / std::numbers::pi_v<long double>) * std::exp(-at * at / 2) /
                     std::erfc(at / std::sqrt(2.0L)) -
                 at;
    }
    ASSERT_NEAR(simd::normal_excess(simd::broadcast(x))[1] / expected, 1, this->tolerance) << x;
  }
}

TEST(Quadrature, RefinesAroundANarrowPeak) {
  const double breakpoints[] = {-1, 0.2, 3};
  const double area =
      integrate(make_simd_integrand([](auto x) { return 1e-3 / (1e-6 + x * x); }), breakpoints, 0);
  EXPECT_NEAR(area, std::atan(1e3) + std::atan(3e3), 1e-12);
}

double bump(double x) { return 1 / (1 + x) + std::exp(-std::pow(x - 11, 2)); }

TEST(Interpolant, IsAccurateAndIndependentOfCallOrder) {
  const Interpolant ascending(bump, 0.1);
  const Interpolant descending(bump, 0.1);
  for (int i = 400; i >= 0; --i) descending(i * 0.0625);
  for (int i = 0; i <= 400; ++i) {
    ASSERT_NEAR(ascending(i * 0.0625) / bump(i * 0.0625), 1, 1e-10) << i;
    ASSERT_EQ(ascending(i * 0.0625), descending(i * 0.0625));
  }
}

TEST(Interpolant, IntegratesLongAndVeryShortRanges) {
  const Interpolant function(bump, 0.1);
  EXPECT_NEAR(function.integrate(0, 1e20), std::log(1e20) + std::sqrt(std::numbers::pi), 1e-9);
  for (const double from : {0.0, 2.0, 12.0})
    EXPECT_NEAR(function.integrate(from, 1e-25) / bump(from), 1e-25, 1e-35);
}

TEST(Interpolant, EvaluatesUnderflowingFunctionDirectly) {
  const Interpolant function([](double x) { return std::exp(-x); }, 1);
  EXPECT_NEAR(function(700) / std::exp(-700), 1, 1e-10);
  EXPECT_EQ(function(760), 0);
  EXPECT_EQ(function(1e9), 0);
}

}  // namespace
}  // namespace haarvest
