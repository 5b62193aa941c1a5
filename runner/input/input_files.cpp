#include "runner/input/input_files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <fstream>
#include <system_error>

#include "runner/input/stored_array.hpp"
#include "runner/input/text_numbers.hpp"
#include "runner/job/limits.hpp"
#include "runner/job/strings.hpp"
#include "runner/output/descriptor.hpp"
#include "runner/process/signal_handling.hpp"

namespace haarvest {
namespace {

using namespace std::string_view_literals;

enum class Format { text, npy, npz, mat, hdf5 };

Format detect_format(const std::filesystem::path& path) {
  // A pipe can be read only once. For a missing file, `read_text` reports the cause.
  if (std::error_code ignored; !is_regular_file(path, ignored)) return Format::text;
  std::ifstream file(path, std::ios::binary);
  const auto has_signature = [&](std::string_view signature, std::streamoff offset) {
    std::string bytes(signature.size(), '\0');
    file.clear();
    return file.seekg(offset).read(bytes.data(), std::ssize(bytes)) && bytes == signature;
  };
  if (has_signature("\x93NUMPY", 0)) return Format::npy;
  if (has_signature("PK\3\4", 0) || has_signature("PK\5\6", 0)) return Format::npz;
  if (has_signature("MATLAB 5", 0) || has_signature("\0\1IM"sv, 124) || has_signature("\1\0MI"sv, 124))
    return Format::mat;
  if (has_signature("CDF\1", 0) || has_signature("CDF\2", 0) || has_signature("CDF\5", 0)) {
    throw InvalidInput(path.string() + R"( is in a netCDF-3 format: save it with format="NETCDF4")");
  }
  if (has_signature("MATLAB 7.3", 0)) return Format::hdf5;
  // The HDF5 signature may follow a user block, whose size is 512 bytes times a power of two.
  for (std::streamoff offset = 0; file; offset = std::max<std::streamoff>(512, 2 * offset)) {
    if (has_signature("\x89HDF\r\n\x1a\n", offset)) return Format::hdf5;
  }
  return Format::text;
}

std::vector<StoredArray> list_arrays(const std::filesystem::path& path, Format format,
                                     const std::string& name) {
  if (format == Format::npy) return list_npy_arrays(path);
  if (format == Format::npz) return list_npz_arrays(path);
  return format == Format::mat ? list_mat_arrays(path) : list_hdf5_arrays(path, name);
}

/// One line for each array, with its shape or its kind.
std::string format_array_list(const std::vector<StoredArray>& arrays) {
  constexpr std::size_t max_lines = 30;
  std::string text;
  for (std::size_t i = 0; i < std::min(arrays.size(), max_lines); ++i) {
    const StoredArray& array = arrays[i];
    text += std::format("\n  {}: {}{}", format_excerpt(array.name),
                        array.non_numeric_type.empty() ? format_shape(array.shape) : array.non_numeric_type,
                        array.field == Field::complex ? ", complex" : "");
  }
  if (arrays.size() > max_lines) text += std::format("\n  and {} more", arrays.size() - max_lines);
  return text;
}

/// Scalars and strings often accompany a matrix, and do not make the selection ambiguous.
bool is_candidate(const StoredArray& array) {
  return array.non_numeric_type.empty() && !std::ranges::contains(array.shape, 0) &&
         std::ranges::any_of(array.shape, [](Index extent) { return extent > 1; });
}

const StoredArray& select_array(const std::vector<StoredArray>& arrays, const std::string& name) {
  if (arrays.empty()) throw InvalidInput("it holds no arrays");
  if (!name.empty()) {
    const auto named = std::ranges::find(arrays, name, &StoredArray::name);
    if (named != arrays.end()) return *named;
    throw InvalidInput(std::format("there is no array {}. The file holds:{}", format_excerpt(name),
                                   format_array_list(arrays)));
  }
  const auto candidates = std::ranges::count_if(arrays, is_candidate);
  if (candidates == 1) return *std::ranges::find_if(arrays, is_candidate);
  if (arrays.size() == 1) return arrays.front();
  throw InvalidInput((candidates == 0 ? "it holds no array of numbers, only:"
                                      : R"(it holds several arrays. Choose one, as in "FILE:NAME":)") +
                     format_array_list(arrays));
}

Array read_binary(const std::filesystem::path& path, Format format, const std::string& name, Layout layout,
                  std::size_t capacity) {
  const std::vector<StoredArray> arrays = list_arrays(path, format, name);
  const StoredArray& selected = select_array(arrays, name);
  if (!selected.non_numeric_type.empty()) {
    throw InvalidInput(std::format("{} is not an array of numbers, but {}",
                                   selected.name.empty() ? "it" : format_excerpt(selected.name),
                                   selected.non_numeric_type));
  }
  check_shape(selected.shape, selected.field, layout, capacity);
  return read_row_major(selected);
}

/// Splits `reference` into a path and an array name. Both may contain colons, so the path is the longest
/// prefix that is a file. The name may be empty, and has no leading slash.
std::pair<std::filesystem::path, std::string> split_reference(const std::filesystem::path& directory,
                                                              const std::string& reference) {
  std::error_code ignored;
  if (!reference.contains(':') || exists(directory / reference, ignored)) return {directory / reference, ""};
  std::size_t colon = reference.rfind(':');
  const auto is_file = [&](const std::filesystem::path& path) {
    return exists(path, ignored) && !is_directory(path, ignored);
  };
  while (colon > reference.find(':') && !is_file(directory / reference.substr(0, colon)))
    colon = reference.rfind(':', colon - 1);
  const std::size_t start = std::min(reference.find_first_not_of('/', colon + 1), reference.size());
  return {directory / reference.substr(0, colon), reference.substr(start)};
}

[[noreturn]] void throw_read_error(const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  throw InvalidInput(std::format("cannot read {}: {}", path.string(), reason));
}

/// A blocking read of a pipe would be restarted after a stop signal, and never return.
void wait_until_readable(int descriptor, const std::filesystem::path& path) {
  constexpr int poll_interval_ms = 50;
  pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
  for (int ready_count = 0; (ready_count = poll(&request, 1, poll_interval_ms)) <= 0;) {
    if (ready_count < 0 && errno != EINTR) throw_read_error(path);
    const std::string_view reason = get_stop_reason();
    if (ready_count < 0 || !reason.empty()) {
      throw ReadInterrupted(std::format("Stopped by {} while waiting for data from {}",
                                        reason.empty() ? "a signal" : reason, path.string()));
    }
  }
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::size_t max_bytes) {
  const FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
  if (file < 0) throw_read_error(path);
  std::string text;
  std::array<char, 1U << 16U> block{};
  while (true) {
    wait_until_readable(file, path);
    const ssize_t byte_count = read(file, block.data(), block.size());
    if (byte_count == 0) break;
    if (byte_count < 0 && errno == EAGAIN) continue;
    if (byte_count < 0) throw_read_error(path);
    const std::string_view chunk(block.data(), static_cast<std::size_t>(byte_count));
    if (chunk.contains('\0')) {
      throw InvalidInput(std::format("{} is not a text file in UTF-8", path.string()));
    }
    if (text.size() + chunk.size() > max_bytes) {
      throw InvalidInput(
          std::format("{} is larger than the limit of {} MiB for text", path.string(), max_bytes >> 20U));
    }
    text += chunk;
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

Array read_input(const std::filesystem::path& directory, const std::string& reference, Layout layout,
                 std::size_t capacity) {
  const auto [path, name] = split_reference(directory, reference);
  const Format format = detect_format(path);
  std::string text;
  try {
    if (format == Format::text) text = read_text(path, limits::max_text_file_bytes);
  } catch (const InvalidInput& error) {
    if (std::error_code ignored; !is_regular_file(path, ignored)) throw;
    throw InvalidInput(
        std::format("{}. The other formats are HDF5, MAT v5 to v7.3, NPY and NPZ", error.what()));
  }
  const std::string location = path.string() + (name.empty() ? "" : ":" + name);
  try {
    if (format != Format::text)
      return apply_layout(read_binary(path, format, name, layout, capacity), layout, capacity);
    if (!name.empty())
      throw InvalidInput("a text file holds one array, which has no name: give only the file");
    return apply_layout(parse_numbers(text, layout), layout, capacity);
  } catch (const std::runtime_error& error) {
    throw InvalidInput(std::format("{}: {}", location, error.what()));
  } catch (const std::bad_alloc&) {
    throw InvalidInput(location + ": it does not fit in this process's memory");
  }
}

}  // namespace haarvest
