// Stop signals and deadlines, and the detaching of computations that cannot be interrupted.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <thread>

#include "haarvest/numeric/types.hpp"

namespace haarvest {

/// While this exists, USR1, TERM, INT and HUP are only recorded, however often they arrive, and SIGPIPE is
/// ignored. The destructor restores the previous handlers.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// Initializing MPI can replace the handlers (UCX uses HUP for debugging), so call this again after it.
  void install_handlers() const;

 private:
  std::map<int, struct sigaction> previous_actions_;
};

/// Such as "SIGTERM", or "the time limit" once `deadline` has passed. Empty if the run may continue.
std::string_view get_stop_reason(double deadline = infinity);

/// Runs `action` and returns true, unless a signal or `deadline` comes first. Its thread is then detached, so
/// `action` must own all that it uses.
bool run_unless_stopped(std::function<void()> action, double deadline);

/// Detaches `thread`, which counts as running until `thread_state` expires. If it still runs at exit, static
/// objects are not destroyed, since it may use them.
void detach_thread(std::thread& thread, std::weak_ptr<const void> thread_state);

/// `handler` replaces the remaining exit handlers if the process exits while a detached thread runs.
void set_fast_exit_handler(void (*handler)(int status));

/// Returns once all detached threads have ended, or after `timeout_seconds`.
void wait_for_detached_threads(double timeout_seconds);

}  // namespace haarvest
