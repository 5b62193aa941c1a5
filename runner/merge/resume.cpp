// The rules for resuming a result file with a job that may have changed.

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "haarvest/statistics/stop_rule.hpp"
#include "runner/merge/grid_matcher.hpp"

namespace haarvest {
namespace {

[[noreturn]] void throw_incompatible(const std::string& reason) {
  throw InvalidInput(
      std::format("the job does not continue the stored results: {}. Write to another file with -o, or "
                  "restart with --overwrite",
                  reason));
}

[[noreturn]] void throw_key_changed(const std::string& key, const Job& job, const Job& stored) {
  throw_incompatible(std::format("`{}` is {} in the job, but {} in the file", key,
                                 format_values(job.get_values(key)), format_values(stored.get_values(key))));
}

void check_values_preserved(const std::string& key, const Job& job, const Job& stored) {
  const std::vector<Value> values = job.get_values(key);
  const std::set<Value> identities = collect_identities(job, key);
  for (const Value& value : stored.get_values(key)) {
    if (identities.contains(get_identity(stored, key, value))) continue;
    if (std::ranges::contains(values, value)) {
      throw_incompatible(std::format("the contents of `{}` = \"{}\" have changed", key, to_string(value)));
    }
    if (values.empty() || stored.find_axis(key) == nullptr) throw_key_changed(key, job, stored);
    throw_incompatible(std::format("the file has `{}` = {}, which the job lacks", key, to_string(value)));
  }
}

void check_keys(const Job& job, const Job& stored) {
  for (const std::string& key : list_keys(stored)) {
    if (!is_effort_key(key)) check_values_preserved(key, job, stored);
  }
  for (const std::string& key : list_keys(job)) {
    const bool added = stored.get_values(key).empty();
    if (added && !is_effort_key(key) && !is_unused_key(stored, key)) throw_key_changed(key, job, stored);
  }
}

void check_trial_records(const Job& job, const Results& stored) {
  if (!job.get_options().keep_trials) return;
  for (const TrialStatistics& stats : stored.point_statistics) {
    if (std::ssize(stats.trial_records) >= std::min(stats.trials, TrialStatistics::max_trial_records))
      continue;
    throw_incompatible("`keep_trials` is true in the job, but the file has trials without records");
  }
}

void check_stop_rule(const Job& job, const Results& stored) {
  const StopRule rule = StopRule::parse(job.fixed);
  const StopRule previous = StopRule::parse(stored.job.fixed);
  for (std::size_t p = 0; p < stored.point_statistics.size(); ++p) {
    if (const char* key = rule.find_earlier_stop_key(previous, stored.point_statistics[p])) {
      const std::string label = stored.job.format_label(p);
      throw_incompatible(std::format("`{}` = {} could stop {} before its {} stored trials", key,
                                     format_values(job.get_values(key)), label.empty() ? "the point" : label,
                                     stored.point_statistics[p].trials));
    }
  }
}

/// Trials of an older revision are preserved, but no point gets trials of the newer one: the two would appear
/// as one decoder along a curve, or be pooled. `current` has the setups of this build.
void check_revisions(const Results& results, const std::vector<PointSetup>& current) {
  const auto throw_revision_changed = [](const RevisionChange& change) {
    throw_incompatible(
        format_revision_change(change) +
        " since the stored trials were run, and trials of different revisions cannot be mixed");
  };
  std::map<Revision, RevisionChange> changed_revisions;
  const StopRule rule = StopRule::parse(results.job.fixed);
  const auto needs_trials = [&](std::size_t p) {
    return rule.get_status(results.point_statistics[p]) == Status::unfinished;
  };
  for (std::size_t p = 0; p < current.size(); ++p) {
    for (const RevisionChange& change :
         find_revision_changes(results.setups[p].revisions, current[p].revisions)) {
      // After an edit of a user-defined component, even a complete file is outdated.
      if (change.is_source_digest() || needs_trials(p)) throw_revision_changed(change);
      changed_revisions.try_emplace({change.part, change.name, change.after}, change);
    }
  }
  for (std::size_t p = 0; p < current.size() && !changed_revisions.empty(); ++p) {
    if (!needs_trials(p)) continue;
    for (const Revision& revision : current[p].revisions.get_list()) {
      if (changed_revisions.contains(revision)) throw_revision_changed(changed_revisions.at(revision));
    }
  }
}

}  // namespace

Results resume_results(Job job, Results stored) {
  if (!stored.pooled_seeds.empty())
    throw_incompatible("the file is pooled over `seed`, so no job can add to it");
  check_keys(job, stored.job);
  check_stop_rule(job, stored);
  check_trial_records(job, stored);
  discard_theory_except(theory_revision, stored);

  Results results = make_empty_results(std::move(job));
  const std::vector<PointSetup> current = results.setups;
  const std::vector<PointMatch> matches = GridMatcher(results.job).find_matches(stored.job);
  for (const auto [from, to] : matches) {
    // A user-defined prior or channel implements its own theory, which changes with its revision.
    if (stored.point_statistics[from].trials > 0 || stored.setups[from].revisions == current[to].revisions)
      continue;
    stored.predictions[from].reset();
    stored.curves = {};
  }
  // Points move within equal axes if two input files have swapped contents.
  const auto is_unmoved = [](const PointMatch& match) { return match.source == match.target; };
  if (results.job.axes == stored.job.axes && std::ranges::all_of(matches, is_unmoved) &&
      results.job.get_options().thresholds_key == stored.job.get_options().thresholds_key) {
    results.curves = std::move(stored.curves);
  }
  results.wisdom = stored.wisdom;
  results.provenance = stored.provenance;
  move_points(std::move(stored), matches, results);
  check_revisions(results, current);
  // A stored status does not apply to a point that is about to get more trials.
  const StopRule rule = StopRule::parse(results.job.fixed);
  for (std::size_t p = 0; p < results.setups.size(); ++p) {
    if (rule.get_status(results.point_statistics[p]) == Status::unfinished)
      results.setups[p].precision_met = 0;
  }
  return results;
}

}  // namespace haarvest
