#include "runner/mpi/run.hpp"

#include <cstdio>
#include <format>

#include "runner/commands/command.hpp"
#include "runner/terminal/progress.hpp"
#include "runner/terminal/table.hpp"

namespace haarvest {

int execute_run(const RunOptions& options) {
  // Static, so that the handlers stay installed until exit: a signal may arrive twice.
  static const StopSignals signals;
  const auto report_result = [&](const RunResult& result) {
    if (result.results) std::fputs(format_table(*result.results).c_str(), stdout);
    std::fflush(stdout);
    if (result.status == exit_stopped) {
      log_message(std::format("{}; run the same command {}to continue.", result.message,
                              options.overwrite ? "without --overwrite " : ""));
    } else if (!result.message.empty()) {
      log_message((result.status == exit_complete ? "" : "haarvest: ") + result.message);
    }
  };
  const RunRequest request = {.job = {options.job, options.overrides},
                              .output = options.output,
                              .time_limit = options.time_limit,
                              .checkpoint = options.checkpoint,
                              .overwrite = options.overwrite,
                              .dry_run = options.dry_run};
  return run_on_all_ranks(request, signals, report_result).status;
}

}  // namespace haarvest
