#include "runner/mpi/mpi_session.hpp"

#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "haarvest/numeric/types.hpp"
#include "runner/mpi/launcher.hpp"
#include "runner/process/clock.hpp"
#include "runner/process/signal_handling.hpp"

namespace haarvest {
namespace {

pid_t initializing_pid = 0;  ///< the process that must finalize MPI, as opposed to a forked child
MPI_Comm exit_communicator = MPI_COMM_NULL;

bool query_flag(int (*query)(int*)) {
  int flag = 0;
  query(&flag);
  return flag != 0;
}

}  // namespace

bool initialize_mpi_if_needed() {
  const bool is_single_process = find_launch().is_single_process();
  if (query_flag(MPI_Finalized)) {
    if (is_single_process) return false;
    throw std::runtime_error("MPI has been finalised in this process, and cannot start again");
  }
  if (query_flag(MPI_Initialized)) return true;
  if (is_single_process) return false;

  int provided_thread_level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided_thread_level);
  MPI_Comm_dup(MPI_COMM_WORLD, &exit_communicator);
  initializing_pid = getpid();
  on_exit([](int status, void* /*argument*/) { finalize_mpi(status); }, nullptr);
  set_fast_exit_handler(finalize_mpi);
  return true;
}

void finalize_mpi(int status) {
  if (initializing_pid != getpid() || query_flag(MPI_Finalized)) return;
  constexpr double failure_timeout_seconds = 5;
  const double deadline = get_wall_seconds() + (status == 0 ? infinity : failure_timeout_seconds);
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(exit_communicator, &barrier);
  for (int is_complete = 0;
       MPI_Test(&barrier, &is_complete, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_complete == 0;) {
    if (get_wall_seconds() > deadline) MPI_Abort(MPI_COMM_WORLD, status);
    std::this_thread::sleep_for(Seconds(0.001));
  }
  MPI_Finalize();
}

std::string get_mpi_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return {text.data(), std::strcspn(text.data(), ",\n")};
}

}  // namespace haarvest
