#include "runner/preflight/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <fstream>
#include <limits>
#include <vector>

#include "haarvest/numeric/types.hpp"

namespace haarvest {
namespace {

namespace fs = std::filesystem;

/// The first number in the file; `fallback` if the file is missing or contains "max".
double read_number(const fs::path& path, double fallback) {
  double number = 0;
  return std::ifstream(path) >> number ? number : fallback;
}

/// The value of `name` in a file of "name value" lines, or `fallback`.
double read_entry(const fs::path& path, const std::string& name, double fallback) {
  std::ifstream file(path);
  for (std::string token; file >> token; file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (double number = 0; token == name && file >> number) return number;
  }
  return fallback;
}

struct ControlGroup {
  double limit;
  double used;  ///< excludes the page cache, which the kernel can reclaim
};

/// This process's cgroup (v1 or v2) and its ancestors, where they set a memory limit.
std::vector<ControlGroup> read_control_groups(const fs::path& root) {
  std::vector<ControlGroup> result;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controller, path; std::getline(groups, id, ':') &&
                                         std::getline(groups, controller, ':') &&
                                         std::getline(groups, path);) {
    const bool version_2 = controller.empty();
    if (!version_2 && controller != "memory") continue;
    const auto add_limit = [&](const fs::path& directory) {
      const double limit =
          read_number(directory / (version_2 ? "memory.max" : "memory.limit_in_bytes"), infinity);
      if (limit == infinity) return;
      result.push_back({limit, read_entry(directory / "memory.stat", version_2 ? "anon" : "total_rss", 0)});
    };
    fs::path directory = root / "sys/fs/cgroup" / controller;
    add_limit(directory);
    for (const fs::path& name : fs::path(path).relative_path()) add_limit(directory /= name);
  }
  return result;
}

/// A size field of /proc/self/status, converted from KiB to bytes.
double read_process_size(const fs::path& root, const std::string& name) {
  return 1024 * read_entry(root / "proc/self/status", name, 0);
}

double get_ulimit_remainder(const fs::path& root) {
  const auto get_remainder = [&](int resource, const char* used) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur == RLIM_INFINITY
               ? infinity
               : static_cast<double>(limit.rlim_cur) - read_process_size(root, used);
  };
  return std::min(get_remainder(RLIMIT_AS, "VmSize:"), get_remainder(RLIMIT_DATA, "VmData:"));
}

}  // namespace

MemoryLimits get_memory_limits(int node_rank_count) {
  double node = static_cast<double>(sysconf(_SC_PAGESIZE)) * static_cast<double>(sysconf(_SC_PHYS_PAGES));
  for (const ControlGroup& group : read_control_groups("/")) node = std::min(node, group.limit);
  const double process = get_ulimit_remainder("/");
  return {node, process, node_rank_count, std::min(node / node_rank_count, process)};
}

double get_available_memory(const fs::path& root) {
  double available = std::min(1024 * read_entry(root / "proc/meminfo", "MemAvailable:", infinity),
                              get_ulimit_remainder(root));
  for (const ControlGroup& group : read_control_groups(root))
    available = std::min(available, group.limit - group.used);
  return std::max(available, 0.0);
}

double get_resident_memory() { return read_process_size("/", "VmRSS:"); }

std::string format_bytes(double bytes) {
  if (bytes < 999.5e6) return std::format("{:.3g} MB", bytes / 1e6);
  if (bytes < 999.5e9) return std::format("{:.3g} GB", bytes / 1e9);
  return std::format("{:.3g} TB", bytes / 1e12);
}

}  // namespace haarvest
