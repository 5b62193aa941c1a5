#include "runner/process/signal_handling.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <vector>

#include "runner/process/clock.hpp"

namespace haarvest {
namespace {

std::atomic<int> received_signal = 0;
std::vector<std::weak_ptr<const void>> detached_thread_states;
void (*fast_exit_handler)(int status) = nullptr;

void record_signal(int signal) { received_signal = signal; }

bool has_running_detached_thread() {
  std::erase_if(detached_thread_states, [](const auto& thread_state) { return thread_state.expired(); });
  return !detached_thread_states.empty();
}

void skip_destructors_if_threads_run(int status, void* /*argument*/) {
  if (!has_running_detached_thread()) return;
  std::fflush(nullptr);
  if (fast_exit_handler != nullptr) fast_exit_handler(status);
  std::_Exit(status);
}

}  // namespace

StopSignals::StopSignals() {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT, SIGHUP, SIGPIPE})
    sigaction(signal, nullptr, &previous_actions_[signal]);
  install_handlers();
}

StopSignals::~StopSignals() {
  for (const auto& [signal, action] : previous_actions_) sigaction(signal, &action, nullptr);
  received_signal = 0;
}

void StopSignals::install_handlers() const {
  for (const auto& [signal, previous] : previous_actions_) {
    const bool under_nohup = signal == SIGHUP && previous.sa_handler == SIG_IGN;
    struct sigaction action{};
    action.sa_handler = signal == SIGPIPE || under_nohup ? SIG_IGN : record_signal;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

std::string_view get_stop_reason(double deadline) {
  switch (received_signal) {
    case SIGUSR1:
      return "SIGUSR1";
    case SIGTERM:
      return "SIGTERM";
    case SIGINT:
      return "SIGINT";
    case SIGHUP:
      return "SIGHUP";
    default:
      return get_wall_seconds() >= deadline ? "the time limit" : "";
  }
}

bool run_unless_stopped(std::function<void()> action, double deadline) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(action));
  std::future<void> result = task->get_future();
  std::thread thread([task] { (*task)(); });
  while (result.wait_for(Seconds(0.02)) != std::future_status::ready) {
    if (get_stop_reason(deadline).empty()) continue;
    detach_thread(thread, task);
    return false;
  }
  thread.join();
  result.get();
  return true;
}

void detach_thread(std::thread& thread, std::weak_ptr<const void> thread_state) {
  thread.detach();
  detached_thread_states.push_back(std::move(thread_state));
  // Exit handlers run in reverse order, so this one precedes the destructors of all existing statics.
  on_exit(skip_destructors_if_threads_run, nullptr);
}

void set_fast_exit_handler(void (*handler)(int status)) { fast_exit_handler = handler; }

void wait_for_detached_threads(double timeout_seconds) {
  const double deadline = get_wall_seconds() + timeout_seconds;
  while (has_running_detached_thread() && get_wall_seconds() < deadline)
    std::this_thread::sleep_for(Seconds(0.001));
}

}  // namespace haarvest
