#include "runner/mpi/launcher.hpp"

#include <unistd.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <format>
#include <thread>

namespace haarvest {
namespace {

/// The names of a launcher's variables.
struct Launcher {
  const char* marker;  ///< is set if this launcher started the process
  const char* rank;
  const char* size = "";
  bool maybe_slurm = false;  ///< srun sets these too
};

/// An mpirun may run inside a batch system's task and inherit its variables, so the mpiruns come first.
constexpr std::array<Launcher, 10> launchers = {{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE"},  // Hydra, of MPICH and Intel MPI
    {"FLUX_TASK_RANK", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"PMI_SIZE", "PMI_RANK", "PMI_SIZE", true},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true},
    {"PMIX_RANK", "PMIX_RANK", "", true},
    {"PMI_ID", "PMI_ID"},
    {"PALS_RANKID", "PALS_RANKID"},
    {"ALPS_APP_PE", "ALPS_APP_PE"},
}};

std::optional<int> read_integer_variable(const char* variable) {
  const char* text = std::getenv(variable);
  int number = 0;
  if (text == nullptr || std::from_chars(text, text + std::strlen(text), number).ec != std::errc{}) return {};
  return number;
}

/// In the shell of `srun --pty`, Slurm's variables describe that shell, not its child processes. A nested
/// srun inherits the terminal's variables, but connects its tasks' stdin to a pipe.
bool is_slurm_shell() {
  if (!read_integer_variable("SLURM_PTY_PORT") || read_integer_variable("SLURM_PROCID").value_or(0) != 0)
    return false;
  const int task = read_integer_variable("SLURM_TASK_PID").value_or(0);
  std::error_code ignored;
  return task != getpid() && !std::filesystem::is_fifo(std::format("/proc/{}/fd/0", task), ignored);
}

}  // namespace

Launch find_launch() {
  for (const Launcher& launcher : launchers) {
    if (std::getenv(launcher.marker) == nullptr || (launcher.maybe_slurm && is_slurm_shell())) continue;
    return {read_integer_variable(launcher.rank).value_or(0), read_integer_variable(launcher.size),
            launcher.size};
  }
  return {};
}

void wait_for_root_report() { std::this_thread::sleep_for(std::chrono::seconds(2)); }

}  // namespace haarvest
