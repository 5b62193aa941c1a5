#include "runner/input/hdf5_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <memory>

#include "haarvest/text/join.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

using hdf5::check;
using hdf5::Handle;

template <class Read>
std::string read_string(const Handle& type, const Handle& space, Read read) {
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1) return "";
  if (check(H5Tis_variable_str(type)) == 0) {
    std::string text(H5Tget_size(type), '\0');
    check(read(type, text.data()));
    return text.substr(0, text.find('\0'));
  }
  char* characters = nullptr;
  check(read(type, static_cast<void*>(&characters)));
  const std::unique_ptr<char, herr_t (*)(void*)> owned(characters, H5free_memory);
  return characters == nullptr ? "" : characters;
}

/// Calls an HDF5 function of the form f(arguments..., buffer, size), which returns the length of a name.
template <class Function, class... Arguments>
std::string query_name(Function function, Arguments... arguments) {
  std::string name(static_cast<std::size_t>(check(function(arguments..., nullptr, 0))), '\0');
  check(function(arguments..., name.data(), name.size() + 1));
  return name;
}

/// HDF5 returns the fill value, without an error, for the part of a virtual dataset whose source is missing.
void require_virtual_sources(hid_t dataset, int depth = 0) {
  constexpr int max_depth = 8;
  const Handle properties(H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) != H5D_VIRTUAL) return;
  if (depth == max_depth)
    throw InvalidInput(std::format("its virtual datasets are nested more than {} deep", max_depth));
  const std::filesystem::path own_path = query_name(H5Fget_name, dataset);
  std::size_t source_count = 0;
  check(H5Pget_virtual_count(properties, &source_count));
  for (std::size_t index = 0; index < source_count; ++index) {
    const std::filesystem::path path = query_name(H5Pget_virtual_filename, hid_t{properties}, index);
    const std::string name = query_name(H5Pget_virtual_dsetname, hid_t{properties}, index);
    // HDF5's search order. The file name "." denotes the file of the virtual dataset.
    const std::filesystem::path relative_path = path.is_absolute() ? path.filename() : path;
    const std::array candidates = {path == "." ? own_path : own_path.parent_path() / path,
                                   own_path.parent_path() / relative_path, relative_path,
                                   canonical(own_path).parent_path() / relative_path};
    const auto* found =
        std::ranges::find_if(candidates, [](const auto& candidate) { return is_regular_file(candidate); });
    const auto throw_missing = [&] [[noreturn]] () {
      throw InvalidInput(std::format("it is a virtual dataset, and its source {} is missing",
                                     format_excerpt(path.string() + ":" + name)));
    };
    if (found == candidates.end()) throw_missing();
    const Handle file = hdf5::open_file(*found);
    const hid_t source = H5Dopen2(file, name.c_str(), H5P_DEFAULT);
    if (source < 0) throw_missing();
    require_virtual_sources(Handle(source), depth + 1);
  }
}

/// HDF5's own message for an unavailable filter is about its plugin directory.
void require_filters(hid_t dataset) {
  const Handle properties(H5Dget_create_plist(dataset));
  for (int index = 0; index < check(H5Pget_nfilters(properties)); ++index) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = check(H5Pget_filter2(properties, static_cast<unsigned>(index), nullptr,
                                                     nullptr, nullptr, name.size(), name.data(), nullptr));
    if (H5Zfilter_avail(filter) > 0) continue;
    throw InvalidInput(std::format(
        R"(it is compressed with the filter {} (id {}), which this HDF5 library lacks: save it with compression="gzip")",
        format_excerpt(name.data()), filter));
  }
}

/// Empty if the attribute does not exist.
std::vector<double> read_numeric_attribute(hid_t dataset, const char* name) {
  if (check(H5Aexists(dataset, name)) == 0) return {};
  const Handle attribute(H5Aopen(dataset, name, H5P_DEFAULT));
  std::vector<double> values(
      static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))))));
  if (!values.empty() && H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()) < 0)
    throw InvalidInput(std::format("its attribute `{}` is not a real number", name));
  return values;
}

