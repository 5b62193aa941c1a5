#include "runner/job/values.hpp"

#include <cmath>
#include <cstring>
#include <format>
#include <set>

#include "haarvest/registry/registry.hpp"
#include "haarvest/text/join.hpp"
#include "runner/job/range.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

std::vector<std::string> get_key_names() {
  std::vector<std::string> names;
  for (const Key* key : get_all_keys()) names.push_back(key->name);
  for (const Key& key : get_assumed_keys()) names.push_back(key.name);
  return names;
}

/// A suggestion for a normalized `name` that is not a key.
std::string suggest_key(const std::string& name) {
  if (name == "snr" || name == "ebn0" || name == "noise") {
    return std::format("use `snr_db` ({}) or `ebn0_db` ({})", find_key("snr_db")->help,
                       find_key("ebn0_db")->help);
  }
  if (name == "n" || name == "m" || name == "k")
    return "the length of x is `inputs`, and that of y is `outputs`";
  constexpr std::string_view assumed = "assumed_";
  std::vector<std::string> nearest;
  if (name.starts_with(assumed)) {
    // Compare without the prefix, which would make all these names similar.
    std::vector<std::string> assumable;
    for (const Key& key : get_assumed_keys()) assumable.push_back(key.base_key);
    nearest = find_nearest_names(name.substr(assumed.size()), assumable);
    if (nearest.empty()) return "a decoder can assume only " + format_alternatives(assumable, "`");
    for (std::string& key : nearest) key.insert(0, assumed);
  } else {
    nearest = find_nearest_names(name, get_key_names());
    // A typo of KEY is also near `assumed_KEY`, which is less likely to be meant.
    const std::set<std::string> candidates(nearest.begin(), nearest.end());
    std::erase_if(nearest,
                  [&](const std::string& key) { return candidates.contains(find_key(key)->base_key); });
  }
  if (nearest.empty()) return "`haarvest list` shows them all";
  return std::format("did you mean {}?", format_alternatives(nearest, "`"));
}

double to_real(const Key& key, const Value& input) {
  const auto* text = std::get_if<std::string>(&input);
  if (text == nullptr) return Parameters{{{key.name, input}}}.real(key.name) + 0.0;  // never -0
  if (const auto number = parse_real(trim(*text))) return *number + 0.0;
  const bool has_separator = trim(*text).find_first_of(",; ") != std::string_view::npos;
  throw InvalidInput(
      std::format("`{}` must be a number, not {}{}", key.name, format_excerpt(*text),
                  has_separator ? ": decimals take a point, and a list takes brackets and commas" : ""));
}

std::int64_t to_integer(const Key& key, const Value& input) {
  if (const auto* integer = std::get_if<std::int64_t>(&input)) return *integer;
  if (const auto* text = std::get_if<std::string>(&input)) {
    if (const auto integer = parse_integer(trim(*text))) return *integer;
  }
  const double number = to_real(key, input);
  if (number != std::floor(number)) {
    throw InvalidInput(std::format("`{}` must be an integer, not {}", key.name, to_string(number)));
  }
  // From 2^53 on, a double does not represent every integer.
  if (std::abs(number) >= 0x1p53)
    throw InvalidInput(std::format("`{}` = {} is too large", key.name, to_string(number)));
  return static_cast<std::int64_t>(number);
}

/// Converts "64 X 16" and similar to "64x16", so that equal sizes are equal strings. make_model validates it.
std::string normalize_size(const Value& input) {
  std::string text = to_string(input);
  if (const std::size_t sign = text.find("×"); sign != std::string::npos)
    text.replace(sign, std::strlen("×"), "x");
  std::vector<std::string> extents;
  for (const std::string_view extent : split(text, "xX")) {
    const std::optional<std::int64_t> number = parse_integer(extent);
    extents.push_back(number ? std::to_string(*number) : std::string(extent));
  }
  return join(extents, "x");
}

std::string to_registered_spelling(const Key& key, const std::string& input) {
  if (key.kind != Key::Kind::string) return input;
  std::vector<std::string> registered = key.name == "thresholds" ? get_key_names() : key.choices;
  for (const Description* component : get_components(key.name)) {
    registered.push_back(component->name);
    registered.insert(registered.end(), component->aliases.begin(), component->aliases.end());
  }
  return find_equivalent_name(input, registered).value_or(input);
}

}  // namespace

bool is_numeric(const Key& key) { return key.kind == Key::Kind::integer || key.kind == Key::Kind::real; }

double to_double(const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? *real : quiet_nan;
}

const Key& get_key(std::string_view name) {
  if (const auto registered = find_equivalent_name(name, get_key_names())) return *find_key(*registered);
  throw InvalidInput(
      std::format("unknown key {}: {}", format_excerpt(name), suggest_key(normalize_name(name))));
}

Value to_value(const Key& key, const Value& input) {
  if (key.kind == Key::Kind::integer) return to_integer(key, input);
  if (key.kind == Key::Kind::real) return to_real(key, input);
  if (key.name == "size") return normalize_size(input);
  return to_registered_spelling(key, Parameters{{{key.name, input}}}.get_string(key.name));
}

std::vector<double> parse_range(std::string_view text) {
  std::vector<double> numbers;
  const std::vector<std::string_view> tokens = split(text, ":");
  for (const std::string_view token : tokens) {
    const auto number = parse_real(token);
    if (!number || tokens.size() > 3) {
      throw InvalidInput(
          std::format(R"({} is not a range: write "from:step:to" or "from:to")", format_excerpt(text)));
    }
    numbers.push_back(*number);
  }
  return make_range_by_step(numbers.front(), numbers.back(), numbers.size() == 3 ? numbers[1] : 1);
}

}  // namespace haarvest
