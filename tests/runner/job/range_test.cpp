#include "runner/job/range.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "runner/job_file/read_job.hpp"

namespace haarvest {
namespace {

using testing::ElementsAre;

TEST(Range, RoundsToShortDecimals) {
  EXPECT_THAT(make_range_by_step(0.7, 0.9, 0.05), ElementsAre(0.7, 0.75, 0.8, 0.85, 0.9));
  EXPECT_THAT(make_range_by_step(0, 10, 3), ElementsAre(0, 3, 6, 9));
  EXPECT_THAT(make_range_by_step(2, 2, 1), ElementsAre(2));
  EXPECT_THAT(make_range_by_step(0, 1, 1.0 / 3), testing::AllOf(testing::SizeIs(4), testing::Contains(1.0)));
  EXPECT_THAT(make_range_by_factor(1e-3, 1, 10), ElementsAre(1e-3, 1e-2, 0.1, 1));
  EXPECT_THAT(make_range_by_factor(3, 30, 2), ElementsAre(3, 6, 12, 24));
  EXPECT_THAT(make_range_by_count(-0.3, 0.1, 5, false), ElementsAre(-0.3, -0.2, -0.1, 0, 0.1));
  EXPECT_THAT(make_range_by_count(1, 1000, 4, true), ElementsAre(1, 10, 100, 1000));
}

TEST(Range, Descends) {
  EXPECT_THAT(make_range_by_step(0.3, 0, -0.1), ElementsAre(0.3, 0.2, 0.1, 0));
  EXPECT_THAT(make_range_by_step(0.3, 0, 0.1), ElementsAre(0.3, 0.2, 0.1, 0));
  EXPECT_THAT(make_range_by_factor(8, 1, 2), ElementsAre(8, 4, 2, 1));
  EXPECT_THAT(make_range_by_factor(8, 1, 0.5), ElementsAre(8, 4, 2, 1));
  EXPECT_FALSE(std::signbit(make_range_by_step(0.3, -0.1, -0.1)[3]));
}

TEST(Range, ThrowsOnInvalidParameters) {
  EXPECT_THROW(make_range_by_step(0, 1, 0), InvalidInput);
  EXPECT_THROW(make_range_by_step(0, 1, -1), InvalidInput);
  EXPECT_THROW(make_range_by_step(0, 1, 10), InvalidInput);  // Python's start:stop:step
  EXPECT_THROW(make_range_by_step(0, infinity, 1), InvalidInput);
  EXPECT_THROW(make_range_by_step(0, 1, quiet_nan), InvalidInput);
  EXPECT_THROW(make_range_by_step(0, 1, 5e-324), InvalidInput);
  EXPECT_THROW(make_range_by_factor(0, 1, 2), InvalidInput);
  EXPECT_THROW(make_range_by_factor(1, 2, 1), InvalidInput);
  EXPECT_THROW(make_range_by_count(0, 1, 1, false), InvalidInput);
  EXPECT_THROW(make_range_by_count(0, 1, 2.5, false), InvalidInput);
  EXPECT_THROW(make_range_by_count(0, 1, 1e18, false), InvalidInput);
  EXPECT_THROW(make_range_by_count(-1, 1, 3, true), InvalidInput);
}

class RangeProperty : public testing::Test {
 protected:
  long draw(long low, long high) { return low + static_cast<long>(random_() % (high - low + 1)); }

 private:
  std::mt19937_64 random_{2024};
};

// The expected values come from integer arithmetic on the digits, parsed as a list.
TEST_F(RangeProperty, EveryRangeSyntaxEqualsExplicitList) {
  for (int round = 0; round < 500; ++round) {
    const std::string exponent = "e" + std::to_string(draw(-9, 3));
    const auto format_number = [&](long digits) { return std::to_string(digits) + exponent; };
    const long from = round % 2 == 0 ? draw(-99, 99) : draw(-999'999'999, 999'999'999);
    const long size = draw(1, round % 3 == 0 ? 3 : 500);
    const long sign = draw(0, 1) * 2 - 1;
    const long steps = draw(1, 40);
    const long to = from + sign * (size * steps + draw(0, 1) * draw(0, size - 1));
    std::string list = "snr_db=[";
    for (long i = 0; i <= steps; ++i) list += format_number(from + sign * size * i) + ",";
    const Axis expected = parse_assignment(list + "]");

    const std::string text = format_number(from) + ":" + format_number(sign * size) + ":" + format_number(to);
    const std::string table = "{from=" + format_number(from) + ",to=" + format_number(to) +
                              ",step=" + format_number(sign * size) + "}";
    for (const std::string& range : {text, "\"" + text + "\"", "[" + text + "]", table}) {
      ASSERT_EQ(parse_assignment("snr_db=" + range), expected) << range;
    }
  }
}

TEST_F(RangeProperty, LogarithmicRangesHaveEqualRatiosAndExactEndpoints) {
  for (int round = 0; round < 300; ++round) {
    const double from = std::ldexp(draw(1, 999), static_cast<int>(draw(-40, 40)));
    const double to = from * (round % 2 == 0 ? 1.0 * draw(2, 9999) : 1.0 / draw(2, 9999));
    const long count = draw(2, 30);
    const std::vector<double> values = make_range_by_count(from, to, count, true);
    ASSERT_EQ(std::ssize(values), count);
    EXPECT_EQ(values.front(), from);
    EXPECT_EQ(values.back(), to);
    const double factor = std::pow(to / from, 1.0 / (count - 1));
    for (long i = 1; i < count; ++i) EXPECT_NEAR(values[i] / values[i - 1] / factor, 1, 2e-11);
    EXPECT_EQ(std::ssize(make_range_by_factor(from, to, factor)), count);
  }
}

TEST_F(RangeProperty, FormattedValueRoundTripsAsOverride) {
  for (int round = 0; round < 1000; ++round) {
    const Value real = std::ldexp(draw(-(1L << 53), 1L << 53), static_cast<int>(draw(-200, 100)));
    const Value integer = std::int64_t{draw(-(1L << 61), 1L << 61)};
    EXPECT_THAT(parse_assignment("beta=" + to_string(real)).values, ElementsAre(real));
    EXPECT_THAT(parse_assignment("seed=" + to_string(integer)).values, ElementsAre(integer));
  }
}

TEST_F(RangeProperty, FuzzedOverrideParsesOrThrowsWithLocation) {
  const std::vector<std::string> tokens = {"[",   "]",   "{",    "}",  ",", ":",       "'",  "\"",
                                           "=",   " ",   "-",    ".",  "0", "1",       "20", "e",
                                           "inf", "nan", "from", "to", "#", "\xC3\xA9"};
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = round % 2 == 0 ? "snr_db=" : "matrix_file=";
    for (long n = draw(1, 7); n > 0; --n) text += tokens[draw(0, std::ssize(tokens) - 1)];
    try {
      EXPECT_FALSE(parse_assignment(text).values.empty()) << text;
      ++accepted;
    } catch (const InvalidInput& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("argument ")) << text;
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace haarvest
