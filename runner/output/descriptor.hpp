// An RAII file descriptor, for the system calls that the standard library lacks.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace haarvest {

/// Throws std::system_error if `status` is negative.
inline void check_system_call(long status) {
  if (status < 0) throw std::system_error(errno, std::generic_category());
}

class FileDescriptor {
 public:
  /// The descriptor is negative if the file cannot be opened.
  FileDescriptor(const std::filesystem::path& path, int flags)
      : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  operator int() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace haarvest
