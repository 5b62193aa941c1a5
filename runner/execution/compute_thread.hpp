// Executes a rank's tasks on a second thread, so that the main thread can handle messages and signals during
// a long trial. Only the main thread calls MPI.
#pragma once

#include <memory>
#include <optional>
#include <thread>

#include "runner/job/job.hpp"
#include "runner/scheduler/task.hpp"

namespace haarvest {

class ComputeThread {
 public:
  explicit ComputeThread(const Job& job);
  /// Does not wait for a long trial: the thread is then detached.
  ~ComputeThread();

  void push(Task task);
  /// Waits at most `timeout_seconds` for a task to finish.
  std::optional<Report> pop(double timeout_seconds);
  /// The running task ends after its current trial. All later tasks are reported as not started.
  void interrupt();

 private:
  struct SharedState;
  std::shared_ptr<SharedState> shared_;
  std::thread thread_;
};

}  // namespace haarvest