double read_scalar_attribute(hid_t dataset, const char* name, double default_value) {
  const std::vector<double> values = read_numeric_attribute(dataset, name);
  if (values.size() > 1)
    throw InvalidInput(std::format("its attribute `{}` has {} values, not 1", name, values.size()));
  return values.empty() ? default_value : values.front();
}

/// The stored values that denote a missing entry.
std::vector<double> list_missing_values(hid_t dataset) {
  const Handle type(H5Dget_type(dataset));
  std::vector<double> values = read_numeric_attribute(dataset, "_FillValue");
  // Without that attribute, a netCDF variable wider than a byte has a nonzero default as HDF5's fill value.
  if (values.empty() && check(H5Aexists(dataset, "DIMENSION_LIST")) > 0 && H5Tget_size(type) > 1) {
    double fill_value = 0;
    const Handle properties(H5Dget_create_plist(dataset));
    if (H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &fill_value) >= 0 && fill_value != 0)
      values.push_back(fill_value);
  }
  const bool is_single = H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == sizeof(float);
  for (const double value : read_numeric_attribute(dataset, "missing_value"))
    values.push_back(is_single ? static_cast<float>(value) : value);
  return values;
}

void reject_missing_values(hid_t dataset, std::span<const double> values) {
  const std::vector<double> missing_values = list_missing_values(dataset);
  const auto missing = std::ranges::find_first_of(values, missing_values);
  if (missing == values.end()) return;
  hdf5::Shape indices = hdf5::get_shape(dataset);
  auto offset = static_cast<hsize_t>(missing - values.begin());
  for (std::size_t axis = indices.size(); axis-- > 0;) {
    const hsize_t extent = std::exchange(indices[axis], offset % indices[axis]);
    offset /= extent;
  }
  throw InvalidInput(
      std::format("entry [{}] is missing: it holds {}, the variable's `_FillValue` or `missing_value`",
                  join(indices, ", "), *missing));
}

/// CF conventions, section 8.1, and the `_Unsigned` attribute of the netCDF User's Guide.
void unpack_values(hid_t dataset, Field field, std::span<double> values) {
  const Handle type(H5Dget_type(dataset));
  if (H5Tget_class(type) == H5T_INTEGER &&
      normalize_name(read_string_attribute(dataset, "_Unsigned")) == "true") {
    const double modulus = std::ldexp(1.0, static_cast<int>(H5Tget_precision(type)));
    for (double& value : values) {
      if (value < 0) value += modulus;
    }
  }
  const double scale = read_scalar_attribute(dataset, "scale_factor", 1);
  const double offset = read_scalar_attribute(dataset, "add_offset", 0);
  if (scale == 1 && offset == 0) return;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const bool is_imaginary_part = field == Field::complex && index % 2 == 1;
    values[index] = values[index] * scale + (is_imaginary_part ? 0 : offset);
  }
}

}  // namespace

void read_dataset_values(hid_t dataset, hid_t memory_type, Field field, std::span<double> values) {
  require_virtual_sources(dataset);
  try {
    check(H5Dread(dataset, memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  } catch (const hdf5::Error&) {
    // Not before the read, since chunks that did not compress are stored without an optional filter.
    require_filters(dataset);
    throw;
  }
  if (field == Field::real) reject_missing_values(dataset, values);
  unpack_values(dataset, field, values);
}

std::string read_string_attribute(hid_t object, const char* name) {
  if (check(H5Aexists(object, name)) == 0) return "";
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  return read_string(Handle(H5Aget_type(attribute)), Handle(H5Aget_space(attribute)),
                     [&](hid_t type, void* text) { return H5Aread(attribute, type, text); });
}

std::string read_string_dataset(hid_t dataset) {
  return read_string(
      Handle(H5Dget_type(dataset)), Handle(H5Dget_space(dataset)),
      [&](hid_t type, void* text) { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text); });
}

}  // namespace haarvest
