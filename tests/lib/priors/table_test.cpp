#include <gmock/gmock.h>

#include "tests/lib/priors/examples.hpp"

namespace haarvest {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Table, NormalisesAndMergesDuplicateRows) {
  const auto prior = make_table_prior(Field::real, {{6, 0, 0}, {1, 7, 0}, {0, 3, 1}, {1, 7, 0}});
  const std::vector<Symbol> alphabet = prior->alphabet();
  ASSERT_EQ(alphabet.size(), 2U);
  EXPECT_DOUBLE_EQ(alphabet[1].value.real(), 2);
  EXPECT_DOUBLE_EQ(alphabet[1].probability, 0.25);
  EXPECT_DOUBLE_EQ(prior->variance(), 0.75);
  EXPECT_EQ(prior->bits(), 0);
}

TEST(Table, ThrowsOnInvalidDistributionNamingTheKey) {
  const std::pair<std::vector<Row>, const char*> invalid_tables[] = {
      {{}, "`weights`"},
      {{{0, 1, 1}}, "`weights`"},
      {{{-1, 1, 1}, {2, 0, 1}}, "`weights`"},
      {{{1, 1, 1}, {1e-12, 0, 1}}, "`weights`"},
      {{{1e308, 1, 1}, {1e308, 0, 1}}, "`weights`"},
      {{{1, quiet_nan, 1}}, "`means`"},
      {{{1, 1e200, 1}}, "`means`"},
      {{{1, 1, -1}}, "`variances`"},
      {{{1, 1, infinity}}, "`variances`"},
      {{{1, 1, 0}, {1, 1, 0}}, "single point"},
      {{{1, {0, 1}, 1}}, "`field`"},
      {std::vector<Row>(257, {1, 0, 1}), "256"}};
  for (const auto& invalid_table : invalid_tables) {
    EXPECT_THAT([&] { make_table_prior(Field::real, invalid_table.first); },
                ThrowsMessage<InvalidInput>(
                    testing::AllOf(HasSubstr("priors.mine"), HasSubstr(invalid_table.second))));
  }
}

// The built-in prior integrates along a line; the tables integrate over Voronoi cells in the plane.
TEST(Table, QamMmseIsInvariantToRotationAndShift) {
  const auto qam = make_named_prior("qam16", Field::complex);
  for (const std::complex<double> shift : {std::complex(0.0), {0.3, 0.3}, {0.5, 0.1}}) {
    std::vector<Row> rows;
    for (const Symbol& symbol : qam->alphabet())
      rows.push_back({1, (symbol.value + shift) * std::polar(1.0, 0.4), 0});
    const auto table = make_table_prior(Field::complex, rows);
    const double power = 1 + std::norm(shift);
    for (const double snr : {0.5, 30.0, 2000.0}) {
      EXPECT_NEAR(power * table->mmse(power * snr) / qam->mmse(snr), 1, 1e-9) << shift << snr;
    }
  }
}

TEST(Table, RealMeansInComplexFieldDoubleTheSnr) {
  const std::vector<Row> rows{{1, -3, 0}, {2, 0.5, 0}, {4, 1, 0}};
  for (const double snr : {0.1, 4.0, 900.0}) {
    EXPECT_NEAR(make_table_prior(Field::complex, rows)->mmse(snr) /
                    make_table_prior(Field::real, rows)->mmse(2 * snr),
                1, 1e-9);
  }
}

TEST(Table, MmseIsInsensitiveToRoundedMeans) {
  const double exact = make_table_prior(Field::complex, make_psk_rows(8))->mmse(20);
  for (const double error : {1e-15, 4e-15, 1e-14, 3e-14, 1e-11}) {
    std::vector<Row> rows = make_psk_rows(8);
    for (int k = 0; k < 8; ++k) rows[k].mean += error * std::sin(k * k);
    EXPECT_NEAR(make_table_prior(Field::complex, rows)->mmse(20) / exact, 1, 1e-9) << error;
  }
}

TEST(Table, EqualTablesShareOnePrior) {
  EXPECT_EQ(make_table_prior(Field::complex, make_psk_rows(4)),
            make_table_prior(Field::complex, make_psk_rows(4)));
  EXPECT_NE(make_table_prior(Field::complex, make_psk_rows(4)),
            make_table_prior(Field::complex, make_psk_rows(3)));
}

}  // namespace
}  // namespace haarvest
