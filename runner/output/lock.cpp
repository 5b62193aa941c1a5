#include "runner/output/lock.hpp"

#include <sys/file.h>

#include <array>
#include <condition_variable>
#include <format>
#include <fstream>
#include <mutex>
#include <random>
#include <vector>

namespace haarvest {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr const char* heartbeat_name = "heartbeat";
constexpr const char* temporary_name = "snapshot";

std::string get_host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

struct Heartbeat {
  std::int64_t count = 0;
  bool flocked = false;  ///< the owner holds a working flock on this file
  pid_t pid = 0;
  std::string host = {};
};

/// Reopening the file makes a network file system fetch it again.
Heartbeat read_heartbeat(const fs::path& owner) {
  Heartbeat state;
  std::ifstream(owner / heartbeat_name) >> state.count >> state.flocked >> state.pid >> state.host;
  return state;
}

bool write_heartbeat(int file, const Heartbeat& state) {
  const std::string text =
      std::format("{:20} {:d} {} {}\n", state.count, state.flocked, state.pid, state.host);
  return pwrite(file, text.data(), text.size(), 0) >= 0;
}

bool is_flocked(const fs::path& owner) {
  const FileDescriptor file(owner / heartbeat_name, O_RDONLY);
  return file >= 0 && flock(file, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

/// Returns once `owner` is stale, or throws HeldError. flock is reliable only on this host: from another it
/// may be invisible, or outlive a crashed node.
void wait_until_stale(const fs::path& owner, milliseconds period) {
  constexpr int polls_per_period = 20;
  constexpr int timeout_periods = 5;
  const Heartbeat first = read_heartbeat(owner);
  const bool is_flock_reliable = first.flocked && first.host == get_host_name();
  // The ranks of a killed job can run on briefly, so one heartbeat does not prove liveness.
  constexpr int min_heartbeats = 2;
  Heartbeat latest = first;
  for (int poll_count = 0; poll_count < timeout_periods * polls_per_period; ++poll_count) {
    if (!fs::exists(owner) || (is_flock_reliable && !is_flocked(owner))) return;
    if (latest.count >= first.count + min_heartbeats) break;
    std::this_thread::sleep_for(std::chrono::microseconds(period) / polls_per_period);
    latest = read_heartbeat(owner);
  }
  if (is_flock_reliable || latest.count >= first.count + min_heartbeats) {
    throw Lock::HeldError(std::format("process {} on {}", latest.pid, latest.host));
  }
}

std::vector<fs::path> list_owners(const fs::path& directory) {
  std::error_code ignored;
  return {fs::directory_iterator(directory, ignored), fs::directory_iterator()};
}

}  // namespace

Lock::Lock(fs::path directory, milliseconds period) : directory_(std::move(directory)) {
  std::random_device random;
  owner_directory_ = directory_ / std::format("{:08x}{:08x}", random(), random());
  while (true) {
    for (const fs::path& owner : list_owners(directory_)) {
      wait_until_stale(owner, period);
      std::error_code error;
      fs::remove_all(owner, error);
      if (error && fs::exists(owner)) throw std::system_error(error, owner.string());
    }
    if (try_acquire()) break;
    std::this_thread::sleep_for(period * (random() % 100) / 1000);
  }
  try {
    start_heartbeat(period);
  } catch (...) {
    release();
    throw;
  }
}

Lock::~Lock() {
  heartbeat_thread_ = {};
  heartbeat_file_.reset();
  release();
}

fs::path Lock::get_temporary_path() const { return owner_directory_ / temporary_name; }

bool Lock::is_lost() const { return !fs::exists(owner_directory_); }

// Each contender creates its directory before listing, so of two concurrent ones at least one backs off.
bool Lock::try_acquire() {
  fs::create_directory(directory_);
  std::error_code error;
  fs::create_directory(owner_directory_, error);
  if (!error && list_owners(directory_) == std::vector{owner_directory_}) return true;
  release();
  // An owner that is releasing the lock may just have removed the directory.
  if (error && error != std::errc::no_such_file_or_directory) throw std::system_error(error);
  return false;
}

void Lock::start_heartbeat(milliseconds period) {
  const int file = heartbeat_file_.emplace(owner_directory_ / heartbeat_name, O_RDWR | O_CREAT);
  check_system_call(file);
  const bool flocked = flock(file, LOCK_EX | LOCK_NB) == 0 && is_flocked(owner_directory_);
  Heartbeat state{.count = 1, .flocked = flocked, .pid = getpid(), .host = get_host_name()};
  check_system_call(write_heartbeat(file, state) ? 0 : -1);
  heartbeat_thread_ = std::jthread([file, period, state](const std::stop_token& stop) mutable {
    std::mutex mutex;
    std::unique_lock guard(mutex);
    std::condition_variable_any timer;
    while (!timer.wait_for(guard, stop, period, [&] { return stop.stop_requested(); })) {
      ++state.count;
      if (write_heartbeat(file, state)) fdatasync(file);  // other nodes see only flushed data
    }
  });
}

void Lock::release() const {
  std::error_code ignored;
  fs::remove_all(owner_directory_, ignored);
  fs::remove(directory_, ignored);  // fails if another contender is in it
}

}  // namespace haarvest
