// Reads the values that an HDF5 dataset represents, which can differ from those that H5Dread returns.
#pragma once

#include <span>
#include <string>

#include "haarvest/registry/parameters.hpp"
#include "runner/hdf5/hdf5.hpp"

namespace haarvest {

/// Reads all of `dataset` into `values`, as `memory_type`, and unpacks it by netCDF's CF conventions. Throws
/// InvalidInput for a missing value, a missing source of a virtual dataset, or an unavailable filter.
void read_dataset_values(hid_t dataset, hid_t memory_type, Field field, std::span<double> values);

/// Each returns an empty string unless there is one string, of fixed or variable length.
std::string read_string_attribute(hid_t object, const char* name);
std::string read_string_dataset(hid_t dataset);

}  // namespace haarvest
