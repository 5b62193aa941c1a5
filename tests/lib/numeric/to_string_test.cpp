// to_string(Value) feeds the stream keys, so any change to its output changes the trials.
#include <gtest/gtest.h>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {
namespace {

TEST(ToString, FormatsDoublesInReleasedNotation) {
  EXPECT_EQ(to_string(Value{0.0001}), "0.0001");
  EXPECT_EQ(to_string(Value{0.00001}), "1e-05");
  EXPECT_EQ(to_string(Value{100000.0}), "100000");
  EXPECT_EQ(to_string(Value{1e15}), "1000000000000000");
  EXPECT_EQ(to_string(Value{1e16}), "1e+16");
  EXPECT_EQ(to_string(Value{0.1}), "0.1");
  EXPECT_EQ(to_string(Value{-0.0}), "-0");
  EXPECT_EQ(to_string(Value{infinity}), "inf");
}

}  // namespace
}  // namespace haarvest
