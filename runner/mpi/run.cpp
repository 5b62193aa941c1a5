#include "runner/mpi/run.hpp"

#include <cstdlib>
#include <format>
#include <fstream>

#include "runner/input/input_files.hpp"
#include "runner/job_file/named_arrays.hpp"
#include "runner/mpi/launcher.hpp"
#include "runner/mpi/master.hpp"
#include "runner/mpi/mpi_session.hpp"
#include "runner/mpi/worker.hpp"
#include "runner/preflight/dry_run.hpp"
#include "runner/preflight/fft_plans.hpp"
#include "runner/preflight/memory_check.hpp"
#include "runner/process/clock.hpp"
#include "runner/process/exit_status.hpp"
#include "runner/terminal/progress.hpp"

namespace haarvest {
namespace {

struct InitialState {
  Results results;
  bool is_stored = false;  ///< the output file already holds an identical job
};

InitialState load_initial_state(Job job, const RunRequest& request) {
  if (request.overwrite || !std::filesystem::exists(request.output))
    return {make_empty_results(std::move(job))};
  Results stored = read_results(request.output);
  const bool is_same_job = stored.job.axes == job.axes && stored.job.fixed.values == job.fixed.values;
  return {resume_results(std::move(job), std::move(stored)), is_same_job};
}

/// The files that --overwrite must not replace. In "path.h5:dataset", any colon may end the path.
std::vector<std::filesystem::path> list_input_files(const Job& job, const std::filesystem::path& job_file) {
  std::vector<std::filesystem::path> files = {job_file};
  for (const auto& [name, array] : job.fixed.arrays) {
    for (std::size_t end = 0; end <= name.size(); ++end) {
      if (end == name.size() || name[end] == ':')
        files.push_back(job_file.parent_path() / name.substr(0, end));
    }
  }
  return files;
}

/// Selects the FFT plans and validates the experiments, which can take minutes. False if the run is stopped
/// first.
bool prepare_run(Results& results, const GridCostEstimate& cost, double deadline) {
  const auto wisdom = std::make_shared<std::string>(results.wisdom);
  const auto action = [wisdom, job = results.job, representatives = cost.representatives] {
    *wisdom = select_fft_plans(job, representatives, *wisdom, CacheAccess::update);
    validate_experiments(job, representatives);
  };
  if (!run_unless_stopped(action, deadline)) return false;
  results.wisdom = *wisdom;
  return true;
}

RunResult run_job(Job&& job, const RunRequest& request, Communicator& communicator,
                  const MemoryLimits& memory, double deadline) {
  const Output output(request.output);
  output.check_overwrite(true, list_input_files(job, request.job.file));
  InitialState initial = load_initial_state(std::move(job), request);
  Results& results = initial.results;
  const GridCostEstimate cost = estimate_grid_cost(results);
  TheoryPlan theory(results.job, results.predictions, results.curves);
  Scheduler scheduler(results.point_statistics, StopRule::parse(results.job.fixed), cost.sizes, &theory,
                      communicator.size(), cost.lane_counts);
  if (!scheduler.is_complete()) check_memory(results.job, cost, memory);
  if (const auto backup_path = request.overwrite ? output.request_backup() : std::nullopt) {
    log_message(std::format("The replaced results will be kept as {}.", backup_path->string()));
  }
  if (scheduler.is_complete()) {
    if (!initial.is_stored) write_results(results, output);
    return {.message = std::format("Nothing to do: {} is already complete.", output.get_path().string()),
            .results = std::move(results)};
  }

  results.provenance.ranks = communicator.size();
  results.provenance.mpi_library = get_mpi_library_version();
  // Fingerprints are cached on first use, which is not thread-safe.
  for (const auto& [name, array] : results.job.fixed.arrays) array->get_fingerprint();

  CheckpointWriter checkpoint_writer(results, output, request.checkpoint);
  const WorkSummary work =
      prepare_run(results, cost, deadline)
          ? run_master(communicator, results, scheduler, checkpoint_writer, deadline)
          : WorkSummary{.stop_reason = std::string(get_stop_reason(deadline)), .totals = "0 trials"};
  checkpoint_writer.finish();

  const std::string file = output.get_path().string();
  if (!work.failure.empty()) {
    return {work.invalid_input ? exit_invalid : exit_failure,
            std::format("{}\nThe work done so far is saved in {}.", work.failure, file)};
  }
  if (!scheduler.is_complete()) {
    return {exit_stopped,
            std::format("Stopped by {} after {}.\nSaved in {}", work.stop_reason, work.totals, file),
            work.stop_reason};
  }
  return {.message = std::format("Complete: {}. Saved in {}.", work.totals, file),
          .results = std::move(results)};
}

/// Under the launcher of another MPI implementation, each process has an MPI_COMM_WORLD of size 1.
RunResult make_launcher_mismatch_result(const Launch& launch, const Communicator& communicator) {
  return {exit_invalid,
          std::format(
              "the launcher started {} processes ({}), but MPI sees {}. haarvest was built with {}: start "
              "it with the mpirun of that MPI, or give srun the matching --mpi option",
              launch.size.value_or(0), launch.size_variable, communicator.size(), get_mpi_library_version())};
}

/// Slurm reports status 137 if a rank must be killed, so the batch scripts read the actual status from a
/// file.
void record_status(int status) {
  if (const char* file = std::getenv("HAARVEST_STATUS_FILE")) std::ofstream(file) << status << '\n';
}

}  // namespace

RunResult run_on_all_ranks(RunRequest request, const StopSignals& signals,
                           const std::function<void(const RunResult&)>& report_result) {
  const double deadline = get_wall_seconds() + request.time_limit;
  Communicator communicator;
  signals.install_handlers();
  if (const Launch launch = find_launch(); communicator.size() == 1 && launch.size > 1) {
    RunResult result = make_launcher_mismatch_result(launch, communicator);
    launch.rank == 0 ? report_result(result) : wait_for_root_report();
    return result;
  }

  MemoryLimits memory = get_memory_limits(communicator.get_node_rank_count());
  memory.per_rank = communicator.all_reduce_min(memory.per_rank);
  RunResult result;
  try {
    if (communicator.rank() > 0) return {run_worker(communicator)};
    const bool has_in_memory_arrays = !request.job.arrays.empty();
    Job job = read_job(JobSource{request.job.file, request.job.overrides, std::move(request.job.arrays)});
    if (request.dry_run) {
      perform_dry_run(load_initial_state(std::move(job), request).results, memory);
    } else {
      if (!has_in_memory_arrays) {
        for (const std::string& line : describe_input_arrays(job)) log_message("Input " + line);
      }
      result = run_job(std::move(job), request, communicator, memory, deadline);
    }
  } catch (const ReadInterrupted& interruption) {
    result = {exit_stopped, interruption.what(), std::string(get_stop_reason())};
  } catch (const std::exception& error) {
    result = {dynamic_cast<const InvalidInput*>(&error) != nullptr ? exit_invalid : exit_failure,
              describe_exception(error)};
    if (communicator.rank() > 0) {
      log_message("haarvest: " + result.message);
      communicator.abort(result.status);
    }
  }
  report_result(result);
  record_status(result.status);
  shut_down_workers(communicator, result.status);
  return result;
}

}  // namespace haarvest
