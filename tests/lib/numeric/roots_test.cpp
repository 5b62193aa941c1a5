#include "haarvest/numerical_methods/roots.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "haarvest/numeric/types.hpp"

namespace haarvest {
namespace {

using std::numbers::pi;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;

TEST(FindRoot, SolvesWithinItsBracket) {
  const auto cosine = [](double x) { return std::cos(x); };
  EXPECT_NEAR(find_root(cosine, {0, 1}, {3, std::cos(3)}), pi / 2, 1e-12);
}

TEST(StableFixedPoints, ReturnsExactlyTheStablePoints) {
  const auto residual = [](double x) { return std::sin(x) / 2; };
  EXPECT_THAT(find_stable_fixed_points(residual, 1, 17),
              ElementsAre(DoubleNear(pi, 1e-11), DoubleNear(3 * pi, 1e-11), DoubleNear(5 * pi, 1e-11)));
}

TEST(StableFixedPoints, AppendsInfinityIfMapExceedsUpperBound) {
  const auto residual = [](double x) { return std::sin(x) / 2; };
  EXPECT_THAT(find_stable_fixed_points(residual, 1, 8), ElementsAre(DoubleNear(pi, 1e-11), infinity));
}

TEST(StableFixedPoints, ResolvesNearTangencyInFewEvaluations) {
  for (double centre = 1; centre < 3; centre += 0.0371) {
    int calls = 0;
    const auto make_residual = [&](double depth) {
      return [=, &calls](double x) { return ++calls, (std::exp(x - centre) - 1 - (x - centre)) / 2 - depth; };
    };
    EXPECT_THAT(find_stable_fixed_points(make_residual(1e-9), 0, 4),
                ElementsAre(DoubleNear(centre, 1e-4), infinity));
    EXPECT_THAT(find_stable_fixed_points(make_residual(-1e-9), 0, 4), ElementsAre(infinity));
    EXPECT_LT(calls, 120);
  }
}

TEST(StableFixedPoints, ReturnsEmptyOnNan) {
  const auto partly_nan = [](double x) { return std::abs(x - 2) < 1 ? quiet_nan : (2 - x) / 4; };
  EXPECT_THAT(find_stable_fixed_points(partly_nan, 0, 4), IsEmpty());
  EXPECT_THAT(find_stable_fixed_points(partly_nan, quiet_nan, 4), IsEmpty());
}

}  // namespace
}  // namespace haarvest
