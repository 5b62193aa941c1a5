// Validates a job's keys against each other and against the registry. All functions throw InvalidInput.
#pragma once

#include <string>
#include <vector>

#include "runner/job/job.hpp"
#include "runner/job_file/assignments.hpp"

namespace haarvest {

/// Checks the grid size, that each key applies to `job`, and that its values are in range and distinct.
void check_keys(const Job& job, const std::vector<KeyAssignment>& assignments);

/// Checks that every point is a valid model and that the stop rules can terminate it. A message that names no
/// key is prefixed with `file`.
void check_points(const Job& job, const std::vector<KeyAssignment>& assignments, const std::string& file);

}  // namespace haarvest
