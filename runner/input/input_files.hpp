// Reads the files that a job names. All functions throw InvalidInput with the file name and the cause.
#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "runner/input/layout.hpp"

namespace haarvest {

/// A signal arrived while a pipe had no data.
class ReadInterrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The bytes of a file or a pipe, without a UTF-8 byte-order mark. May throw ReadInterrupted.
std::string read_text(const std::filesystem::path& path, std::size_t max_bytes);

/// Reads the array that `reference` names: "FILE:NAME", or "FILE" if the file holds one numeric array. The
/// format is detected from the contents. A path is relative to `directory`. The array may have at most
/// `capacity` real numbers.
Array read_input(const std::filesystem::path& directory, const std::string& reference, Layout layout,
                 std::size_t capacity);

}  // namespace haarvest
