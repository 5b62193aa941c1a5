// Selects the FFT plans of a run. Plans determine rounding, so a measured plan is stored: in the result file
// for the rest of the job, and in the user's cache for later jobs.
#pragma once

#include <string>
#include <vector>

#include "runner/preflight/grid_cost.hpp"

namespace haarvest {

enum class CacheAccess { read, update };

/// Returns the wisdom (FFTW's list of plans) that every rank must use, and imports it in this process. It
/// holds the `stored` plans, and new ones for the points that have no trials yet.
std::string select_fft_plans(const Job& job, const std::vector<RepresentativePoint>& representatives,
                             const std::string& stored, CacheAccess access);

}  // namespace haarvest
