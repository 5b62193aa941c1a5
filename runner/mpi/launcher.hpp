// Reads the environment variables of the launcher that started this process, such as mpirun or srun.
#pragma once

#include <optional>
#include <string>

namespace haarvest {

struct Launch {
  int rank = 0;
  std::optional<int> size = 1;  ///< the number of processes; empty if the launcher does not export it
  std::string size_variable = {};

  /// One process needs no MPI.
  bool is_single_process() const { return size == 1; }
};

/// Without a launcher, this is rank 0 of 1.
Launch find_launch();

/// For an error that all processes detect before they can communicate: rank 0 reports it, and the others call
/// this. A launcher kills all processes once one fails, which must not happen before the report is printed.
void wait_for_root_report();

}  // namespace haarvest
