// The interface of the readers of all binary formats: they list a file's arrays before reading one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {

struct StoredArray {
  enum class Order {
    row_major,     ///< the last index varies fastest, as in C
    column_major,  ///< the first index varies fastest, as in Fortran
    matlab,        ///< column-major, and the last index selects a matrix of a stack
  };

  std::string name;
  /// Describes a non-numeric variable, such as "text". Empty for a numeric one.
  std::string non_numeric_type = {};
  std::vector<Index> shape = {};  ///< as the writing program reports it
  Field field = Field::real;
  Order order = Order::row_major;
  /// The numbers in the stored order, with complex ones as pairs. Check `shape` against the limit first.
  std::function<std::vector<double>()> read = {};
};

// Each lists a file's arrays. They and `read` throw std::runtime_error for a corrupt file.
std::vector<StoredArray> list_mat_arrays(const std::filesystem::path& path);
std::vector<StoredArray> list_npy_arrays(const std::filesystem::path& path);
std::vector<StoredArray> list_npz_arrays(const std::filesystem::path& path);
/// Also MAT v7.3 and Octave's HDF5. If the file has an array at the path `name`, only that one is listed.
std::vector<StoredArray> list_hdf5_arrays(const std::filesystem::path& path, const std::string& name);

/// The number of real values in an array whose shape has passed `check_shape`.
std::size_t count_real_values(const std::vector<Index>& shape, Field field);

/// Reads the array into row-major order, with the matrices of a stack along the first index.
Array read_row_major(const StoredArray& stored);

/// Compressed sparse column format: column c has the entries in [starts[c], starts[c + 1]).
struct SparseColumns {
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> rows;
  std::vector<double> values;
};

/// All entries of `sparse`, in column-major order.
std::vector<double> expand_sparse(const SparseColumns& sparse, const std::vector<Index>& shape, Field field);

// Descriptions of non-numeric types that several formats share, each with a remedy.
inline constexpr const char* cell_array = "a cell array (cat(3, C{:}) makes a stack of its matrices)";
inline constexpr const char* structure = "a struct (save -struct stores each field as a variable)";

}  // namespace haarvest
