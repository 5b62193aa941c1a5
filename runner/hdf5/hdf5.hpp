// A thin RAII layer on HDF5's C API. Failures are exceptions, and HDF5 itself prints nothing.
#pragma once

#include <hdf5.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace haarvest::hdf5 {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws Error with the innermost message on HDF5's error stack.
[[noreturn]] void throw_last_error();

/// Returns the result of a C API call, or throws if it is negative.
template <class Status>
Status check(Status status) {
  if (status < 0) throw_last_error();
  return status;
}

/// Owns an identifier of any kind, as in `Handle type(H5Dget_type(dataset))`. Throws if the call failed.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle();

  operator hid_t() const { return id_; }

  /// Flushes and closes a file whose objects are all closed. A full disk may be reported only here.
  void close_file();

 private:
  hid_t id_;
};

using Shape = std::vector<hsize_t>;  ///< empty for a scalar

/// Neither takes HDF5's file lock, so neither blocks or is blocked by another process.
Handle open_file(const std::filesystem::path& path);
Handle create_file(const std::filesystem::path& path);

/// Groups keep their members and attributes in the order of creation, as netCDF-4 does.
Handle create_group(hid_t parent, const std::string& name);
/// Opens a group or a dataset. The error message includes `name`.
Handle open(hid_t parent, const std::string& name);
/// Whether `parent` has this direct member.
bool contains(hid_t parent, const std::string& name);

Shape get_shape(hid_t dataset);
Handle make_space(const Shape& shape);

// T is double, std::int64_t or std::string. HDF5 converts other stored numbers on reading.
template <class T>
std::vector<T> read(hid_t dataset);
template <class T>
Handle write(hid_t parent, const std::string& name, const Shape& shape, const std::vector<T>& values);
template <class T>
T read_attribute(hid_t object, const std::string& name);
template <class T>
void write_attribute(hid_t object, const std::string& name, const T& value);

/// Complex numbers as h5py stores them: a compound of the doubles "r" and "i".
Handle make_complex_type();

}  // namespace haarvest::hdf5
