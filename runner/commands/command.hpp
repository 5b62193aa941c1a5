// The program's commands. Each takes its parsed options and returns the exit status. main reports exceptions:
// InvalidInput with status 2, any other with status 1.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "haarvest/numeric/types.hpp"
#include "runner/process/exit_status.hpp"

namespace haarvest {

struct RunOptions {
  std::filesystem::path job;
  std::vector<std::string> overrides;  ///< each "key=value"
  std::filesystem::path output;        ///< the command line fills in the default
  double time_limit = infinity;        ///< seconds
  double checkpoint = 60;              ///< seconds
  bool overwrite = false;
  bool dry_run = false;
};

struct ShowOptions {
  std::filesystem::path file;
  bool csv = false;
  std::string at;     ///< "variable=value", to print where the curves cross it
  std::string along;  ///< the axis of those curves
};

struct MergeOptions {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
  bool pool = false;
  bool overwrite = false;
};

struct ReplayOptions {
  std::filesystem::path file;
  std::vector<std::string> selections;  ///< each "axis=value"
  std::int64_t trial = 0;
  std::filesystem::path output;
  bool overwrite = false;
};

struct PlotOptions {
  std::vector<std::string> arguments;  ///< all that follows `plot`, for the Python tool
};

/// The only command that initializes MPI. main prints the exceptions of every rank, so an error common to all
/// ranks is thrown on rank 0 only, and the others return its status.
int execute_run(const RunOptions& options);
int execute_show(const ShowOptions& options);
int execute_merge(const MergeOptions& options);
int execute_replay(const ReplayOptions& options);
int execute_plot(const PlotOptions& options);
int execute_list();

}  // namespace haarvest
