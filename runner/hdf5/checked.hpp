// One-dimensional datasets with a digest of their contents, which detects corruption.
//
// HDF5 checksums its metadata, which includes the digest, but not data or variable-length strings. Strings
// are therefore stored at a fixed length.
#pragma once

#include <string>
#include <vector>

#include "runner/hdf5/hdf5.hpp"

namespace haarvest {

bool has_checked(hid_t group, const std::string& name);
H5T_class_t get_checked_type_class(hid_t group, const std::string& name);

// T is double, std::int64_t or std::string.
template <class T>
void write_checked(hid_t group, const std::string& name, const std::vector<T>& values);

/// Throws hdf5::Error if the contents do not match the digest.
template <class T>
std::vector<T> read_checked(hid_t group, const std::string& name);

}  // namespace haarvest
