// Checks the tables of docs/jobs.md against the registry.
#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "haarvest/registry/registry.hpp"

namespace haarvest {
namespace {

using testing::HasSubstr;

struct Row {
  std::string description;
  std::string fallback;
};

/// The rows "| `key` | meaning | default |" under a heading.
std::map<std::string, Row> read_table(const std::string& heading) {
  std::ifstream page(TESTS_DIRECTORY "/../docs/jobs.md");
  std::map<std::string, Row> rows;
  bool in_section = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with('#')) in_section = line.ends_with("# " + heading);
    if (!in_section || !line.starts_with("| `")) continue;
    const std::size_t name_end = line.find('`', 3);
    const std::size_t last_cell = line.rfind('|', line.size() - 2);
    rows[line.substr(3, name_end - 3)] = {line.substr(name_end, last_cell - name_end),
                                          line.substr(last_cell)};
  }
  return rows;
}

std::string format_code(const std::string& text) { return "`" + text + "`"; }

const Row& get_row(const Key& key) {
  static const auto axes = read_table("Keys that can be axes");
  static const auto settings = read_table("Settings");
  return (key.is_setting ? settings : axes).at(key.name);
}

TEST(JobReference, ListsExactlyTheRegisteredKeys) {
  for (const bool setting : {false, true}) {
    std::set<std::string> registered;
    std::set<std::string> documented;
    for (const Key* key : get_all_keys()) {
      if (key->is_setting == setting) registered.insert(key->name);
    }
    for (const auto& row : read_table(setting ? "Settings" : "Keys that can be axes"))
      documented.insert(row.first);
    EXPECT_EQ(documented, registered);
  }
}

TEST(JobReference, DocumentsEachDefaultAndChoice) {
  for (const Key* key : get_all_keys()) {
    SCOPED_TRACE(key->name);
    const Row& row = get_row(*key);
    EXPECT_THAT(row.fallback, HasSubstr(key->fallback   ? format_code(to_string(*key->fallback))
                                        : key->required ? "required"
                                                        : ""));
    for (const std::string& choice : key->choices)
      EXPECT_THAT(row.description, HasSubstr(format_code(choice)));
  }
}

TEST(JobReference, DocumentsEachComponent) {
  for (const std::string_view role : component_keys) {
    const Row& row = get_row(*find_key(role));
    for (const Description* component : get_components(role)) {
      EXPECT_THAT(row.description, HasSubstr(format_code(component->name)));
      for (const std::string& alias : component->aliases)
        EXPECT_THAT(row.description, HasSubstr(format_code(alias)));
    }
  }
}

}  // namespace
}  // namespace haarvest
