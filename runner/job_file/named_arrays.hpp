// The arrays that a job's string values name: prior tables and input files. All functions throw InvalidInput.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "runner/job/job.hpp"
#include "runner/job_file/assignments.hpp"

namespace haarvest {

/// Returns the prior tables that the keys of `file` name, and rewrites those values to the tables' spelling.
/// If a value names neither a component nor a table, the error lists both.
Parameters resolve_prior_tables(JobFile& file);

/// Adds to `data` the array of each key that names a file: from `in_memory`, or else from `directory`.
void add_input_arrays(Parameters& data, const std::vector<KeyAssignment>& assignments,
                      const std::filesystem::path& directory, std::map<std::string, Array> in_memory);

/// One line for each input array of `job`, with its shape and field, and the job's `field`.
std::vector<std::string> describe_input_arrays(const Job& job);

}  // namespace haarvest
