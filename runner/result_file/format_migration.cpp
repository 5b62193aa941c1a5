#include "runner/result_file/format_migration.hpp"

#include <map>
#include <set>

#include "haarvest/experiment/model.hpp"
#include "runner/job/components.hpp"

namespace haarvest {
namespace {

Revisions make_initial_revisions(const Parameters& point) {
  std::vector<Revision> list;
  for (const std::string_view key : component_keys) {
    const std::string part(key);
    const Description* component = find_component(part, point.get_string(part), point);
    list.push_back({part, component != nullptr ? component->name : point.get_string(part), "1"});
  }
  return Revisions(std::move(list));
}

void add_scoring(const Parameters& point, TrialStatistics& stats) {
  stats.inputs = point.real("inputs");
  try {
    stats.symbol_error_mse = make_scoring_options(make_model(point)).symbol_error_mse;
  } catch (const InvalidInput&) {
    stats.symbol_error_mse = quiet_nan;  // one of the point's components is not registered
  }
}

}  // namespace

void add_legacy_defaults(Job& job) {
  std::map<std::string, std::vector<const Key*>> declarations;
  for (const Key& key : get_common_keys()) declarations[key.name].push_back(&key);
  for (const Description* component : list_components(job)) {
    for (const Key& key : component->keys) declarations[key.name].push_back(&key);
  }
  for (const auto& [name, keys] : declarations) {
    // Only a key with a single default is always stored, so only then does its absence imply an older file.
    std::set<std::optional<Value>> defaults;
    for (const Key* key : keys) defaults.insert(key->fallback);
    if (defaults.size() > 1 || !keys.front()->fallback || !job.get_values(name).empty()) continue;
    for (const Key* key : keys) {
      if (key->legacy_default) job.fixed.values.emplace(name, *key->legacy_default);
    }
  }
}

void migrate_format_1(hid_t file, Results& results) {
  const Job& job = results.job;
  const StopRule rule = StopRule::parse(job.fixed);
  std::vector<std::string> statuses;
  if (rule.precision) statuses = hdf5::read<std::string>(hdf5::open(file, "status"));
  results.theory_revision = 1;
  for (std::size_t p = 0; p < job.size(); ++p) {
    Parameters point = job.get_point(p);
    point.values.emplace("seed", std::int64_t{1});
    results.setups[p].revisions = make_initial_revisions(point);
    const bool is_precise = p < statuses.size() && statuses[p] == "precision";
    results.setups[p].precision_met = is_precise ? rule.precision.value() : 0;
    TrialStatistics& stats = results.point_statistics[p];
    if (stats.trials == 0) continue;
    add_scoring(point, stats);
    stats.outlier_bit_errors = compute_outlier_bit_errors(stats);
  }
}

}  // namespace haarvest
