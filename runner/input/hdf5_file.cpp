// Reads HDF5 as h5py and C write it, and with the conventions of MATLAB (v7.3) and Octave.

#include <algorithm>
#include <format>
#include <memory>
#include <optional>

#include "runner/hdf5/hdf5.hpp"
#include "runner/input/hdf5_values.hpp"
#include "runner/input/stored_array.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

using hdf5::check;
using hdf5::Handle;
using File = std::shared_ptr<const Handle>;

bool has_attribute(hid_t object, const char* name) { return check(H5Aexists(object, name)) > 0; }

bool is_dataset(hid_t object) { return H5Iget_type(object) == H5I_DATASET; }

bool is_real(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  // h5py stores booleans as an enumeration of FALSE and TRUE.
  return kind == H5T_INTEGER || kind == H5T_FLOAT || (kind == H5T_ENUM && H5Tget_nmembers(type) == 2);
}

/// The double or pair of doubles to which HDF5 can convert `stored`. Empty if `stored` is not numeric.
std::optional<Handle> get_memory_type(hid_t stored) {
  if (is_real(stored)) return Handle(H5Tcopy(H5T_NATIVE_DOUBLE));
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(stored) == H5T_COMPLEX) return Handle(H5Tcomplex_create(H5T_NATIVE_DOUBLE));
#endif
  if (H5Tget_class(stored) != H5T_COMPOUND) return std::nullopt;
  for (const auto& [real, imaginary] :
       {std::pair{"r", "i"}, {"real", "imag"}, {"re", "im"}, {"Real", "Imaginary"}}) {
    if (H5Tget_member_index(stored, real) < 0 || H5Tget_member_index(stored, imaginary) < 0) continue;
    Handle pair(H5Tcreate(H5T_COMPOUND, 2 * sizeof(double)));
    check(H5Tinsert(pair, real, 0, H5T_NATIVE_DOUBLE));
    check(H5Tinsert(pair, imaginary, sizeof(double), H5T_NATIVE_DOUBLE));
    return pair;
  }
  return std::nullopt;
}

/// Describes a dataset in its stored shape and order.
StoredArray describe_dataset(const File& file, const std::string& path) {
  const Handle dataset = hdf5::open(*file, path);
  const Handle type(H5Dget_type(dataset));
  if (!get_memory_type(type)) {
    const H5T_class_t kind = H5Tget_class(type);
    return {.name = path,
            .non_numeric_type = kind == H5T_STRING ? "text"
                                : kind == H5T_COMPOUND
                                    ? "a table (complex numbers need the parts r, i or real, imag)"
                                    : "of another HDF5 type"};
  }
  const hdf5::Shape shape = hdf5::get_shape(dataset);
  StoredArray array{.name = path,
                    .shape = {shape.begin(), shape.end()},
                    .field = is_real(type) ? Field::real : Field::complex};
  if (H5Sget_simple_extent_type(Handle(H5Dget_space(dataset))) == H5S_NULL) array.shape = {0};
  array.read = [file, path, shape = array.shape, field = array.field] {
    const Handle source = hdf5::open(*file, path);
    std::vector<double> numbers(count_real_values(shape, field));
    if (const std::optional<Handle> target_type = get_memory_type(Handle(H5Dget_type(source)))) {
      read_dataset_values(source, *target_type, field, numbers);
    }
    return numbers;
  };
  return array;
}

/// MATLAB and Octave use column-major order, so HDF5 reports their dimensions reversed.
StoredArray describe_matlab_dataset(const File& file, const std::string& path) {
  StoredArray array = describe_dataset(file, path);
  std::ranges::reverse(array.shape);
  array.order = StoredArray::Order::matlab;
  return array;
}

std::size_t get_element_count(hid_t dataset) {
  return check(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))));
}

/// The dataset names of a sparse matrix's index arrays.
struct SparseNames {
  const char* starts;
  const char* rows;
};

/// The group at `path` is in compressed sparse column format. A zero matrix has no `data` member.
StoredArray describe_sparse_matrix(const File& file, const std::string& path, Index rows, SparseNames names) {
  const Handle group = hdf5::open(*file, path);
  const auto columns = static_cast<Index>(get_element_count(hdf5::open(group, names.starts))) - 1;
  StoredArray array{.name = path, .shape = {rows, columns}, .order = StoredArray::Order::matlab};
  const bool has_entries = hdf5::contains(group, "data");
  const StoredArray entries = has_entries ? describe_dataset(file, path + "/data") : StoredArray{};
  array.non_numeric_type = entries.non_numeric_type;
  array.field = entries.field;
  array.read = [=, shape = array.shape] {
    const Handle source = hdf5::open(*file, path);
    SparseColumns sparse{hdf5::read<std::int64_t>(hdf5::open(source, names.starts)), {}, {}};
    if (has_entries) {
      sparse.rows = hdf5::read<std::int64_t>(hdf5::open(source, names.rows));
      sparse.values = entries.read();
    }
    return expand_sparse(sparse, shape, entries.field);
  };
  return array;
}

