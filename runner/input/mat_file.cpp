// Reads MAT files of versions 5 to 7 through matio. Version 7.3 is HDF5.
#include <matio.h>

#include <algorithm>
#include <array>
#include <format>
#include <fstream>
#include <memory>
#include <utility>

#include "runner/input/stored_array.hpp"

namespace haarvest {
namespace {

using Variable = std::shared_ptr<matvar_t>;

/// matio reports some errors only to its log, and returns uninitialized values.
std::string& get_logged_error() {
  thread_local std::string error_message;
  return error_message;
}

void log_error(int level, const char* message) {
  const bool is_error = level == (MATIO_LOG_LEVEL_ERROR) || level == (MATIO_LOG_LEVEL_CRITICAL);
  if (is_error && get_logged_error().empty()) get_logged_error() = message;
}

void require_success(bool succeeded) {
  const std::string error_message = std::exchange(get_logged_error(), "");
  if (succeeded && error_message.empty()) return;
  throw InvalidInput("it is a damaged MAT file" + (error_message.empty() ? "" : " (" + error_message + ")"));
}

/// matio does not always detect truncation. After the header, each variable's tag gives its length.
void require_complete_file(const std::filesystem::path& path) {
  constexpr std::uintmax_t header_bytes = 128;
  std::ifstream file(path, std::ios::binary);
  const bool big_endian = file.seekg(header_bytes - 2).get() == 'M';
  const std::uintmax_t size = file_size(path);
  std::uintmax_t end = header_bytes;
  std::array<char, 8> tag{};
  while (end < size && file.seekg(static_cast<std::streamoff>(end)).read(tag.data(), tag.size())) {
    std::uintmax_t length = 0;
    for (std::size_t i = 0; i < 4; ++i) {
      length = length << 8U | static_cast<unsigned char>(tag[big_endian ? 4 + i : 7 - i]);
    }
    end += tag.size() + length;
  }
  if (end != size) throw InvalidInput("it is a truncated MAT file: copy or save it again");
}

template <class Stored>
void convert(const void* data, std::vector<double>& numbers, std::size_t component,
             std::size_t real_dimensions) {
  const auto* stored = static_cast<const Stored*>(data);
  for (std::size_t i = 0; i < numbers.size() / real_dimensions; ++i)
    numbers[i * real_dimensions + component] = static_cast<double>(stored[i]);
}

auto get_converter(matio_types type) {
  switch (type) {
    case MAT_T_DOUBLE:
      return convert<double>;
    case MAT_T_SINGLE:
      return convert<float>;
    case MAT_T_INT8:
      return convert<std::int8_t>;
    case MAT_T_UINT8:
      return convert<std::uint8_t>;
    case MAT_T_INT16:
      return convert<std::int16_t>;
    case MAT_T_UINT16:
      return convert<std::uint16_t>;
    case MAT_T_INT32:
      return convert<std::int32_t>;
    case MAT_T_UINT32:
      return convert<std::uint32_t>;
    case MAT_T_INT64:
      return convert<std::int64_t>;
    case MAT_T_UINT64:
      return convert<std::uint64_t>;
    default:
      throw InvalidInput(
          std::format("it is a damaged MAT file: unknown data type {}", static_cast<int>(type)));
  }
}

/// Converts `count` entries. matio stores the real and imaginary parts separately.
std::vector<double> convert_entries(const matvar_t& variable, const void* data, std::size_t count) {
  if (count == 0) return {};
  require_success(data != nullptr);
  std::vector<const void*> components = {data};
  if (variable.isComplex != 0) {
    const auto* split = static_cast<const mat_complex_split_t*>(data);
    components = {split->Re, split->Im};
  }
  std::vector<double> numbers(count * components.size());
  for (std::size_t component = 0; component < components.size(); ++component) {
    require_success(components[component] != nullptr);
    get_converter(variable.data_type)(components[component], numbers, component, components.size());
  }
  return numbers;
}

std::vector<double> read_numbers(mat_t* file, matvar_t& variable, const std::vector<Index>& shape,
                                 Field field) {
  require_success(Mat_VarReadDataAll(file, &variable) == 0 && variable.data != nullptr);
  if (variable.class_type != MAT_C_SPARSE) {
    std::vector<double> numbers =
        convert_entries(variable, variable.data, count_real_values(shape, Field::real));
    // Octave flags a sparse logical matrix as dense, so its indices would be read as entries.
    if (variable.isLogical != 0 && std::ranges::any_of(numbers, [](double value) { return value > 1; })) {
      throw InvalidInput(
          "it is logical, but holds more than 0 and 1. In Octave, save a sparse one as double(H)");
    }
    return numbers;
  }
  const auto& sparse = *static_cast<const mat_sparse_t*>(variable.data);
  return expand_sparse({.starts = {sparse.jc, sparse.jc + sparse.njc},
                        .rows = {sparse.ir, sparse.ir + sparse.nir},
                        .values = convert_entries(variable, sparse.data, sparse.ndata)},
                       shape, field);
}

std::string describe_non_numeric_type(matio_classes kind) {
  if (kind == MAT_C_SPARSE || (kind >= MAT_C_DOUBLE && kind <= MAT_C_UINT64)) return "";
  if (kind == MAT_C_CHAR) return "text";
  if (kind == MAT_C_CELL) return cell_array;
  return kind == MAT_C_STRUCT ? structure : "an object";
}

StoredArray describe_variable(const std::shared_ptr<mat_t>& file, const Variable& variable) {
  StoredArray array{.name = variable->name,
                    .non_numeric_type = describe_non_numeric_type(variable->class_type)};
  if (!array.non_numeric_type.empty()) return array;
  require_success(variable->dims != nullptr);
  array.shape = {variable->dims, variable->dims + variable->rank};
  array.field = variable->isComplex != 0 ? Field::complex : Field::real;
  array.order = StoredArray::Order::matlab;
  array.read = [file, variable, shape = array.shape, field = array.field] {
    return read_numbers(file.get(), *variable, shape, field);
  };
  return array;
}

}  // namespace

std::vector<StoredArray> list_mat_arrays(const std::filesystem::path& path) {
  require_complete_file(path);
  // Later versions of matio make the message const.
  Mat_LogInitFunc("haarvest", [](int level, auto* message) { log_error(level, message); });
  const std::shared_ptr<mat_t> file(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
  require_success(file != nullptr);
  std::vector<StoredArray> arrays;
  while (const Variable variable{Mat_VarReadNextInfo(file.get()), Mat_VarFree}) {
    // An unnamed variable is MATLAB's internal record of the file's objects.
    if (variable->name != nullptr && *variable->name != '\0')
      arrays.push_back(describe_variable(file, variable));
  }
  require_success(true);
  return arrays;
}

}  // namespace haarvest
