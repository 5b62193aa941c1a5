
#include <algorithm>
#include <format>
#include <set>

#include "haarvest/registry/registry.hpp"
#include "runner/job/limits.hpp"
#include "runner/merge/grid_matcher.hpp"
#include "runner/merge/merge.hpp"

namespace haarvest {
namespace {

void collect_arrays(const std::vector<MergeInput>& parts, Job& merged) {
  for (const MergeInput& part : parts) {
    const Job& job = part.results.job;
    for (const std::string& key : list_keys(job)) {
      for (const Value& value : job.get_values(key)) {
        if (!refers_to_array(job, key, value)) continue;
        const auto& name = std::get<std::string>(value);
        merged.fixed.arrays.insert(*job.fixed.arrays.find(name));
        if (get_identity(merged, key, value) != get_identity(job, key, value)) {
          throw InvalidInput(std::format("`{}` = \"{}\" has other contents in {} than in the files before it",
                                         key, name, part.name));
        }
      }
    }
  }
}

/// The first part's axes, in their order, come first.
std::vector<std::string> list_union_keys(const std::vector<MergeInput>& parts) {
  std::vector<std::string> keys;
  const auto add = [&](const std::string& key) {
    if (!std::ranges::contains(keys, key)) keys.push_back(key);
  };
  for (const MergeInput& part : parts) {
    for (const Axis& axis : part.results.job.axes) add(axis.key);
  }
  for (const MergeInput& part : parts) std::ranges::for_each(list_keys(part.results.job), add);
  return keys;
}

/// Numeric values are sorted, unless the first part has them all.
std::vector<Value> make_union_values(const std::vector<MergeInput>& parts, const std::string& key) {
  const Key* declared = find_key(key);
  const auto has_key = [&](const MergeInput& part) { return !part.results.job.get_values(key).empty(); };
  const MergeInput& first = *std::ranges::find_if(parts, has_key);
  std::vector<Value> values = first.results.job.get_values(key);
  std::set<Value> identities = collect_identities(first.results.job, key);

  const std::size_t first_count = values.size();
  for (const MergeInput& part : parts) {
    const Job& job = part.results.job;
    for (const Value& value : job.get_values(key)) {
      if (identities.insert(get_identity(job, key, value)).second) values.push_back(value);
    }
    const bool missing = !has_key(part) && !is_unused_key(job, key);
    if (missing || (values.size() > 1 && declared != nullptr && declared->is_setting)) {
      throw InvalidInput(std::format("`{}` is {} in {}, but {} in {}: one file cannot hold both", key,
                                     format_values(first.results.job.get_values(key)), first.name,
                                     format_values(job.get_values(key)), part.name));
    }
  }
  if (values.size() > first_count && !std::holds_alternative<std::string>(values.front()))
    std::ranges::sort(values);
  return values;
}

/// No point of any part has exceeded this stop rule, so a job with it can resume the merged file.
void set_effort_keys(const std::vector<MergeInput>& parts, Job& merged) {
  const auto gather_values = [&](std::string_view key) {
    std::vector<Value> values;
    for (const MergeInput& part : parts) values.append_range(part.results.job.get_values(key));
    return values;
  };
  auto& fixed = merged.fixed.values;
  fixed["trials"] = std::ranges::max(gather_values("trials"));
  if (const auto errors = gather_values("stop_at_errors"); errors.size() == parts.size()) {
    fixed["stop_at_errors"] = std::ranges::max(errors);
  }
  if (const auto precisions = gather_values("stop_at_precision"); precisions.size() == parts.size()) {
    fixed["stop_at_precision"] = std::ranges::min(precisions);
  }
  if (const auto bounds = gather_values("stop_below"); bounds.size() == parts.size()) {
    fixed["stop_below"] = std::ranges::min(bounds);
  }
  fixed["keep_trials"] =
      std::ranges::min(gather_values("keep_trials"));  // "true" only if it is in every part
  if (const auto axes = gather_values("thresholds"); !axes.empty()) fixed["thresholds"] = axes.front();
}

}  // namespace

Job make_union_job(const std::vector<MergeInput>& parts) {
  Job merged;
  merged.text = parts.front().results.job.text;
  merged.overrides = parts.front().results.job.overrides;
  for (const MergeInput& part : parts) {
    const std::vector<std::string>& overrides = part.results.job.overrides;
    std::erase_if(merged.overrides,
                  [&](const auto& text) { return !std::ranges::contains(overrides, text); });
  }
  collect_arrays(parts, merged);
  set_effort_keys(parts, merged);

  for (const std::string& key : list_union_keys(parts)) {
    if (is_effort_key(key)) continue;
    std::vector<Value> values = make_union_values(parts, key);
    const auto has_axis = [&](const MergeInput& part) { return part.results.job.find_axis(key) != nullptr; };
    if (values.size() == 1 && std::ranges::none_of(parts, has_axis)) {
      merged.fixed.values[key] = values.front();
      continue;
    }
    merged.axes.push_back({key, std::move(values)});
    if (merged.size() > limits::max_grid_points) {
      throw InvalidInput(std::format("with every value of `{}`, the merged grid has more than {} points", key,
                                     limits::max_grid_points));
    }
  }
  return merged;
}

}  // namespace haarvest
