#include "runner/mpi/master.hpp"

#include <format>

#include "runner/execution/compute_thread.hpp"
#include "runner/process/clock.hpp"
#include "runner/process/signal_handling.hpp"
#include "runner/terminal/progress.hpp"

namespace haarvest {
namespace {

class Master {
 public:
  Master(Communicator& communicator, const Job& job, Scheduler& scheduler,
         CheckpointWriter& checkpoint_writer)
      : communicator_(communicator),
        scheduler_(scheduler),
        checkpoint_writer_(checkpoint_writer),
        compute_thread_(job),
        progress_(job.size(), communicator.size()) {}

  WorkSummary run(double deadline) {
    try {
      while (!scheduler_.is_complete() && !must_stop(deadline)) {
        dispatch_tasks();
        checkpoint_writer_.save_if_due(get_wall_seconds());
        progress_.update(scheduler_.get_trial_pool(), get_wall_seconds());
        poll_messages();
      }
      if (!scheduler_.is_complete()) collect_partial_work();
    } catch (const std::bad_alloc&) {
      summary_.failure = "out of memory on rank 0; reduce `iterations` or the number of points";
    }
    summary_.totals = progress_.format_totals(scheduler_.get_trial_pool(), get_wall_seconds());
    return summary_;
  }

 private:
  bool must_stop(double deadline) {
    if (summary_.stop_reason.empty()) summary_.stop_reason = get_stop_reason(deadline);
    return !summary_.stop_reason.empty() || !summary_.failure.empty();
  }

  void dispatch_tasks() {
    while (std::optional<Assignment> next = scheduler_.assign_task(get_wall_seconds())) {
      if (next->worker == 0) {
        compute_thread_.push(std::move(next->task));
      } else {
        communicator_.send(static_cast<int>(next->worker), Tag::task, encode(next->task));
      }
    }
    if (report_received_at_) scheduler_.record_overhead(get_wall_seconds() - *report_received_at_);
    report_received_at_.reset();
  }

  /// Accepts at most one local report and one message from another rank.
  void poll_messages() {
    std::optional<Report> local_report = compute_thread_.pop(poll_seconds_);
    if (local_report) accept_report(0, std::move(*local_report));
    const double now = get_wall_seconds();
    const std::optional<Message> message = communicator_.receive();
    if (message && message->tag == Tag::signalled) summary_.stop_reason = message->body;
    if (message && message->tag == Tag::report) {
      report_received_at_ = now;
      accept_report(message->source, decode<Report>(message->body));
    }
    poll_seconds_ = communicator_.size() == 1 ? 0.02 : backoff_.get_next_delay(local_report || message);
  }

  void accept_report(int rank, Report report) {
    checkpoint_writer_.mark_changed();
    if (summary_.failure.empty()) {
      summary_.failure = report.failure;
      summary_.invalid_input = report.invalid_input;
    }
    scheduler_.accept_report(rank, std::move(report));
  }

  /// Thousands of ranks need time to report, but SIGKILL may follow SIGTERM within a quarter of a second.
  void collect_partial_work() {
    communicator_.send_to_workers(Tag::interrupt);
    compute_thread_.interrupt();
    const double deadline =
        get_wall_seconds() + (summary_.stop_reason == "SIGTERM" ? 0.08 : 0.5 + 0.0005 * communicator_.size());
    while (!scheduler_.are_all_idle() && get_wall_seconds() < deadline) poll_messages();
  }

  Communicator& communicator_;
  Scheduler& scheduler_;
  CheckpointWriter& checkpoint_writer_;
  ComputeThread compute_thread_;
  Progress progress_;
  Backoff backoff_;
  double poll_seconds_ = 0;
  std::optional<double> report_received_at_;
  WorkSummary summary_;
};

void broadcast_job(Communicator& communicator, const Results& results) {
  if (communicator.size() == 1) return;
  std::string broadcast = encode(JobBroadcast{results.job, results.wisdom});
  communicator.send_to_workers(Tag::start);
  communicator.broadcast(broadcast);
}

}  // namespace

WorkSummary run_master(Communicator& communicator, const Results& results, Scheduler& scheduler,
                       CheckpointWriter& checkpoint_writer, double deadline) {
  broadcast_job(communicator, results);
  return Master(communicator, results.job, scheduler, checkpoint_writer).run(deadline);
}

void shut_down_workers(Communicator& communicator, int status) {
  communicator.send_to_workers(Tag::shutdown, std::to_string(status));
  constexpr double timeout_seconds = 15;
  int unacknowledged_count = communicator.size() - 1;
  double idle_seconds = 0;
  for (Backoff backoff; unacknowledged_count > 0 || !communicator.is_idle();) {
    const std::optional<Message> message = communicator.receive();
    if (message && message->tag == Tag::shutdown_ack) --unacknowledged_count;
    const double wait = backoff.get_next_delay(message.has_value());
    std::this_thread::sleep_for(Seconds(wait));
    idle_seconds = message ? 0 : idle_seconds + wait;
    if (idle_seconds > timeout_seconds) {
      log_message(std::format("{} ranks did not acknowledge shutdown within {} s; calling MPI_Abort.",
                              unacknowledged_count, timeout_seconds));
      communicator.abort(status);
    }
  }
}

}  // namespace haarvest
