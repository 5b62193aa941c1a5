// The loop of every rank but 0: it executes the tasks that the master sends.
#pragma once

#include "runner/mpi/communicator.hpp"

namespace haarvest {

/// Executes the master's tasks, and returns the exit status that it sends. A signal is forwarded to the
/// master, because launchers kill all ranks, saved or not, as soon as one of them exits.
int run_worker(Communicator& communicator);

}  // namespace haarvest
