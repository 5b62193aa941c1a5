#include "haarvest/registry/registry.hpp"

#include <gtest/gtest.h>

namespace haarvest {
namespace {

TEST(Registry, FindsComponentsByAliasAndTheirKeysByName) {
  EXPECT_EQ(find_component("decoder", "vamp")->name, "turbo");
  EXPECT_EQ(find_component("prior", "vamp"), nullptr);
  EXPECT_EQ(find_key("bits")->kind, Key::Kind::integer);
  EXPECT_EQ(find_key("bytes"), nullptr);
}

TEST(Registry, ThrowsOnDuplicateNames) {
  const auto add = [](const Description& description) {
    return Registration<Algorithm>(description, nullptr);
  };
  EXPECT_THROW(add({"turbo", ""}), std::logic_error);
  EXPECT_THROW(add({"mine", "", {{.name = "beta", .help = ""}}}), std::logic_error);
  EXPECT_THROW(add({"mine", "", {{.name = "bits", .kind = Key::Kind::string, .help = ""}}}),
               std::logic_error);
  EXPECT_EQ(find_component("decoder", "mine"), nullptr);
}

}  // namespace
}  // namespace haarvest
