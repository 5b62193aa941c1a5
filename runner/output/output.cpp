#include "runner/output/output.hpp"

#include <sys/stat.h>

#include <csignal>
#include <format>

#include "haarvest/registry/parameters.hpp"
#include "runner/output/lock.hpp"

namespace haarvest {
namespace {

namespace fs = std::filesystem;

/// Follows symbolic links, even dangling ones, so that a rename replaces the file and not the link.
fs::path resolve_symlinks(const fs::path& path) {
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path));
  return fs::is_symlink(resolved) ? resolve_symlinks(resolved.parent_path() / fs::read_symlink(resolved))
                                  : resolved;
}

fs::path resolve_writable_target(const fs::path& path) {
  fs::path target = resolve_symlinks(path);
  if (!target.has_filename() || (fs::exists(target) && !fs::is_regular_file(target))) {
    throw InvalidInput(std::format("cannot write {}: it is not a regular file", path.string()));
  }
  if (fs::exists(target)) check_system_call(access(target.c_str(), W_OK));
  return target;
}

void inherit_permissions(const fs::path& previous, int file) {
  struct stat status{};
  if (stat(previous.c_str(), &status) != 0) return;
  // Either call may fail, as on a file system without owners, which must not prevent the save.
  [[maybe_unused]] const int ignored = fchown(file, static_cast<uid_t>(-1), status.st_gid);
  fchmod(file, status.st_mode & ACCESSPERMS);
}

/// A path to the open directory that stays valid if it is renamed.
fs::path get_descriptor_path(const FileDescriptor& directory) {
  check_system_call(directory);
  return std::format("/proc/self/fd/{}", static_cast<int>(directory));
}

bool is_deleted(const FileDescriptor& directory) {
  struct stat status{};
  return fstat(directory, &status) != 0 ? errno == ESTALE : status.st_nlink == 0;
}

/// The first unused path of NAME.replaced/1.h5, NAME.replaced/2.h5, ...
fs::path find_backup_path(const fs::path& file) {
  for (int index = 1;; ++index) {
    fs::path backup = fs::path(file.string() + ".replaced") / std::format("{}.h5", index);
    if (!fs::exists(backup)) return backup;
  }
}

}  // namespace

struct Output::LockedTarget {
  explicit LockedTarget(fs::path file)
      : resolved(std::move(file)),
        directory(resolved.parent_path(), O_PATH | O_DIRECTORY),
        target(get_descriptor_path(directory) / resolved.filename()),
        lock(target.parent_path() / std::format(".{}.haarvest-lock", target.filename().string())) {}

  fs::path resolved;  ///< the file's path at construction
  FileDescriptor directory;
  fs::path target;  ///< stays valid if the directory is renamed
  Lock lock;
  bool needs_backup = false;
};

Output::Output(const fs::path& path) : user_path_(path) {
  std::signal(SIGXFSZ, SIG_IGN);  // exceeding RLIMIT_FSIZE then fails the write, as a full disk does
  try {
    state_ = std::make_unique<LockedTarget>(resolve_writable_target(path));
  } catch (const Lock::HeldError& error) {
    throw InvalidInput(
        std::format("{} is in use by {}: wait for it, terminate it, or choose another file with -o",
                    path.string(), error.what()));
  } catch (const std::system_error& error) {
    throw InvalidInput(std::format("cannot write {}: {}", path.string(), error.code().message()));
  }
}

Output::~Output() = default;

fs::path Output::get_path() const {
  std::error_code error;
  const fs::path directory = fs::read_symlink(state_->target.parent_path(), error);
  const bool is_unmoved =
      error || directory == state_->resolved.parent_path() || is_deleted(state_->directory);
  return is_unmoved ? user_path_ : directory / state_->target.filename();
}

void Output::check_overwrite(bool overwrite, const std::vector<fs::path>& inputs) const {
  for (const fs::path& input : inputs) {
    if (std::error_code ignored; fs::equivalent(input, state_->target, ignored)) {
      throw InvalidInput(
          std::format("{} is also an input: choose another file with -o", get_path().string()));
    }
  }
  const fs::path suffix = user_path_.extension();
  if (!fs::exists(state_->target) && (suffix == ".csv" || suffix == ".pdf" || suffix == ".png")) {
    throw InvalidInput(std::format(
        "{} would be an HDF5 file: end its name in .h5. Then `haarvest show --csv` gives a table, "
        "and `haarvest plot` a figure",
        get_path().string()));
  }
  if (!overwrite && fs::exists(state_->target)) {
    throw InvalidInput(std::format("{} exists: choose another file with -o, or replace it with --overwrite",
                                   get_path().string()));
  }
}

std::optional<fs::path> Output::request_backup() const {
  state_->needs_backup = fs::exists(state_->target);
  if (!state_->needs_backup) return {};
  return find_backup_path(fs::is_symlink(user_path_) ? state_->resolved : user_path_);
}

std::optional<fs::path> Output::get_previous_file() const {
  if (state_->needs_backup || !fs::exists(state_->target)) return {};
  return state_->target;
}

void Output::replace(const std::function<void(const fs::path&)>& write) const {
  // Moving the directory to another file system deletes it, so recreate it for the unsaved results.
  if (is_deleted(state_->directory) && !fs::exists(state_->resolved)) {
    fs::create_directories(state_->resolved.parent_path());
    state_ = std::make_unique<LockedTarget>(state_->resolved);
  }
  const fs::path temporary = state_->lock.get_temporary_path();
  try {
    const FileDescriptor file(temporary, O_WRONLY | O_CREAT);
    check_system_call(file);
    inherit_permissions(state_->target, file);
    write(temporary);
    check_system_call(fsync(file));
    if (state_->needs_backup && !state_->lock.is_lost() && fs::exists(state_->target)) {
      const fs::path backup = find_backup_path(state_->target);
      fs::create_directory(backup.parent_path());
      fs::rename(state_->target, backup);
    }
    state_->needs_backup = false;
    check_system_call(rename(temporary.c_str(), state_->target.c_str()));
  } catch (const std::exception& error) {
    if (state_->lock.is_lost()) {
      throw OutputLost(std::format("another run has taken over {}, so this run stops without saving",
                                   get_path().string()));
    }
    unlink(temporary.c_str());
    throw std::runtime_error(std::format("cannot save {}: {}{}", get_path().string(), error.what(),
                                         fs::exists(state_->target) ? "; the last good file is kept" : ""));
  }
  // Makes the rename durable. Errors are ignored: some file systems lack this, and the file is complete.
  fsync(FileDescriptor(state_->target.parent_path(), O_RDONLY | O_DIRECTORY));
}

}  // namespace haarvest
