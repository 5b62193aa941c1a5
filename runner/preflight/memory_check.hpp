// Checks that a job fits in memory. Only a job that cannot fit is rejected.
#pragma once

#include <string>

#include "runner/preflight/grid_cost.hpp"
#include "runner/preflight/memory.hpp"

namespace haarvest {

/// Such as "150 MB, and up to 2.1 GB if trials use all 200 `iterations`".
std::string describe_memory(const Job& job, const MemoryRequirement& requirement);

/// Throws InvalidInput, with the cause, if the minimum requirement exceeds `limits`. Logs a warning if only
/// the maximum does.
void check_memory(const Job& job, const GridCostEstimate& cost, const MemoryLimits& limits);

}  // namespace haarvest
