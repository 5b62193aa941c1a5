#include "runner/job/duration.hpp"

#include <gtest/gtest.h>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {
namespace {

TEST(Duration, ParsesUnitsAndSlurmFormats) {
  const std::vector<std::pair<const char*, double>> cases = {
      {"60s", 60},    {"90m", 5400},      {"90 min", 5400},       {"1.5H", 5400},
      {"2d", 172800}, {"1h30m", 5400},    {"250ms", 0.25},        {"0.5", 0.5},
      {"0", 0},       {"59:30", 3570},    {"04:00:00", 14400},    {"1-00:00:01", 86401},
      {"1-2", 93600}, {"1-02:30", 95400}, {"UNLIMITED", infinity}};
  for (const auto& [text, seconds] : cases) EXPECT_EQ(parse_duration("--time-limit", text), seconds) << text;
}

TEST(Duration, ThrowsOnInvalidFormat) {
  for (const char* text :
       {"", "h", "-5", "-5s", "5x", "1h30", "1:2:3:4", "1-", "1::2", "nan", "1,5h", "1.2.3s"}) {
    EXPECT_THROW(parse_duration("--time-limit", text), InvalidInput) << text;
  }
}

}  // namespace
}  // namespace haarvest
