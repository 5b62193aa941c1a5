#include "runner/hdf5/checked.hpp"

#include <algorithm>
#include <type_traits>

#include "haarvest/random/digest.hpp"

namespace haarvest {
namespace {

using hdf5::check;
using hdf5::Handle;

/// netCDF readers treat a dataset named as an axis as a coordinate, so no name here may equal a job key.
std::string make_dataset_name(const std::string& name) { return name + ".data"; }

/// Format 1 has no suffix.
std::string find_dataset_name(hid_t group, const std::string& name) {
  return hdf5::contains(group, make_dataset_name(name)) ? make_dataset_name(name) : name;
}

/// The first 64 bits of the digest of the bytes.
template <class Contiguous>
std::int64_t compute_digest(const Contiguous& values) {
  const auto bytes = std::as_bytes(std::span(values));
  const Digest full_digest =
      digest(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  return static_cast<std::int64_t>(std::uint64_t{full_digest[1]} << 32 | full_digest[0]);
}

void verify_digest(hid_t dataset, const std::string& name, std::int64_t actual) {
  if (hdf5::read_attribute<std::int64_t>(dataset, "digest") != actual) {
    throw hdf5::Error("dataset \"" + name + "\" does not match its digest");
  }
}

void write_strings(hid_t group, const std::string& name, const std::vector<std::string>& strings) {
  std::size_t width = 1;
  for (const std::string& text : strings) width = std::max(width, text.size());
  std::string padded;
  for (const std::string& text : strings) padded.append(text).append(width - text.size(), '\0');

  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, width));
  check(H5Tset_strpad(type, H5T_STR_NULLPAD));
  const Handle dataset(H5Dcreate2(group, name.c_str(), type, hdf5::make_space({strings.size()}), H5P_DEFAULT,
                                  H5P_DEFAULT, H5P_DEFAULT));
  check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, padded.data()));
  hdf5::write_attribute(dataset, "digest", compute_digest(padded));
}

std::vector<std::string> read_strings(hid_t dataset, const std::string& name) {
  const Handle type(H5Dget_type(dataset));
  const std::size_t width = H5Tget_size(type);
  const auto count =
      static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)))));
  std::string padded(count * width, '\0');
  check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, padded.data()));
  verify_digest(dataset, name, compute_digest(padded));

  std::vector<std::string> strings;
  for (std::size_t first = 0; first < padded.size(); first += width) {
    std::string& text = strings.emplace_back(padded, first, width);
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return strings;
}

}  // namespace

bool has_checked(hid_t group, const std::string& name) {
  return hdf5::contains(group, find_dataset_name(group, name));
}

H5T_class_t get_checked_type_class(hid_t group, const std::string& name) {
  return H5Tget_class(Handle(H5Dget_type(hdf5::open(group, find_dataset_name(group, name)))));
}

template <class T>
void write_checked(hid_t group, const std::string& name, const std::vector<T>& values) {
  if constexpr (std::is_same_v<T, std::string>) {
    write_strings(group, make_dataset_name(name), values);
  } else {
    hdf5::write_attribute(hdf5::write(group, make_dataset_name(name), {values.size()}, values), "digest",
                          compute_digest(values));
  }
}

template <class T>
std::vector<T> read_checked(hid_t group, const std::string& name) {
  const Handle dataset = hdf5::open(group, find_dataset_name(group, name));
  if constexpr (std::is_same_v<T, std::string>) {
    return read_strings(dataset, name);
  } else {
    std::vector<T> values = hdf5::read<T>(dataset);
    verify_digest(dataset, name, compute_digest(values));
    return values;
  }
}

template void write_checked(hid_t, const std::string&, const std::vector<double>&);
template void write_checked(hid_t, const std::string&, const std::vector<std::int64_t>&);
template void write_checked(hid_t, const std::string&, const std::vector<std::string>&);
template std::vector<double> read_checked(hid_t, const std::string&);
template std::vector<std::int64_t> read_checked(hid_t, const std::string&);
template std::vector<std::string> read_checked(hid_t, const std::string&);

}  // namespace haarvest
