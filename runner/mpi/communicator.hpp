// Communication between the ranks of a run, on Boost.MPI. Sends and receives are non-blocking.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "runner/mpi/messages.hpp"

namespace haarvest {

class Communicator {
 public:
  /// Collective. Without a launcher such as mpirun or srun, this is rank 0 of 1.
  Communicator();
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return size_; }
  int get_node_rank_count() const { return node_rank_count_; }

  // Collective operations.
  double all_reduce_min(double value) const;
  void broadcast(std::string& body) const;

  void send(int rank, Tag tag, std::string body = {});
  void send_to_workers(Tag tag, const std::string& body = {});
  /// Also makes progress on pending sends.
  std::optional<Message> receive();
  /// Whether no send or receive is in progress.
  bool is_idle() const;

  /// One worker on rank 0's node monitors that process; on other ranks this is always false. A timeout would
  /// not work, since rank 0 may be busy for minutes.
  bool has_master_died() const;
  /// Terminates all ranks.
  [[noreturn]] void abort(int status) const;

 private:
  struct Mpi;
  std::unique_ptr<Mpi> mpi_;
  int rank_ = 0;
  int size_ = 1;
  int node_rank_count_ = 1;
};

/// The sleep time between polls for messages. MPI's blocking calls busy-wait, which would occupy a core.
class Backoff {
 public:
  /// Zero after a message; grows exponentially with each poll that finds none.
  double get_next_delay(bool active) {
    seconds_ = active ? 0 : std::clamp(4 * seconds_, 250e-6, 0.016);
    return seconds_;
  }

 private:
  double seconds_ = 0;
};

}  // namespace haarvest