/// Empty for a struct, whose fields are separate variables.
std::optional<StoredArray> describe_matlab_variable(const File& file, const std::string& path, hid_t object) {
  const std::string kind = read_string_attribute(object, "MATLAB_class");
  if (kind == "struct" && !is_dataset(object)) return std::nullopt;
  if (kind == "char" || kind == "string") return StoredArray{.name = path, .non_numeric_type = "text"};
  if (kind == "cell") return StoredArray{.name = path, .non_numeric_type = cell_array};
  if (kind != "double" && kind != "single" && kind != "logical" && !kind.starts_with("int") &&
      !kind.starts_with("uint")) {
    return StoredArray{.name = path, .non_numeric_type = "of MATLAB's class " + format_excerpt(kind)};
  }
  // The dataset of an empty array holds its dimensions.
  if (has_attribute(object, "MATLAB_empty")) return StoredArray{.name = path, .non_numeric_type = "empty"};
  if (is_dataset(object)) return describe_matlab_dataset(file, path);
  return describe_sparse_matrix(file, path, hdf5::read_attribute<std::int64_t>(object, "MATLAB_sparse"),
                                {"jc", "ir"});
}

/// A group with the members `type` and `value`.
StoredArray describe_octave_variable(const File& file, const std::string& path, hid_t group) {
  const std::string kind = read_string_dataset(hdf5::open(group, "type"));
  if (kind.ends_with("string")) return {.name = path, .non_numeric_type = "text"};
  if (kind == "cell") return {.name = path, .non_numeric_type = cell_array};
  if (kind.ends_with("struct")) return {.name = path, .non_numeric_type = structure};
  if (!kind.ends_with("matrix") && !kind.ends_with("scalar") && kind != "bool") {
    return {.name = path, .non_numeric_type = "of Octave's type " + format_excerpt(kind)};
  }
  if (has_attribute(group, "OCTAVE_EMPTY_MATRIX")) return {.name = path, .non_numeric_type = "empty"};
  const std::string value = path + "/value";
  StoredArray array = kind.starts_with("sparse")
                          ? describe_sparse_matrix(
                                file, value, hdf5::read<std::int64_t>(hdf5::open(*file, value + "/nr")).at(0),
                                {"cidx", "ridx"})
                          : describe_matlab_dataset(file, value);
  array.name = path;
  return array;
}

/// netCDF stores a dimension without coordinates as a dataset that holds no data.
bool is_netcdf_dimension(hid_t object) {
  return read_string_attribute(object, "NAME").starts_with("This is a netCDF dimension but not");
}

/// Empty for a group that only contains other objects.
std::optional<StoredArray> describe_object(const File& file, const std::string& path) {
  const hid_t opened = H5Oopen(*file, path.c_str(), H5P_DEFAULT);
  if (opened < 0) {
    // A program built on HDF5 1.x cannot even open a dataset of HDF5 2's own complex type.
    return StoredArray{
        .name = path,
        .non_numeric_type = std::format("unreadable by HDF5 {}.{}: a broken link, damage, or a newer type. "
                                        "For complex numbers, store the parts r, i as h5py does",
                                        H5_VERS_MAJOR, H5_VERS_MINOR)};
  }
  const Handle object(opened);
  if (has_attribute(object, "MATLAB_class")) return describe_matlab_variable(file, path, object);
  if (is_netcdf_dimension(object)) return StoredArray{.name = path, .non_numeric_type = "a netCDF dimension"};
  if (is_dataset(object)) return describe_dataset(file, path);
  if (has_attribute(object, "OCTAVE_NEW_FORMAT")) return describe_octave_variable(file, path, object);
  return std::nullopt;
}

/// The paths of all objects, each group before its members.
std::vector<std::string> list_paths(hid_t file) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t, const char* path, const H5L_info_t*, void* collected) -> herr_t {
    static_cast<std::vector<std::string>*>(collected)->emplace_back(path);
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  return paths;
}

File open_file(const std::filesystem::path& path) {
  try {
    return std::make_shared<const Handle>(hdf5::open_file(path));
  } catch (const hdf5::Error& error) {
    throw InvalidInput(std::format("it cannot be read as HDF5 ({})", error.what()));
  }
}

}  // namespace

std::vector<StoredArray> list_hdf5_arrays(const std::filesystem::path& path, const std::string& name) {
  const File file = open_file(path);
  if (!name.empty() && H5Oexists_by_name(*file, name.c_str(), H5P_DEFAULT) > 0) {
    if (const std::optional<StoredArray> named = describe_object(file, name)) return {*named};
  }
  std::vector<StoredArray> arrays;
  for (const std::string& object : list_paths(*file)) {
    // MATLAB stores the contents of cells and objects in these internal groups.
    if (object.starts_with("#refs#") || object.starts_with("#subsystem#")) continue;
    if (!arrays.empty() && object.starts_with(arrays.back().name + "/")) continue;
    if (const std::optional<StoredArray> array = describe_object(file, object)) arrays.push_back(*array);
  }
  return arrays;
}

}  // namespace haarvest
