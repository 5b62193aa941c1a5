#include "runner/preflight/fft_plans.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/fft/fft_wisdom.hpp"
#include "runner/output/descriptor.hpp"
#include "runner/process/clock.hpp"

namespace haarvest {
namespace {

namespace fs = std::filesystem;

std::string read_processor_model() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    if (line.starts_with("model name") || line.starts_with("CPU part")) return line;
  }
  return {};
}

/// There is one file per processor model and FFTW build; even empty wisdom names the build in its header. The
/// path is empty if the user has no cache directory.
fs::path get_cache_path() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const bool has_xdg_cache = cache != nullptr && cache[0] == '/';
  if (!has_xdg_cache && home == nullptr) return {};
  import_wisdom({});
  const std::string name = "wisdom-" + to_hex(digest(read_processor_model() + export_wisdom()));
  return (has_xdg_cache ? fs::path(cache) : fs::path(home) / ".cache") / "haarvest" / name;
}

/// Serializes concurrent runs, so that the second reuses the plans of the first. Proceeds unlocked if the
/// file system has no locks, or after a timeout.
class CacheLock {
 public:
  explicit CacheLock(const fs::path& file) : descriptor_(file.string() + ".lock", O_RDWR | O_CREAT) {
    const double deadline = get_wall_seconds() + 60;
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           get_wall_seconds() < deadline) {
      std::this_thread::sleep_for(Seconds(0.02));
    }
  }

 private:
  FileDescriptor descriptor_;
};

std::string read_text(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

void replace_text(const fs::path& file, const std::string& text) {
  const fs::path temporary = file.string() + "." + std::to_string(getpid());
  std::error_code ignored;
  if (std::ofstream(temporary) << text << std::flush) fs::rename(temporary, file, ignored);
  fs::remove(temporary, ignored);
}

/// Wisdom has a line for each plan, in no fixed order.
bool contains_plans(const std::string& wisdom, const std::string& subset) {
  const auto split_lines = [](const std::string& text) {
    std::set<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) lines.insert(line);
    return lines;
  };
  return std::ranges::includes(split_lines(wisdom), split_lines(subset));
}

}  // namespace

std::string select_fft_plans(const Job& job, const std::vector<RepresentativePoint>& representatives,
                             const std::string& stored, CacheAccess access) {
  if (std::ranges::all_of(representatives, &RepresentativePoint::started) && import_wisdom(stored))
    return stored;

  const fs::path file = get_cache_path();
  std::optional<CacheLock> lock;
  if (access == CacheAccess::update && !file.empty()) {
    std::error_code ignored;
    fs::create_directories(file.parent_path(), ignored);
    lock.emplace(file);
  }
  const std::string cached = read_text(file);
  const bool uses_stored_plans = !contains_plans(cached, stored) && import_wisdom(stored);
  if (!uses_stored_plans) import_wisdom(cached);
  const std::string initial_wisdom = export_wisdom();
  for (const RepresentativePoint& representative : representatives) {
    if (!representative.started)
      tune_fft_plans(make_model(job.get_point(representative.point)), representative.trials);
  }

  std::string wisdom = export_wisdom();
  if (lock && !uses_stored_plans && !contains_plans(initial_wisdom, wisdom)) replace_text(file, wisdom);
  return wisdom;
}

}  // namespace haarvest
