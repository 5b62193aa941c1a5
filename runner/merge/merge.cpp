#include "runner/merge/merge.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <set>

#include "runner/merge/grid_matcher.hpp"
#include "runner/result_file/pooled.hpp"
#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

/// Curves and thresholds are valid only for the range that they were computed on, and are complete or empty.
Curves join_curves(const std::vector<MergeInput>& parts, const Job& job) {
  const Axis* axis = find_refined_axis(job);
  if (axis == nullptr) return {};
  const Job reduced_job = remove_axis(job, axis->key);
  const GridMatcher matcher(reduced_job);
  const std::set<Value> range = collect_identities(job, axis->key);

  Curves merged;
  std::vector<bool> has_curve(reduced_job.size());
  std::vector<bool> has_thresholds(reduced_job.size());
  merged.thresholds.resize(reduced_job.size());
  for (const MergeInput& part : parts) {
    const Curves& curves = part.results.curves;
    if (curves.key != axis->key || collect_identities(part.results.job, axis->key) != range) continue;
    if (merged.values.empty()) merged.values = curves.values;
    const std::size_t length = merged.values.size();
    merged.predictions.resize(reduced_job.size() * length);
    for (const auto [from, to] : matcher.find_matches(remove_axis(part.results.job, axis->key))) {
      if (!curves.thresholds.empty()) {
        merged.thresholds[to] = curves.thresholds[from];
        has_thresholds[to] = true;
      }
      if (!curves.predictions.empty() && curves.values == merged.values) {
        std::copy_n(&curves.predictions[from * length], length, &merged.predictions[to * length]);
        has_curve[to] = true;
      }
    }
  }
  const auto is_complete = [](const std::vector<bool>& flags) {
    return !std::ranges::contains(flags, false);
  };
  const bool needs_thresholds = job.get_options().thresholds_key.has_value();
  if (!needs_thresholds || !is_complete(has_thresholds)) merged.thresholds.clear();
  // A run assumes that the thresholds are known if the curves are.
  if (!is_complete(has_curve) || (needs_thresholds && merged.thresholds.empty())) merged.predictions.clear();
  merged.key = axis->key;
  return merged;
}

void discard_outdated_theory(std::vector<MergeInput>& parts) {
  int newest = 0;
  for (const MergeInput& part : parts) newest = std::max(newest, part.results.theory_revision);
  for (MergeInput& part : parts) discard_theory_except(newest, part.results);
}

[[noreturn]] void throw_revision_mismatch(const std::string& reason) {
  throw InvalidInput(std::format(
      "{}, and results of different revisions cannot be merged. Keep separate files, or rerun the older one "
      "with --overwrite",
      reason));
}

/// Throws if a component has results at different revisions in two parts.
void check_same_revisions(const std::vector<MergeInput>& parts) {
  std::map<std::pair<std::string, std::string>, std::pair<std::string, const MergeInput*>> first_occurrences;
  for (const MergeInput& part : parts) {
    const Results& results = part.results;
    for (std::size_t p = 0; p < results.setups.size(); ++p) {
      if (results.point_statistics[p].trials == 0 && !results.predictions[p]) continue;
      for (const auto& [role, name, revision] : results.setups[p].revisions.get_list()) {
        const auto& [first, origin] =
            first_occurrences.try_emplace({role, name}, revision, &part).first->second;
        if (first == revision || origin == &part) continue;
        throw_revision_mismatch(std::format("the {} \"{}\" has revision {} in {}, but {} in {}", role, name,
                                            first, origin->name, revision, part.name));
      }
    }
  }
}

/// Throws if a model uses a component in one part and not in another. `job` is the union grid.
void check_same_revisions_per_point(const std::vector<MergeInput>& parts, const Job& job) {
  const Job models = remove_axis(job, "seed");
  const GridMatcher matcher(job);
  std::vector<std::pair<Revisions, const MergeInput*>> first_occurrences(models.size());
  for (const MergeInput& part : parts) {
    for (const auto [from, to] : matcher.find_matches(part.results.job)) {
      if (part.results.point_statistics[from].trials == 0) continue;
      const Revisions& current = part.results.setups[from].revisions;
      auto& [first, origin] = first_occurrences[get_row_index(job, "seed", to)];
      if (origin != nullptr && first != current) {
        throw_revision_mismatch(
            std::format("between {} and {}, {}", origin->name, part.name,
                        format_revision_change(find_revision_changes(first, current).at(0))));
      }
      first = current;
      origin = &part;
    }
  }
}

