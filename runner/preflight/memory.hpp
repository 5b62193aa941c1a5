// Memory limits and usage of a run. All amounts are in bytes.
#pragma once

#include <filesystem>
#include <string>

namespace haarvest {

struct MemoryLimits {
  double node;     ///< for all ranks on this node: physical memory, within the cgroup limits
  double process;  ///< the remainder of this process's `ulimit`
  int node_rank_count;
  double per_rank;  ///< min(process, node / node_rank_count)
};

MemoryLimits get_memory_limits(int node_rank_count);

/// The memory that this process can allocate before std::bad_alloc or an out-of-memory kill. Tests set `root`
/// to a mock of the root file system.
double get_available_memory(const std::filesystem::path& root = "/");

/// The resident set size of this process.
double get_resident_memory();

/// Such as "1.5 GB".
std::string format_bytes(double bytes);

}  // namespace haarvest
