// Rank 0: runs the scheduler, saves the results, and computes like any worker.
#pragma once

#include <string>

#include "runner/mpi/checkpoint_writer.hpp"
#include "runner/mpi/communicator.hpp"
#include "runner/scheduler/scheduler.hpp"

namespace haarvest {

/// How the work on a job terminated. `stop_reason` and `failure` are empty if it is complete.
struct WorkSummary {
  std::string stop_reason;   ///< a signal or the time limit
  std::string failure = {};  ///< the message of a task's exception
  bool invalid_input = false;
  std::string totals;  ///< the trials that were run, their time and their rate
};

/// Broadcasts the job and dispatches tasks until the scheduler is complete, `deadline` passes, any rank
/// receives a signal or a task fails. Does not wait for long trials. The caller writes the final checkpoint.
WorkSummary run_master(Communicator& communicator, const Results& results, Scheduler& scheduler,
                       CheckpointWriter& checkpoint_writer, double deadline);

/// Sends `status` to every worker, whether or not it received the job. Aborts all ranks on a timeout.
void shut_down_workers(Communicator& communicator, int status);

}  // namespace haarvest
