// Estimates the resources of a job, for a batch queue request.
#pragma once

#include "runner/preflight/memory.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

/// Prints the point count, the memory, and the remaining core-hours, extrapolated from a few seconds of
/// trials and theory. Writes no file. Throws InvalidInput, after printing the memory, if the job cannot fit
/// in it.
void perform_dry_run(Results results, const MemoryLimits& memory);

}  // namespace haarvest
