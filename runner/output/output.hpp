// Exclusive write access to one output file, which changes only by atomic replacement.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

namespace haarvest {

/// Another process acquired the lock while this one was suspended. Stop without saving.
class OutputLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Output {
 public:
  /// Acquires the lock, and maintains it from a background thread until destruction. Throws InvalidInput if
  /// `path` is not writable or a running process holds the lock. The lock of a process that was killed on
  /// another node takes a few seconds to expire.
  explicit Output(const std::filesystem::path& path);
  ~Output();

  /// The path as the user gave it, or the current path if the directory has been renamed.
  std::filesystem::path get_path() const;

  /// Throws InvalidInput if the file is one of `inputs`, if it exists and `overwrite` is false, or if it is
  /// new and named like a table or a figure.
  void check_overwrite(bool overwrite, const std::vector<std::filesystem::path>& inputs) const;

  /// For --overwrite. If the file exists, the next replace() moves it to the returned backup path.
  std::optional<std::filesystem::path> request_backup() const;

  /// The existing file that the next replace() updates, unless it is to be overwritten.
  std::optional<std::filesystem::path> get_previous_file() const;

  /// Calls `write` with a temporary path, then renames that file to the output. On an exception the previous
  /// file is unchanged. Callable from any thread, but not concurrently.
  void replace(const std::function<void(const std::filesystem::path&)>& write) const;

 private:
  struct LockedTarget;
  std::filesystem::path user_path_;
  mutable std::unique_ptr<LockedTarget> state_;
};

}  // namespace haarvest
