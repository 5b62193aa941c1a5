#include <algorithm>
#include <cmath>
#include <format>
#include <print>

#include "haarvest/registry/registry.hpp"
#include "runner/commands/command.hpp"
#include "runner/job/strings.hpp"
#include "runner/terminal/line_width.hpp"

namespace haarvest {
namespace {

constexpr std::size_t name_width = 22;
constexpr std::size_t text_width = 75;

/// Prints `name`, and `text` wrapped in a second column.
void print_entry(std::string name, const std::string& text) {
  const std::string lines = wrap_text(text, text_width);
  for (const std::string_view line : split(lines, "\n")) {
    std::println("  {:{}} {}", name, name_width, line);
    name.clear();
  }
}

std::string format_help(const Key& key) {
  std::string text = key.help;
  if (!key.choices.empty()) text += "; " + format_alternatives(key.choices);
  if (std::isfinite(key.low.value))
    text += std::format("; {} {}", key.low.inclusive ? "at least" : "above", to_string(key.low.value));
  if (std::isfinite(key.high.value))
    text += std::format("; {} {}", key.high.inclusive ? "at most" : "below", to_string(key.high.value));
  if (key.fallback) text += "; default " + to_string(*key.fallback);
  return key.required ? text + "; required" : text;
}

std::string format_help(const Description& component) {
  std::string text = component.help;
  if (component.field) text += component.field == Field::real ? "; real only" : "; complex only";
  if (!component.aliases.empty()) text += "; also called " + format_alternatives(component.aliases);
  return text;
}

void print_components(std::string_view role) {
  std::println("{}", role);
  std::vector<const Key*> keys;
  for (const Description* component : get_components(role)) {
    std::string text = format_help(*component);
    for (const Key& key : component->keys) {
      text += (&key == &component->keys.front() ? "; keys: " : ", ") + key.name;
      const auto is_duplicate = [&](const Key* listed) {
        return listed->name == key.name && format_help(*listed) == format_help(key);
      };
      if (std::ranges::none_of(keys, is_duplicate)) keys.push_back(&key);
    }
    print_entry(component->name, text);
  }
  if (role == "prior")
    print_entry("NAME", "the job's own [priors.NAME] table of weights, means and variances");
  std::println("\n{} keys", role);
  for (const Key* key : keys) print_entry(key->name, format_help(*key));
  std::println();
}

void print_common_keys(bool settings) {
  for (const Key& key : get_common_keys()) {
    if (key.is_setting == settings) print_entry(key.name, format_help(key));
  }
}

}  // namespace

int execute_list() {
  for (const std::string_view role : component_keys) print_components(role);
  std::println("keys of every job");
  print_common_keys(false);
  std::println("\nthe decoder's assumed model, if it differs from the true one");
  for (const Key& key : get_assumed_keys())
    print_entry(key.name, std::format("in place of {}", key.base_key));
  std::println("\nsettings, which cannot be axes");
  print_common_keys(true);
  return exit_complete;
}

}  // namespace haarvest
