// From a job file and its overrides to a validated grid.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runner/job/job.hpp"

namespace haarvest {

/// The description of a job. The command line sets `file` and `overrides`; Python may also set `arrays`.
struct JobSource {
  std::filesystem::path file = {};  ///< if empty, paths are relative to the working directory
  /// Each is "key=value" in the syntax of a job file, or "priors={NAME={weights=...}}" for prior tables.
  std::vector<std::string> overrides = {};
  /// In-memory arrays, with the shapes allowed for files. A key names one in place of a file.
  std::map<std::string, Array> arrays = {};
};

/// Reads the job and its input files, and checks that every point is a valid model. The result is
/// self-contained. Throws InvalidInput with the key and its source location.
Job read_job(JobSource source);

/// Parses one "key=value" of the command line into the spelling and type that a Job stores. A list or a range
/// gives several values. Throws InvalidInput.
Axis parse_assignment(std::string_view text);

}  // namespace haarvest
