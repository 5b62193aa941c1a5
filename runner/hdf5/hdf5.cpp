#include "runner/hdf5/hdf5.hpp"

#include <algorithm>
#include <format>
#include <functional>
#include <type_traits>

namespace haarvest::hdf5 {
namespace {

constexpr unsigned creation_order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;

// After a close that failed on a full disk, HDF5's exit handler would close the file again and crash.
[[maybe_unused]] const herr_t exit_handler_off = H5dont_atexit();
// Parallel HDF5 calls MPI on initialisation if MPI is running, which the checkpoint thread must not do.
[[maybe_unused]] const herr_t started_before_mpi = H5open();

template <class T>
constexpr bool is_string = std::is_same_v<T, std::string>;

template <class T>
Handle make_datatype() {
  if constexpr (is_string<T>) {
    Handle type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, H5T_VARIABLE));
    check(H5Tset_cset(type, H5T_CSET_UTF8));
    return type;
  }
  return Handle(H5Tcopy(std::is_same_v<T, double> ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64));
}

/// Calls `transfer(type, buffer)` to fill a buffer as large as `space`.
template <class T>
std::vector<T> read_buffer(hid_t space, const std::function<herr_t(hid_t, void*)>& transfer) {
  const auto count = static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(space)));
  std::vector<T> values(count);
  if (count == 0) return values;
  if constexpr (is_string<T>) {
    std::vector<char*> strings(count);
    check(transfer(make_datatype<T>(), static_cast<void*>(strings.data())));
    for (std::size_t i = 0; i < count; ++i) {
      if (strings[i] != nullptr) values[i] = strings[i];
      H5free_memory(strings[i]);
    }
  } else {
    check(transfer(make_datatype<T>(), values.data()));
  }
  return values;
}

template <class T>
void write_buffer(std::span<const T> values, const std::function<herr_t(const void*)>& transfer) {
  if (values.empty()) return;
  if constexpr (is_string<T>) {
    std::vector<const char*> strings;
    for (const std::string& text : values) strings.push_back(text.c_str());
    check(transfer(static_cast<const void*>(strings.data())));
  } else {
    check(transfer(values.data()));
  }
}

Handle make_file_access() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a thread-local setting
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_file_locking(access, false, true));
  return access;
}

Handle make_ordered_properties(hid_t property_class) {
  Handle properties(H5Pcreate(property_class));
  check(H5Pset_link_creation_order(properties, creation_order));
  check(H5Pset_attr_creation_order(properties, creation_order));
  return properties;
}

}  // namespace

void throw_last_error() {
  std::string reason = "HDF5 failed";
  const auto store_innermost = [](unsigned depth, const H5E_error2_t* error, void* message) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(message) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, store_innermost, &reason);
  // For a failed system call, extract the errno message from the dump of its arguments.
  const std::string marker = "error message = '";
  if (const std::size_t position = reason.find(marker); position != std::string::npos) {
    const std::size_t first = position + marker.size();
    reason = reason.substr(first, reason.find('\'', first) - first);
  }
  throw Error(reason);
}

Handle::~Handle() {
  if (id_ != H5I_INVALID_HID) H5Idec_ref(id_);
}

void Handle::close_file() {
  check(H5Fflush(id_, H5F_SCOPE_LOCAL));
  check(H5Fclose(std::exchange(id_, H5I_INVALID_HID)));
}

Handle open_file(const std::filesystem::path& path) {
  const Handle access = make_file_access();
  // In Python, xarray or h5py may have this file open in the same library with other settings, which HDF5
  // rejects unless the drivers differ. With these arguments the log driver equals the default and logs
  // nothing.
  check(H5Pset_fapl_log(access, nullptr, 0, 0));
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
}

Handle create_file(const std::filesystem::path& path) {
  const Handle access = make_file_access();
  check(H5Pset_fapl_sec2(access));
  // HDF5 1.8 is the oldest format with metadata checksums, and every reader supports it.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  // Without these buffers a write fails immediately, not when a destructor closes the dataset.
  check(H5Pset_sieve_buf_size(access, 0));
  check(H5Pset_cache(access, 0, 0, 0, 1));
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, make_ordered_properties(H5P_FILE_CREATE), access));
}

