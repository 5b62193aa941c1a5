// MPI can be initialized only once per process, while Python may make many runs. So the first run that needs
// MPI initializes it, and it is finalized at exit.
#pragma once

#include <string>

namespace haarvest {

/// Initializes MPI if a launcher has started several processes. Returns whether MPI is initialized, which
/// another library, such as mpi4py, may also have done.
bool initialize_mpi_if_needed();

/// Finalizes MPI if haarvest initialized it; registered as an exit handler. If `status` is not 0, it aborts
/// all ranks after a short timeout, since they may be waiting for this one.
void finalize_mpi(int status);

/// The name and version of the MPI library.
std::string get_mpi_library_version();

}  // namespace haarvest
