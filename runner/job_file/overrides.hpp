// Applies command-line overrides to a job file.
#pragma once

#include <string>
#include <vector>

#include "runner/job_file/assignments.hpp"

namespace haarvest {

/// An override replaces its key and any equivalent key, at the same index, so the axes keep their order.
/// Throws InvalidInput if the file or the overrides set a quantity twice.
JobFile apply_overrides(JobFile file, const std::vector<std::string>& overrides);

}  // namespace haarvest
