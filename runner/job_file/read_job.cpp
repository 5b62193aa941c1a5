#include "runner/job_file/read_job.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "runner/input/input_files.hpp"
#include "runner/job/components.hpp"
#include "runner/job/limits.hpp"
#include "runner/job_file/assignments.hpp"
#include "runner/job_file/named_arrays.hpp"
#include "runner/job_file/overrides.hpp"
#include "runner/job_file/validation.hpp"

namespace haarvest {
namespace {

constexpr std::int64_t default_trials = 100;
constexpr std::int64_t default_trials_with_stop_rule = 10'000'000;

void set_default(Job& job, const std::string& key, const Value& value) {
  if (job.find_axis(key) == nullptr) job.fixed.values.emplace(key, value);
}

/// A key that names a matrix file implies the ensemble that reads it.
void add_implied_matrix(Job& job) {
  for (const Description* ensemble : get_components("matrix")) {
    for (const Key& key : ensemble->keys) {
      const bool is_set = key.kind == Key::Kind::matrix_file && !job.get_values(key.name).empty();
      if (is_set) set_default(job, "matrix", ensemble->name);
    }
  }
}

void add_common_defaults(Job& job, const std::string& location) {
  for (const Key& key : get_common_keys()) {
    if (key.fallback) set_default(job, key.name, *key.fallback);
    if (key.required && job.get_values(key.name).empty()) {
      throw InvalidInput(std::format("{}: `{}` is required: {}", location, key.name, key.help));
    }
  }
}

/// A key whose default differs between the listed components stays unset, so that each uses its own default.
void add_component_defaults(Job& job) {
  std::map<std::string, std::set<std::optional<Value>>> defaults;
  for (const Description* component : list_components(job)) {
    for (const Key& key : component->keys) defaults[key.name].insert(key.fallback);
  }
  for (const auto& [key, values] : defaults) {
    if (const auto& first = *values.begin(); values.size() == 1 && first) set_default(job, key, *first);
  }
}

/// `field` is common to all points, so one complex component makes them all complex.
void add_field(Job& job, const std::vector<KeyAssignment>& assignments) {
  for (const KeyAssignment& assignment : assignments) {
    for (const Value& value : assignment.values) {
      if (needs_complex_field(assignment.key->name, value, job.fixed)) set_default(job, "field", "complex");
    }
  }
  set_default(job, "field", "real");
}

void add_trials(Job& job) {
  const bool has_stop_rule =
      std::ranges::any_of(stop_rule_keys, [&](auto key) { return job.fixed.has(key); });
  set_default(job, "trials", has_stop_rule ? default_trials_with_stop_rule : default_trials);
}

}  // namespace

Job read_job(JobSource source) {
  Job job;
  if (!source.file.empty()) job.text = read_text(source.file, limits::max_job_file_bytes);
  job.overrides = source.overrides;
  const std::string location = source.file.empty() ? "the job" : source.file.string();
  JobFile file = apply_overrides(parse_job_file(job.text, location), source.overrides);
  job.fixed = resolve_prior_tables(file);
  for (const KeyAssignment& assignment : file.assignments) {
    if (assignment.is_axis) {
      job.axes.push_back({assignment.key->name, assignment.values});
    } else {
      job.fixed.values[assignment.key->name] = assignment.values.front();
    }
  }
  add_implied_matrix(job);
  add_common_defaults(job, location);
  check_keys(job, file.assignments);

  add_input_arrays(job.fixed, file.assignments, source.file.parent_path(), std::move(source.arrays));
  add_component_defaults(job);
  add_field(job, file.assignments);
  check_points(job, file.assignments, location);
  add_trials(job);
  return job;
}

Axis parse_assignment(std::string_view text) {
  KeyAssignment assignment = parse_override(text);
  if (assignment.values.empty()) throw InvalidInput(assignment.location + ": expected a value");
  return {assignment.key->name, std::move(assignment.values)};
}

}  // namespace haarvest
