#include "runner/result_file/netcdf.hpp"

#include <hdf5_hl.h>

#include <algorithm>
#include <functional>

#include "runner/result_file/typed_values.hpp"
#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

using hdf5::check;
using hdf5::Handle;
using hdf5::Shape;

hsize_t count_elements(const Shape& shape) {
  return std::ranges::fold_left(shape, hsize_t{1}, std::multiplies{});
}

hsize_t ceil_divide(hsize_t dividend, hsize_t divisor) { return (dividend + divisor - 1) / divisor; }

/// A chunk of about 512 kB that holds whole rows and is contiguous in row-major order.
Shape choose_chunk_shape(const Shape& shape) {
  constexpr hsize_t max_chunk_elements = 1 << 16;
  Shape chunk(shape.size(), 1);
  chunk.back() = shape.back();
  for (std::size_t a = shape.size() - 1; a-- > 0;) {
    const hsize_t max_extent = std::max<hsize_t>(max_chunk_elements / count_elements(chunk), 1);
    const hsize_t chunk_count = ceil_divide(shape[a], max_extent);
    chunk[a] = ceil_divide(shape[a], chunk_count);
    if (chunk_count > 1) break;
  }
  return chunk;
}

Handle create_chunked(hid_t group, const std::string& name, const Shape& shape, const Shape& chunk,
                      bool compressed) {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), chunk.data()));
  check(H5Pset_fill_value(properties, H5T_NATIVE_DOUBLE, &quiet_nan));
  if (compressed) check(H5Pset_deflate(properties, 1));
  return Handle(H5Dcreate2(group, name.c_str(), H5T_NATIVE_DOUBLE, hdf5::make_space(shape), H5P_DEFAULT,
                           properties, H5P_DEFAULT));
}

Handle write_values(hid_t group, const std::string& name, const Shape& shape,
                    const std::vector<Value>& values) {
  return visit_typed_values(values,
                            [&](const auto& typed) { return hdf5::write(group, name, shape, typed); });
}

}  // namespace

void NetcdfGroup::add_dimension(const Label& label, const std::vector<Value>& coordinates) {
  Handle scale = write_values(group_, label.name, {coordinates.size()}, coordinates);
  check(H5DSset_scale(scale, label.name.c_str()));
  write_metadata(scale, label, {});
  scales_.emplace(label.name, std::move(scale));
}

void NetcdfGroup::add_variable(const Label& label, const Names& dimensions,
                               const std::vector<Value>& values) {
  const Handle dataset = write_values(group_, label.name, get_shape(dimensions), values);
  write_metadata(dataset, label, dimensions);
  // xarray converts a variable with this attribute to floats, so it is set only where needed.
  if (std::ranges::contains(values, Value(integer_fill_value))) {
    hdf5::write_attribute(dataset, "_FillValue", integer_fill_value);
  }
}

void NetcdfGroup::add_rows(const Label& label, const Names& dimensions, const Row& get_row) {
  const Shape full_shape = get_shape(dimensions);
  const Shape chunk = choose_chunk_shape(full_shape);
  // A long trace is mostly padding. For any other row, compression takes longer than the write.
  constexpr hsize_t max_uncompressed_length = 1000;
  const bool compressed =
      dimensions.back() == iteration_label.name && full_shape.back() > max_uncompressed_length;
  const Handle dataset = create_chunked(group_, label.name, full_shape, chunk, compressed);
  write_metadata(dataset, label, dimensions);

  const Handle space(H5Dget_space(dataset));
  const hsize_t length = full_shape.back();
  std::vector<double> slab;
  for (hsize_t first = 0; first < count_elements(full_shape);) {
    Shape start(full_shape.size());
    Shape extent(full_shape.size());
    for (hsize_t a = full_shape.size(), remainder = first; a-- > 0; remainder /= full_shape[a]) {
      start[a] = remainder % full_shape[a];
      extent[a] = std::min(chunk[a], full_shape[a] - start[a]);
    }
    slab.clear();
    for (hsize_t offset = 0; offset < count_elements(extent); offset += length) {
      const std::vector<double> values = get_row((first + offset) / length);
      if (values.empty()) continue;
      slab.resize(offset, quiet_nan);
      slab.append_range(values);
      slab.resize(offset + length, values.back());
    }
    first += count_elements(extent);
    if (slab.empty()) continue;  // an unwritten chunk takes no space, and reads as NaN
    slab.resize(count_elements(extent), quiet_nan);
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, extent.data(), nullptr));
    check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, hdf5::make_space(extent), space, H5P_DEFAULT, slab.data()));
  }
}

void NetcdfGroup::add_attribute(const std::string& name, const Value& value) {
  std::visit([&](const auto& typed) { hdf5::write_attribute(group_, name, typed); }, value);
}

std::unique_ptr<DatasetWriter> NetcdfGroup::add_group(const std::string& name) {
  return std::make_unique<NetcdfGroup>(hdf5::create_group(group_, name));
}

Shape NetcdfGroup::get_shape(const Names& dimensions) const {
  Shape extents;
  for (const std::string& name : dimensions) extents.push_back(hdf5::get_shape(scales_.at(name)).front());
  return extents;
}

void NetcdfGroup::write_metadata(hid_t dataset, const Label& label, const Names& dimensions) const {
  hdf5::write_attribute(dataset, "long_name", label.long_name);
  hdf5::write_attribute(dataset, "units", label.units);
  for (unsigned a = 0; a < dimensions.size(); ++a)
    check(H5DSattach_scale(dataset, scales_.at(dimensions[a]), a));
}

}  // namespace haarvest
