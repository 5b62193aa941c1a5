// Clocks, in seconds from an arbitrary epoch.
#pragma once

#include <chrono>
#include <ctime>

namespace haarvest {

using Seconds = std::chrono::duration<double>;

inline double get_wall_seconds() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// CPU time of the calling thread, which excludes waiting for a core or a disk.
inline double get_cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

}  // namespace haarvest
