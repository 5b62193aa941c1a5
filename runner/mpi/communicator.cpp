#include "runner/mpi/communicator.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/mpi/collectives/all_reduce.hpp>
#include <boost/mpi/collectives/broadcast.hpp>
#include <boost/mpi/communicator.hpp>
#include <boost/mpi/operations.hpp>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <list>

#include "runner/mpi/mpi_session.hpp"

namespace haarvest {
namespace {

namespace mpi = boost::mpi;

mpi::communicator split_by_node(const mpi::communicator& world) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  return {node, mpi::comm_take_ownership};
}

/// Returns rank 0's PID on one other rank of its node, unless the two are in different PID namespaces.
std::optional<pid_t> get_monitored_pid(const mpi::communicator& node, int rank) {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) pid_namespace.st_ino = 0;
  pid_t master_pid = rank == 0 ? getpid() : 0;
  ino_t master_namespace = pid_namespace.st_ino;
  mpi::broadcast(node, master_pid, 0);
  mpi::broadcast(node, master_namespace, 0);
  if (node.rank() != 1 || master_pid == 0 || master_namespace == 0 ||
      master_namespace != pid_namespace.st_ino)
    return {};
  return master_pid;
}

struct Transfer {
  Message message;
  mpi::request request = {};
};

}  // namespace

struct Communicator::Mpi {
  /// A duplicate, which isolates this run's messages from those of other runs and of the user's code.
  mpi::communicator world{MPI_COMM_WORLD, mpi::comm_duplicate};
  std::optional<pid_t> monitored_pid;
  std::list<Transfer> sending;
  std::list<Transfer> receiving;
};

Communicator::Communicator() {
  if (!initialize_mpi_if_needed()) return;
  mpi_ = std::make_unique<Mpi>();
  MPI_Comm_set_errhandler(mpi_->world, MPI_ERRORS_RETURN);  // Boost.MPI then throws
  rank_ = mpi_->world.rank();
  size_ = mpi_->world.size();
  const mpi::communicator node = split_by_node(mpi_->world);
  node_rank_count_ = node.size();
  mpi_->monitored_pid = get_monitored_pid(node, rank_);
}

Communicator::~Communicator() = default;

double Communicator::all_reduce_min(double value) const {
  return size_ == 1 ? value : mpi::all_reduce(mpi_->world, value, mpi::minimum<double>());
}

void Communicator::broadcast(std::string& body) const {
  if (size_ == 1) return;
  std::size_t length = body.size();
  mpi::broadcast(mpi_->world, length, 0);
  body.resize(length);
  // MPI counts are int, and a user's matrices may be larger.
  constexpr std::size_t chunk_size = 1 << 30;
  for (std::size_t offset = 0; offset < length; offset += chunk_size) {
    mpi::broadcast(mpi_->world, &body[offset], static_cast<int>(std::min(chunk_size, length - offset)), 0);
  }
}

void Communicator::send(int rank, Tag tag, std::string body) {
  auto& [message, request] = mpi_->sending.emplace_back(Transfer{{rank_, tag, std::move(body)}});
  request = mpi_->world.isend(rank, static_cast<int>(tag), message.body.data(),
                              static_cast<int>(message.body.size()));
  if (request.test()) mpi_->sending.pop_back();
}

void Communicator::send_to_workers(Tag tag, const std::string& body) {
  for (int worker = 1; worker < size_; ++worker) send(worker, tag, body);
}

std::optional<Message> Communicator::receive() {
  if (size_ == 1) return {};
  // The first probe may only make progress on a message that the second then finds.
  auto status = mpi_->world.iprobe();
  if (!status) status = mpi_->world.iprobe();
  for (; status; status = mpi_->world.iprobe()) {
    const int length = *status->count<char>();
    auto& [message, request] = mpi_->receiving.emplace_back(
        Transfer{{status->source(), static_cast<Tag>(status->tag()), std::string(length, '\0')}});
    request = mpi_->world.irecv(status->source(), status->tag(), message.body.data(), length);
  }

  for (auto transfer = mpi_->receiving.begin(); transfer != mpi_->receiving.end(); ++transfer) {
    if (!transfer->request.test()) continue;
    Message message = std::move(transfer->message);
    mpi_->receiving.erase(transfer);
    return message;
  }
  mpi_->sending.remove_if([](Transfer& transfer) { return transfer.request.test().has_value(); });
  return {};
}

bool Communicator::is_idle() const { return !mpi_ || (mpi_->sending.empty() && mpi_->receiving.empty()); }

bool Communicator::has_master_died() const {
  return mpi_->monitored_pid && kill(*mpi_->monitored_pid, 0) != 0 && errno == ESRCH;
}

void Communicator::abort(int status) const {
  if (mpi_) MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

}  // namespace haarvest
