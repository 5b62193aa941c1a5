// Drives the real scheduler in simulated time. The master handles one message at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <vector>

#include "runner/mpi/messages.hpp"
#include "runner/process/clock.hpp"
#include "runner/scheduler/scheduler.hpp"

namespace haarvest {

struct SimulatedCluster {
  std::vector<double> speeds;         ///< of each worker; 0 never reports
  std::vector<double> trial_seconds;  ///< at each point, at speed 1
  /// Returns the statistics of a block whose count is already truncated to the task's time limit.
  std::function<TrialStatistics(const Block&)> run;
  double setup_seconds = 0;
  double latency = 0.002;          ///< each way
  double message_seconds = 25e-6;  ///< of the master, to send or to receive
  /// Also encodes each message, and charges the master the measured CPU time of that and of the scheduler.
  bool measure_master = false;
  double time_limit = infinity;
};

struct SimulatedRun {
  double seconds = 0;
  double master_seconds = 0;
  std::int64_t trials = 0;  ///< including speculative ones
  std::int64_t tasks = 0;
  std::int64_t setups = 0;
  /// The time of the committed trials divided by the total time of all workers.
  double efficiency = 0;
};

class Simulation {
 public:
  Simulation(SimulatedCluster cluster, const StopRule& rule, std::span<TrialStatistics> point_statistics)
      : cluster_(std::move(cluster)),
        point_statistics_(point_statistics),
        scheduler_(point_statistics, rule, std::vector<double>(point_statistics.size(), 1), nullptr,
                   cluster_.speeds.size()),
        workers_(cluster_.speeds.size()) {}

  SimulatedRun run() {
    while (!scheduler_.is_complete() && now_ < cluster_.time_limit) {
      dispatch_tasks();
      const double next = arrivals_.empty() ? infinity : arrivals_.begin()->first;
      now_ = std::max(now_, std::min(next, now_ + 0.1));
      if (next <= now_) receive();
    }
    double useful_seconds = 0;
    for (std::size_t point = 0; point < point_statistics_.size(); ++point) {
      useful_seconds += static_cast<double>(point_statistics_[point].trials) * cluster_.trial_seconds[point];
    }
    double speed = 0;
    for (const double worker_speed : cluster_.speeds) speed += worker_speed;
    totals_.seconds = now_;
    totals_.efficiency = useful_seconds / speed / now_;
    return totals_;
  }

 private:
  struct Worker {
    double free_at = 0;
    std::optional<std::size_t> point;
  };

  struct Arrival {
    std::size_t worker;
    Report report;
    std::string encoded;
  };

  void charge_master(double message_seconds, auto action) {
    const double start = cluster_.measure_master ? get_cpu_seconds() : 0;
    action();
    const double cost = message_seconds + (cluster_.measure_master ? get_cpu_seconds() - start : 0);
    now_ += cost;
    totals_.master_seconds += cost;
  }

  void dispatch_tasks() {
    for (std::optional<Assignment> next;; start_task(next->worker, next->task)) {
      charge_master(0, [&] { next = scheduler_.assign_task(now_); });
      if (!next) break;
      charge_master(cluster_.message_seconds, [&] {
        if (cluster_.measure_master) encode(next->task);
      });
    }
    if (report_received_at_) scheduler_.record_overhead(now_ - *report_received_at_);
    report_received_at_.reset();
  }

  void receive() {
    Arrival arrival = std::move(arrivals_.extract(arrivals_.begin()).mapped());
    report_received_at_ = now_;
    charge_master(cluster_.message_seconds, [&] {
      scheduler_.accept_report(arrival.worker, cluster_.measure_master ? decode<Report>(arrival.encoded)
                                                                       : std::move(arrival.report));
    });
  }

  void start_task(std::size_t index, const Task& task) {
    ++totals_.tasks;
    const double speed = cluster_.speeds[index];
    if (speed == 0) return;
    Worker& worker = workers_[index];
    Report report;
    report.task = task.id;
    for (Block block : task.blocks) {
      BlockResult& result = report.blocks.emplace_back();
      if (worker.point != block.point) {
        result.setup_seconds = cluster_.setup_seconds / speed;
        worker.point = block.point;
        ++totals_.setups;
      }
      report.seconds += result.setup_seconds;
      const double cost = cluster_.trial_seconds[block.point] / speed;
      const double max_count = std::max(std::ceil((task.max_seconds - report.seconds) / cost), 1.0);
      block.count = std::min(block.count, static_cast<std::int64_t>(max_count));
      result.statistics = cluster_.run(block);
      result.statistics.seconds = static_cast<double>(result.statistics.trials) * cost;
      report.seconds += result.statistics.seconds;
      totals_.trials += result.statistics.trials;
      if (report.seconds >= task.max_seconds) break;
    }
    worker.free_at = std::max(worker.free_at, now_ + cluster_.latency) + report.seconds;
    arrivals_.emplace(worker.free_at + cluster_.latency, cluster_.measure_master
                                                             ? Arrival{index, {}, encode(report)}
                                                             : Arrival{index, std::move(report), {}});
  }

  SimulatedCluster cluster_;
  std::span<TrialStatistics> point_statistics_;
  Scheduler scheduler_;
  std::vector<Worker> workers_;
  std::multimap<double, Arrival> arrivals_;
  double now_ = 0;
  std::optional<double> report_received_at_;
  SimulatedRun totals_;
};

/// Log-uniform from 0.5 to 2.
inline std::vector<double> make_mixed_speeds(std::size_t workers) {
  std::vector<double> speeds(workers);
  for (std::size_t w = 0; w < workers; ++w) {
    speeds[w] = 0.5 * std::pow(4.0, std::fmod(0.618 * static_cast<double>(w) + 0.5, 1.0));
  }
  return speeds;
}

/// The statistics, in O(1), of a block in which every `period`th trial has a bit error.
inline TrialStatistics make_periodic_error_statistics(const Block& block, std::int64_t period) {
  const std::int64_t before = block.first / period;
  TrialStatistics statistics;
  statistics.bits_per_trial = 100;
  statistics.frame_errors = std::min((block.first + block.count) / period - before, block.max_frame_errors);
  const bool is_truncated = statistics.frame_errors == block.max_frame_errors;
  statistics.trials = is_truncated ? (before + block.max_frame_errors) * period - block.first : block.count;
  statistics.bit_error_squares.add(static_cast<double>(statistics.frame_errors));
  statistics.trace = {{.mse = {},
                       .bit_errors = statistics.frame_errors,
                       .max_bit_errors = statistics.frame_errors > 0 ? 1 : 0}};
  return statistics;
}

}  // namespace haarvest
