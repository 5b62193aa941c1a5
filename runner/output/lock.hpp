// A lock that expires with its owner, also across nodes and on file systems without flock.
//
// The lock is a directory, in which the owner has a subdirectory with a heartbeat file. A contender removes
// an owner whose heartbeat has stopped. The owner publishes files by renaming them out of its subdirectory,
// so a resumed owner that has lost the lock fails at that step and cannot overwrite its successor.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <thread>

#include "runner/output/descriptor.hpp"

namespace haarvest {

class Lock {
 public:
  /// The message names the owner.
  struct HeldError : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  /// An owner is stale after five heartbeat periods without an update. Throws HeldError or std::system_error.
  explicit Lock(std::filesystem::path directory, std::chrono::milliseconds period = std::chrono::seconds(1));
  ~Lock();

  /// The temporary file is removed with the lock, and the path is invalid once the lock is lost.
  std::filesystem::path get_temporary_path() const;
  bool is_lost() const;

 private:
  bool try_acquire();
  void start_heartbeat(std::chrono::milliseconds period);
  void release() const;

  std::filesystem::path directory_;
  std::filesystem::path owner_directory_;
  std::optional<FileDescriptor> heartbeat_file_;
  std::jthread heartbeat_thread_;
};

}  // namespace haarvest
