// One run of a job, on all the ranks that a launcher has started. The command `run` and Python both call it,
// and one process may call it any number of times.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "runner/job_file/read_job.hpp"
#include "runner/process/signal_handling.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

struct RunRequest {
  JobSource job;
  std::filesystem::path output;
  double time_limit = infinity;  ///< seconds
  double checkpoint = 60;        ///< seconds
  bool overwrite = false;
  bool dry_run = false;
};

/// On ranks other than 0, only `status` is set.
struct RunResult {
  int status = 0;                       ///< one of the exit statuses of process/exit_status.hpp
  std::string message = {};             ///< the summary and the output path, or the error
  std::string stop_reason = {};         ///< such as "SIGINT" or "the time limit"
  std::optional<Results> results = {};  ///< only if the job is complete
};

/// Collective. Rank 0 calls `report_result` before it shuts the workers down, because a launcher may kill all
/// ranks as soon as one of them exits.
RunResult run_on_all_ranks(RunRequest request, const StopSignals& signals,
                           const std::function<void(const RunResult&)>& report_result);

}  // namespace haarvest