/// Initialises all of the merged results except the per-point data.
Results initialize_merged(Job job, const std::vector<MergeInput>& parts) {
  check_same_revisions_per_point(parts, job);
  Results merged = allocate_results(std::move(job));
  merged.theory_revision = parts.front().results.theory_revision;
  merged.curves = join_curves(parts, merged.job);
  merged.provenance = parts.front().results.provenance;
  for (const MergeInput& part : parts) {
    merged.provenance.created = std::min(merged.provenance.created, part.results.provenance.created);
    if (merged.wisdom.empty()) merged.wisdom = part.results.wisdom;
  }
  return merged;
}

void fill_missing_setups(Results& merged) {
  for (std::size_t p = 0; p < merged.setups.size(); ++p) {
    try {
      if (merged.setups[p].outputs == 0) merged.setups[p] = make_point_setup(merged.job, p);
    } catch (const InvalidInput& error) {
      throw InvalidInput(
          std::format("the merged grid would contain {}, but {}", merged.job.format_label(p), error.what()));
    }
  }
}

void check_same_models(const MergeInput& first, const MergeInput& other) {
  const Job& first_job = first.results.job;
  const Job& other_job = other.results.job;
  for (const Job* job : {&first_job, &other_job}) {
    for (const std::string& key : list_keys(*job)) {
      if (key == "seed" || is_effort_key(key) ||
          collect_identities(first_job, key) == collect_identities(other_job, key))
        continue;
      const std::string first_values = format_values(first_job.get_values(key));
      const std::string other_values = format_values(other_job.get_values(key));
      throw InvalidInput(std::format(
          "cannot pool different models: `{}` is {} in {}, but {} in {}. To keep them side by side, merge "
          "without --pool, then pool that one file",
          key, first_values, first.name, first_values == other_values ? "has other contents" : other_values,
          other.name));
    }
  }
}

/// Unpooled parts may share seeds with each other, since they are joined first.
std::vector<std::int64_t> collect_distinct_seeds(const std::vector<MergeInput>& parts) {
  std::map<std::int64_t, const MergeInput*> origins;
  for (const MergeInput& part : parts) {
    std::vector<std::int64_t> seeds = part.results.pooled_seeds;
    for (const Value& seed : part.results.job.get_values("seed"))
      seeds.push_back(std::get<std::int64_t>(seed));
    for (const std::int64_t seed : seeds) {
      const auto [origin, inserted] = origins.emplace(seed, &part);
      if (inserted || (part.results.pooled_seeds.empty() && origin->second->results.pooled_seeds.empty()))
        continue;
      throw InvalidInput(std::format("`seed` = {} is in both {} and {}, so its trials would count twice",
                                     seed, origin->second->name, part.name));
    }
  }
  return {std::from_range, std::views::keys(origins)};
}

}  // namespace

Results join_results(std::vector<MergeInput> parts) {
  for (const MergeInput& part : parts) {
    if (part.results.pooled_seeds.empty()) continue;
    throw InvalidInput(std::format("{} is pooled over `seed`, so only --pool can add to it", part.name));
  }
  discard_outdated_theory(parts);
  check_same_revisions(parts);
  Results merged = initialize_merged(make_union_job(parts), parts);
  const GridMatcher matcher(merged.job);
  for (MergeInput& part : parts) {
    const std::vector<PointMatch> matches = matcher.find_matches(part.results.job);
    move_points(std::move(part.results), matches, merged);
  }
  fill_missing_setups(merged);
  return merged;
}

Results pool_results(std::vector<MergeInput> parts) {
  discard_outdated_theory(parts);
  check_same_revisions(parts);
  for (const MergeInput& part : parts) check_same_models(parts.front(), part);
  std::vector<std::int64_t> seeds = collect_distinct_seeds(parts);

  std::vector<MergeInput> disjoint;
  std::vector<MergeInput> unpooled;
  for (MergeInput& part : parts)
    (part.results.pooled_seeds.empty() ? unpooled : disjoint).push_back(std::move(part));
  if (!unpooled.empty()) {
    disjoint.push_back({"the files that are not pooled", pool_seeds(join_results(std::move(unpooled)))});
  }

  Results pooled = initialize_merged(make_union_job(disjoint), disjoint);
  pooled.pooled_seeds = std::move(seeds);
  const GridMatcher matcher(pooled.job);
  for (const MergeInput& part : disjoint) {
    for (const auto [from, to] : matcher.find_matches(part.results.job))
      pool_point(part.results, from, pooled, to);
  }
  return pooled;
}

}  // namespace haarvest
