#include "runner/execution/compute_thread.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "runner/execution/task_executor.hpp"
#include "runner/process/clock.hpp"
#include "runner/process/signal_handling.hpp"

namespace haarvest {

struct ComputeThread::SharedState {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Task> tasks;
  std::deque<Report> reports;
  std::atomic<bool> interrupted = false;
  bool computing = false;
  bool closing = false;

  void run_tasks(TaskExecutor executor) {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return closing || !tasks.empty(); });
      if (closing) return;
      const Task task = std::move(tasks.front());
      tasks.pop_front();
      computing = true;
      lock.unlock();
      Report report;
      report.task = task.id;
      if (!interrupted) report = executor.execute(task, interrupted);
      lock.lock();
      computing = false;
      reports.push_back(std::move(report));
      changed.notify_all();
    }
  }
};

ComputeThread::ComputeThread(const Job& job)
    : shared_(std::make_shared<SharedState>()),
      thread_(&SharedState::run_tasks, shared_, TaskExecutor(job)) {}

ComputeThread::~ComputeThread() {
  interrupt();
  std::unique_lock lock(shared_->mutex);
  shared_->closing = true;
  shared_->changed.notify_all();
  const bool is_idle = shared_->changed.wait_for(lock, Seconds(0.01), [&] { return !shared_->computing; });
  lock.unlock();
  if (is_idle) {
    thread_.join();
  } else {
    detach_thread(thread_, shared_);
  }
}

void ComputeThread::push(Task task) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->tasks.push_back(std::move(task));
  shared_->changed.notify_all();
}

std::optional<Report> ComputeThread::pop(double timeout_seconds) {
  std::unique_lock lock(shared_->mutex);
  const auto has_report = [&] { return !shared_->reports.empty(); };
  if (timeout_seconds > 0) shared_->changed.wait_for(lock, Seconds(timeout_seconds), has_report);
  if (!has_report()) return {};
  Report report = std::move(shared_->reports.front());
  shared_->reports.pop_front();
  return report;
}

void ComputeThread::interrupt() { shared_->interrupted = true; }

}  // namespace haarvest
