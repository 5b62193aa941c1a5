#include "runner/result_file/pooled.hpp"

#include <algorithm>
#include <format>

#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

/// Theory is the same for every seed.
Curves extract_first_seed_curves(const Results& results) {
  const Curves& source = results.curves;
  if (source.key.empty() || source.key == "seed") return {};
  const Job rows = remove_axis(results.job, source.key);
  const std::size_t length = source.values.size();
  Curves curves{.key = source.key, .values = source.values, .thresholds = {}, .predictions = {}};
  for (std::size_t row = 0, count = remove_axis(rows, "seed").size(); row < count; ++row) {
    const std::size_t source_point = get_point_on_axis(rows, "seed", row, 0);
    if (!source.thresholds.empty()) curves.thresholds.push_back(source.thresholds[source_point]);
    if (source.predictions.empty()) continue;
    std::copy_n(&source.predictions[source_point * length], length, std::back_inserter(curves.predictions));
  }
  return curves;
}

}  // namespace

Results pool_seeds(const Results& results, std::vector<std::int64_t> seeds) {
  const Job& job = results.job;
  std::vector<std::int64_t> stored_seeds;
  for (const Value& seed : job.get_values("seed")) stored_seeds.push_back(std::get<std::int64_t>(seed));
  if (stored_seeds.empty() && seeds.empty()) return results;
  if (seeds.empty()) seeds = stored_seeds;
  std::ranges::sort(seeds);
  seeds.erase(std::unique(seeds.begin(), seeds.end()), seeds.end());
  std::vector<std::size_t> seed_indices;
  for (const std::int64_t seed : seeds) {
    const auto it = std::ranges::find(stored_seeds, seed);
    if (it == stored_seeds.end()) throw InvalidInput(std::format("the results have no `seed` = {}", seed));
    seed_indices.push_back(static_cast<std::size_t>(it - stored_seeds.begin()));
  }

  Job seedless_job = remove_axis(job, "seed");
  seedless_job.fixed.values.erase("seed");
  seedless_job.fixed.values["keep_trials"] = "false";
  if (job.get_options().thresholds_key == "seed") seedless_job.fixed.values.erase("thresholds");
  Results pooled = allocate_results(std::move(seedless_job));
  pooled.theory_revision = results.theory_revision;
  pooled.curves = extract_first_seed_curves(results);
  pooled.wisdom = results.wisdom;
  pooled.provenance = results.provenance;
  pooled.pooled_seeds = std::move(seeds);
  for (std::size_t target_point = 0; target_point < pooled.job.size(); ++target_point) {
    for (const std::size_t seed_index : seed_indices)
      pool_point(results, get_point_on_axis(job, "seed", target_point, seed_index), pooled, target_point);
  }
  return pooled;
}

void pool_point(const Results& source, std::size_t source_point, Results& target, std::size_t target_point) {
  if (target.point_statistics[target_point].trials == 0)
    target.setups[target_point] = source.setups[source_point];
  target.point_statistics[target_point].pool(source.point_statistics[source_point]);
  if (!target.predictions[target_point]) target.predictions[target_point] = source.predictions[source_point];
}

}  // namespace haarvest
