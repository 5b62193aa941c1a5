// Complex tables with no symmetry, whose MMSE is integrated on tiles or by pairs.
#include <gtest/gtest.h>

#include "haarvest/priors/mixture.hpp"

namespace haarvest {
namespace {

using Components = std::vector<MixtureComponent>;

// If the real and the imaginary part are independent, the MMSE is the sum of those of two real mixtures.
TEST(LargeTable, ProductMixtureMmseIsSumOfMarginalMmses) {
  for (const double variance : {0.0, 1e-9, 0.02}) {
    const Components re = {{0.1, -1, 0, variance / 2},
                           {0.5, -0.3, 0, variance / 2},
                           {0.3, 0.2, 0, variance / 2},
                           {0.1, 1.1, 0, variance / 2}};
    const Components im = {
        {0.699, -0.4, 0, variance / 2}, {0.3, 0.15, 0, variance / 2}, {0.001, 1.3, 0, variance / 2}};
    Components both;
    for (const MixtureComponent& a : re) {
      for (const MixtureComponent& b : im) both.push_back({a.weight * b.weight, a.re, b.re, variance});
    }
    const auto joint_mmse = make_mixture_mmse(Field::complex, both);
    const auto re_mmse = make_mixture_mmse(Field::real, re), im_mmse = make_mixture_mmse(Field::real, im);

    for (const double snr : {0.1, 5.0, 30.0, 100.0, 300.0, 500.0, 1000.0, 8000.0, 1e12, 1e40}) {
      const double expected = re_mmse(2 * snr) + im_mmse(2 * snr);
      EXPECT_NEAR(joint_mmse(snr), expected, 1e-9 * expected) << variance << ' ' << snr;
    }
  }
}

// Up to four means use cell quadrature, which shares no code with tiles and isolated components. A fifth mean
// of negligible weight changes the method but not the MMSE.
TEST(LargeTable, TileQuadratureMatchesCellQuadrature) {
  const Components four = {
      {0.3, 0.1, -0.4, 0}, {0.2, -0.9, 0.3, 1e-7}, {0.4, 0.5, 0.6, 0.8}, {0.1, 0.2, -0.2, 0.02}};
  Components five = four;
  five.push_back({1e-30, 0.7, 0.1, 0});
  const auto by_cells = make_mixture_mmse(Field::complex, four),
             by_tiles = make_mixture_mmse(Field::complex, five);

  for (const double snr : {100.0, 3e3, 1e4, 1e5, 1e7, 1e10, 1e16}) {
    EXPECT_NEAR(by_tiles(snr), by_cells(snr), 1e-10 * by_cells(snr)) << snr;
  }
}

}  // namespace
}  // namespace haarvest