Handle create_group(hid_t parent, const std::string& name) {
  return Handle(
      H5Gcreate2(parent, name.c_str(), H5P_DEFAULT, make_ordered_properties(H5P_GROUP_CREATE), H5P_DEFAULT));
}

Handle open(hid_t parent, const std::string& name) {
  const hid_t object = H5Oopen(parent, name.c_str(), H5P_DEFAULT);
  if (object < 0) throw Error("cannot open \"" + name + "\"");
  return Handle(object);
}

bool contains(hid_t parent, const std::string& name) {
  return check(H5Lexists(parent, name.c_str(), H5P_DEFAULT)) > 0;
}

Shape get_shape(hid_t dataset) {
  const Handle space(H5Dget_space(dataset));
  Shape extents(static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space))));
  check(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  return extents;
}

Handle make_space(const Shape& shape) {
  if (shape.empty()) return Handle(H5Screate(H5S_SCALAR));
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

template <class T>
std::vector<T> read(hid_t dataset) {
  return read_buffer<T>(Handle(H5Dget_space(dataset)), [&](hid_t type, void* buffer) {
    return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer);
  });
}

template <class T>
Handle write(hid_t parent, const std::string& name, const Shape& shape, const std::vector<T>& values) {
  const hsize_t expected = std::ranges::fold_left(shape, hsize_t{1}, std::multiplies{});
  if (values.size() != expected) {
    throw Error(std::format("dataset \"{}\" has {} elements; expected {}", name, values.size(), expected));
  }
  const Handle type = make_datatype<T>();
  Handle dataset(
      H5Dcreate2(parent, name.c_str(), type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  write_buffer<T>(values, [&](const void* buffer) {
    return H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer);
  });
  return dataset;
}

template <class T>
T read_attribute(hid_t object, const std::string& name) {
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const std::vector<T> values =
      read_buffer<T>(Handle(H5Aget_space(attribute)),
                     [&](hid_t type, void* buffer) { return H5Aread(attribute, type, buffer); });
  if (values.size() != 1) {
    throw Error(std::format("attribute \"{}\" has {} elements; expected 1", name, values.size()));
  }
  return values.front();
}

template <class T>
void write_attribute(hid_t object, const std::string& name, const T& value) {
  const Handle type = make_datatype<T>();
  const Handle attribute(H5Acreate2(object, name.c_str(), type, make_space({}), H5P_DEFAULT, H5P_DEFAULT));
  write_buffer<T>({&value, 1}, [&](const void* buffer) { return H5Awrite(attribute, type, buffer); });
}

Handle make_complex_type() {
  Handle type(H5Tcreate(H5T_COMPOUND, 2 * sizeof(double)));
  check(H5Tinsert(type, "r", 0, H5T_NATIVE_DOUBLE));
  check(H5Tinsert(type, "i", sizeof(double), H5T_NATIVE_DOUBLE));
  return type;
}

template std::vector<double> read(hid_t);
template std::vector<std::int64_t> read(hid_t);
template std::vector<std::string> read(hid_t);
template Handle write(hid_t, const std::string&, const Shape&, const std::vector<double>&);
template Handle write(hid_t, const std::string&, const Shape&, const std::vector<std::int64_t>&);
template Handle write(hid_t, const std::string&, const Shape&, const std::vector<std::string>&);
template double read_attribute(hid_t, const std::string&);
template std::int64_t read_attribute(hid_t, const std::string&);
template std::string read_attribute(hid_t, const std::string&);
template void write_attribute(hid_t, const std::string&, const double&);
template void write_attribute(hid_t, const std::string&, const std::int64_t&);
template void write_attribute(hid_t, const std::string&, const std::string&);

}  // namespace haarvest::hdf5
