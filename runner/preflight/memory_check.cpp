#include "runner/preflight/memory_check.hpp"

#include <algorithm>
#include <format>

#include "runner/scheduler/task.hpp"
#include "runner/terminal/progress.hpp"

namespace haarvest {
namespace {

/// The memory left for statistics on rank 0 if every rank uses `per_rank` bytes for its trials.
double compute_statistics_capacity(const MemoryLimits& limits, double per_rank) {
  return std::min(limits.process - per_rank, limits.node - limits.node_rank_count * per_rank);
}

}  // namespace

std::string describe_memory(const Job& job, const MemoryRequirement& requirement) {
  if (requirement.max_bytes < 1.1 * requirement.min_bytes) return format_bytes(requirement.max_bytes);
  return std::format("{}, and up to {} if trials use all {} `iterations`",
                     format_bytes(requirement.min_bytes), format_bytes(requirement.max_bytes),
                     job.get_options().max_iterations);
}

void check_memory(const Job& job, const GridCostEstimate& cost, const MemoryLimits& limits) {
  if (cost.representatives.empty()) return;
  if (cost.per_rank.min_bytes > limits.per_rank) {
    throw InvalidInput(
        std::format("there is {} of memory on each rank, but {} needs at least {}. "
                    "You can lower `inputs`, run fewer ranks on each node, or ask for more memory",
                    format_bytes(limits.per_rank), format_point_name(job, cost.largest_point),
                    format_bytes(cost.per_rank.min_bytes)));
  }
  if (const double capacity = compute_statistics_capacity(limits, cost.per_rank.min_bytes);
      cost.statistics.min_bytes > capacity) {
    throw InvalidInput(
        std::format("there is {} of memory for the results, but those of {} points need at least {}. "
                    "You can lower `iterations`, split the grid into several jobs, or ask for more memory",
                    format_bytes(capacity), job.size(), format_bytes(cost.statistics.min_bytes)));
  }
  if (cost.per_rank.max_bytes > limits.per_rank ||
      cost.statistics.max_bytes > compute_statistics_capacity(limits, cost.per_rank.max_bytes)) {
    log_message(std::format(
        "Memory may run out if trials use all {} `iterations`. The work until then would be saved.",
        job.get_options().max_iterations));
  }
}

}  // namespace haarvest
