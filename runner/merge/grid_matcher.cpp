#include "runner/merge/grid_matcher.hpp"

#include <algorithm>

#include "haarvest/registry/registry.hpp"
#include "runner/job/components.hpp"

namespace haarvest {
namespace {

bool declares_key(const Description* component, std::string_view key) {
  return component != nullptr && std::ranges::contains(component->keys, key, &Key::name);
}

}  // namespace

bool refers_to_array(const Job& job, std::string_view key, const Value& value) {
  const auto* name = std::get_if<std::string>(&value);
  return name != nullptr && refers_to_array(key, *name, job.fixed);
}

std::vector<std::string> list_keys(const Job& job) {
  std::vector<std::string> keys;
  keys.reserve(job.axes.size() + job.fixed.values.size());
  for (const bool selects_component : {true, false}) {
    const auto add = [&](const std::string& key) {
      if (get_components(key).empty() != selects_component) keys.push_back(key);
    };
    for (const Axis& axis : job.axes) add(axis.key);
    for (const auto& fixed : job.fixed.values) add(fixed.first);
  }
  return keys;
}

Value get_identity(const Job& job, std::string_view key, const Value& value) {
  const auto* name = std::get_if<std::string>(&value);
  if (name == nullptr) return value;
  if (const Description* component = find_component(key, *name)) return component->name;
  if (!refers_to_array(job, key, value)) return value;
  return "contents " + to_hex(job.fixed.arrays.find(*name)->second->get_fingerprint());
}

std::set<Value> collect_identities(const Job& job, std::string_view key) {
  std::set<Value> identities;
  for (const Value& value : job.get_values(key)) identities.insert(get_identity(job, key, value));
  return identities;
}

bool is_effort_key(std::string_view key) {
  const Key* declared = find_key(key);
  return declared != nullptr && declared->role == Key::Role::budget;
}

bool is_unused_key(const Job& job, std::string_view key) {
  bool declared = false;
  for (const Description* component : list_components(job)) {
    if (declares_key(component, key)) return false;
  }
  for (const std::string_view component_key : component_keys) {
    for (const Description* component : get_components(component_key))
      declared = declared || declares_key(component, key);
  }
  return declared;
}

std::string format_values(const std::vector<Value>& values) {
  constexpr std::size_t max_shown = 24;
  if (values.empty()) return "unset";
  std::string text = to_string(values.front());
  for (std::size_t v = 1; v < std::min(values.size(), max_shown); ++v) text += ", " + to_string(values[v]);
  return values.size() > max_shown ? text + ", ..., " + to_string(values.back()) : text;
}

GridMatcher::GridMatcher(const Job& target) {
  for (const Axis& axis : target.axes) {
    auto& indices = axes_.emplace_back(IndexedAxis{axis, {}}).indices;
    for (std::size_t v = 0; v < axis.values.size(); ++v) {
      indices.emplace(get_identity(target, axis.key, axis.values[v]), v);
    }
  }
}

std::vector<PointMatch> GridMatcher::find_matches(const Job& source) const {
  std::vector<PointMatch> matches = {{0, 0}};
  for (const auto& [axis, indices] : axes_) {
    const std::vector<Value> values = source.get_values(axis.key);
    std::map<std::size_t, std::size_t> source_indices;  // by index in the target
    for (std::size_t to = 0; values.empty() && to < axis.values.size(); ++to) source_indices[to] = 0;
    for (std::size_t from = 0; from < values.size(); ++from) {
      const auto [first, last] = indices.equal_range(get_identity(source, axis.key, values[from]));
      for (auto it = first; it != last; ++it) {
        // If two names have the same contents, each retains its own results.
        const std::size_t to = it->second;
        if (!source_indices.contains(to) || values[from] == axis.values[to]) source_indices[to] = from;
      }
    }
    const std::size_t stride = source.get_stride(axis.key);
    std::vector<PointMatch> extended;
    extended.reserve(matches.size() * source_indices.size());
    for (const PointMatch& outer : matches) {
      for (const auto& [to, from] : source_indices) {
        extended.push_back({outer.source + from * stride, outer.target * axis.values.size() + to});
      }
    }
    matches = std::move(extended);
  }
  return matches;
}

void move_points(Results&& source, const std::vector<PointMatch>& matches, Results& target) {
  std::vector<std::size_t> use_counts(source.point_statistics.size());
  for (const PointMatch& match : matches) ++use_counts[match.source];
  for (const auto [from, to] : matches) {
    const auto transfer = [is_last = --use_counts[from] == 0](auto& origin, auto& destination) {
      if (is_last) {
        destination = std::move(origin);
      } else {
        destination = origin;
      }
    };
    TrialStatistics& current = target.point_statistics[to];
    const bool is_longer = source.point_statistics[from].trials > current.trials;
    if (is_longer || target.setups[to].outputs == 0) target.setups[to] = source.setups[from];
    TrialStatistics other;
    transfer(source.point_statistics[from], other);
    if (is_longer) std::swap(current, other);
    if (other.trial_records.size() > current.trial_records.size())
      current.trial_records = std::move(other.trial_records);
    if (!target.predictions[to]) transfer(source.predictions[from], target.predictions[to]);
  }
}

void discard_theory_except(int revision, Results& results) {
  if (results.theory_revision == revision) return;
  results.theory_revision = revision;
  std::ranges::fill(results.predictions, std::nullopt);
  results.curves = {};
}

}  // namespace haarvest
