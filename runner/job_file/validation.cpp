#include "runner/job_file/validation.hpp"

#include <algorithm>
#include <format>

#include "haarvest/experiment/model.hpp"
#include "runner/job/components.hpp"
#include "runner/job/limits.hpp"
#include "runner/job/strings.hpp"
#include "runner/job/values.hpp"

namespace haarvest {
namespace {

const Key* find_declaration(const std::vector<Key>& keys, const std::string& name) {
  const auto it = std::ranges::find(keys, name, &Key::name);
  return it == keys.end() ? nullptr : &*it;
}

/// The components that read the key `name`, such as "`prior` = bernoulli_gaussian".
std::string describe_readers(const std::string& name) {
  std::vector<std::string> readers;
  for (const std::string_view role : component_keys) {
    std::vector<std::string> names;
    for (const Description* component : get_components(role)) {
      if (find_declaration(component->keys, name) != nullptr) names.push_back(component->name);
    }
    if (!names.empty()) readers.push_back(std::format("`{}` = {}", role, format_alternatives(names)));
  }
  return format_alternatives(readers);
}

/// The declarations that constrain a key's values: the common one, or that of each listed component that
/// reads the key. `assumed_KEY` inherits the declarations of KEY.
std::vector<Key> get_declarations(const Job& job, const Key& job_key) {
  const std::string& name = job_key.base_key.empty() ? job_key.name : job_key.base_key;
  if (find_declaration(get_common_keys(), name) != nullptr) return {job_key};
  std::vector<Key> keys;
  for (const Description* component : list_components(job)) {
    if (const Key* declaration = find_declaration(component->keys, name))
      keys.emplace_back(*declaration).name = job_key.name;
  }
  if (!keys.empty()) return keys;
  throw InvalidInput(
      std::format("`{0}` applies only to {1}, which the job does not list. Remove it, or pass {0}=none",
                  job_key.name, describe_readers(name)));
}

void check_distinct(const KeyAssignment& assignment) {
  const std::string& name = assignment.key->name;
  std::vector<Value> values = assignment.values;
  for (Value& value : values) {
    const auto* text = std::get_if<std::string>(&value);
    if (const Description* component = text != nullptr ? find_component(name, *text) : nullptr)
      value = component->name;
  }
  std::ranges::sort(values);
  const auto duplicate = std::ranges::adjacent_find(values);
  if (duplicate == values.end()) return;
  const bool alias = std::ranges::count(assignment.values, *duplicate) < 2;
  throw InvalidInput(
      std::format("`{}` lists {} twice{}: keep one. A list of `seed`s gives independent repeats", name,
                  to_string(*duplicate), alias ? ", counting its aliases" : ""));
}

void check_thresholds(const Job& job) {
  const std::string& name = job.fixed.get_string("thresholds");
  std::vector<std::string> numeric;
  for (const Axis& axis : job.axes) {
    if (is_numeric(*find_key(axis.key))) numeric.push_back(axis.key);
  }
  if (std::ranges::contains(numeric, name)) return;
  throw InvalidInput(std::format(
      "`thresholds` must name a numeric axis, not {}: {}", format_excerpt(name),
      numeric.empty() ? "give a numeric key a range" : "choose " + format_alternatives(numeric, "`")));
}

void check_values(const Job& job, const KeyAssignment& assignment) {
  for (const Key& key : get_declarations(job, *assignment.key)) {
    if (key.is_setting && assignment.is_axis) {
      throw InvalidInput(
          std::format("`{}` is a setting of the whole run and cannot be an axis: give one value", key.name));
    }
    for (const Value& value : assignment.values) key.check(value);
  }
  check_distinct(assignment);
  if (assignment.key->name == "thresholds") check_thresholds(job);
}

/// The source location of the first key that `message` names, or `file` if it names none.
std::string find_location_of_named_key(std::string_view message,
                                       const std::vector<KeyAssignment>& assignments,
                                       const std::string& file) {
  for (const std::string_view text : split(message, "`")) {
    for (const KeyAssignment& assignment : assignments) {
      if (assignment.key->name == text) return assignment.location;
    }
  }
  return file;
}

/// A rule that counts bit errors can terminate only the points whose prior carries bits.
void check_stop_rules(const Job& job, std::size_t points_with_bits) {
  for (const std::string_view rule : stop_rule_keys) {
    if (!job.fixed.has(rule) || rule == "stop_at_precision") continue;
    if (points_with_bits == 0) {
      throw InvalidInput(std::format("`{}` needs a prior that carries bits: use `stop_at_precision`", rule));
    }
    if (points_with_bits < job.size() && !job.fixed.has("stop_at_precision") && !job.fixed.has("trials")) {
      throw InvalidInput(
          std::format("`{}` cannot terminate the points whose prior has no bits: also set `trials` or "
                      "`stop_at_precision`",
                      rule));
    }
  }
}

}  // namespace

void check_keys(const Job& job, const std::vector<KeyAssignment>& assignments) {
  std::size_t points = 1;
  for (const KeyAssignment& assignment : assignments) {
    points *= assignment.values.size();
    if (points > limits::max_grid_points) {
      throw InvalidInput(
          std::format("{}: with `{}` the grid has {} points, and the limit is {}: split the job",
                      assignment.location, assignment.key->name, points, limits::max_grid_points));
    }
  }
  for (const KeyAssignment& assignment : assignments) {
    call_with_location(assignment.location, [&] { check_values(job, assignment); });
  }
}

void check_points(const Job& job, const std::vector<KeyAssignment>& assignments, const std::string& file) {
  std::size_t index = 0;
  try {
    std::size_t points_with_bits = 0;
    for (; index < job.size(); ++index)
      points_with_bits += make_model(job.get_point(index)).prior->bits() > 0 ? 1 : 0;
    check_stop_rules(job, points_with_bits);
  } catch (const InvalidInput& error) {
    const bool at_point = index < job.size() && !job.axes.empty();
    throw InvalidInput(std::format("{}: {}{}", find_location_of_named_key(error.what(), assignments, file),
                                   error.what(), at_point ? " (at " + job.format_label(index) + ")" : ""));
  }
}

}  // namespace haarvest
