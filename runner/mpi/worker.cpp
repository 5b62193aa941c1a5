#include "runner/mpi/worker.hpp"

#include <stdexcept>
#include <thread>

#include "haarvest/fft/fft_wisdom.hpp"
#include "runner/execution/compute_thread.hpp"
#include "runner/process/clock.hpp"
#include "runner/process/signal_handling.hpp"

namespace haarvest {
namespace {

constexpr int master = 0;

/// Not every launcher terminates the other ranks when one dies.
std::optional<Message> poll_master(Communicator& communicator) {
  if (communicator.has_master_died())
    throw std::runtime_error("rank 0 has died; run the job again to continue");
  return communicator.receive();
}

Message await_message(Communicator& communicator) {
  for (Backoff backoff;; std::this_thread::sleep_for(Seconds(backoff.get_next_delay(false)))) {
    if (std::optional<Message> message = poll_master(communicator)) return *message;
  }
}

Job receive_job(const Communicator& communicator) {
  std::string body;
  communicator.broadcast(body);
  auto broadcast = decode<JobBroadcast>(body);
  // On another kind of processor FFTW may reject the plans. Its own then differ only in rounding.
  import_wisdom(broadcast.wisdom);
  return std::move(broadcast.job);
}

/// Returns the master's last message.
Message process_tasks(Communicator& communicator) {
  ComputeThread compute_thread(receive_job(communicator));
  bool signal_forwarded = false;
  int task_count = 0;
  double poll_seconds = 0;
  for (Backoff backoff;;) {
    const std::optional<Report> report = compute_thread.pop(poll_seconds);
    if (report) {
      communicator.send(master, Tag::report, encode(*report));
      --task_count;
    }
    if (!signal_forwarded && !get_stop_reason().empty()) {
      communicator.send(master, Tag::signalled, std::string(get_stop_reason()));
      signal_forwarded = true;
    }
    const std::optional<Message> message = poll_master(communicator);
    if (message && message->tag == Tag::shutdown) return *message;
    if (message && message->tag == Tag::interrupt) compute_thread.interrupt();
    if (message && message->tag == Tag::task) {
      compute_thread.push(decode<Task>(message->body));
      ++task_count;
    }
    poll_seconds = backoff.get_next_delay(report || message);
    // While a task runs, polling can be slow: its completion ends the wait early.
    if (poll_seconds > 0 && task_count > 0 && communicator.is_idle()) poll_seconds = 0.02;
  }
}

}  // namespace

int run_worker(Communicator& communicator) {
  Message message = await_message(communicator);
  if (message.tag == Tag::start) message = process_tasks(communicator);
  communicator.send(master, Tag::shutdown_ack);
  for (Backoff backoff; !communicator.is_idle(); communicator.receive()) {
    std::this_thread::sleep_for(Seconds(backoff.get_next_delay(false)));
  }
  return std::stoi(message.body);
}

}  // namespace haarvest
