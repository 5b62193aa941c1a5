// Executes tasks. It caches only the experiment of the latest point, which bounds a rank's memory.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "haarvest/experiment/experiment.hpp"
#include "runner/job/job.hpp"
#include "runner/scheduler/task.hpp"

namespace haarvest {

class TaskExecutor {
 public:
  explicit TaskExecutor(Job job) : job_(std::move(job)) {}

  /// Starts no further trial once `interrupted` is set. An exception from a trial is recorded in the report.
  Report execute(const Task& task, const std::atomic<bool>& interrupted);

 private:
  /// Returns the setup time in CPU seconds; 0 if `get_point` is already loaded.
  double load_point(std::size_t point);

  Job job_;
  std::optional<std::size_t> point_;
  Model model_;
  ScoringOptions scoring_;
  std::unique_ptr<Experiment> experiment_;
};

}  // namespace haarvest
