// NumPy's NPY, as numpy.lib.format describes it, and NPZ, which is a zip archive of such files.
#include <zip.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <format>
#include <fstream>
#include <memory>

#include "runner/input/stored_array.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

/// Returns the given number of bytes from a stream, or throws.
using ByteReader = std::function<std::string(std::size_t)>;

[[noreturn]] void throw_truncated() { throw InvalidInput("it is truncated: copy or save it again"); }

void require_header(bool condition) {
  if (!condition) throw InvalidInput("its NPY header is damaged");
}

template <class Stored>
double from_bytes(const char* bytes) {
  Stored number{};
  std::memcpy(&number, bytes, sizeof number);
  return static_cast<double>(number);
}

/// IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
double from_half(const char* bytes) {
  const auto bits = static_cast<unsigned>(from_bytes<std::uint16_t>(bytes));
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const double fraction = bits & 1023U;
  if (exponent == 31) return fraction == 0 ? infinity : quiet_nan;
  const double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15U == 0 ? size : -size;
}

struct NumpyType {
  std::string_view code;
  std::size_t bytes;  ///< per real component
  double (*convert)(const char*);
};

constexpr std::array<NumpyType, 14> numpy_types = {{
    {"b1", 1, from_bytes<std::uint8_t>},
    {"i1", 1, from_bytes<std::int8_t>},
    {"u1", 1, from_bytes<std::uint8_t>},
    {"i2", 2, from_bytes<std::int16_t>},
    {"u2", 2, from_bytes<std::uint16_t>},
    {"i4", 4, from_bytes<std::int32_t>},
    {"u4", 4, from_bytes<std::uint32_t>},
    {"i8", 8, from_bytes<std::int64_t>},
    {"u8", 8, from_bytes<std::uint64_t>},
    {"f2", 2, from_half},
    {"f4", 4, from_bytes<float>},
    {"f8", 8, from_bytes<double>},
    {"c8", 4, from_bytes<float>},
    {"c16", 8, from_bytes<double>},
}};

/// The header is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (4, 6), }.
std::string read_header(const ByteReader& read_bytes, std::uintmax_t& remaining_bytes) {
  constexpr std::size_t max_header_bytes = 1U << 20U;
  const std::string start = read_bytes(8);
  require_header(start.starts_with("\x93NUMPY") && start[6] >= 1 && start[6] <= 3);
  const std::string length_bytes = read_bytes(start[6] == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t i = length_bytes.size(); i-- > 0;)
    length = length << 8U | static_cast<unsigned char>(length_bytes[i]);
  require_header(length <= max_header_bytes);
  remaining_bytes -= std::min<std::uintmax_t>(remaining_bytes, start.size() + length_bytes.size() + length);
  return read_bytes(length);
}

/// The suffix of `header` that starts at the value of `key`.
std::string_view find_header_value(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  require_header(colon != std::string_view::npos);
  return trim(header.substr(colon + 1));
}

std::vector<Index> parse_shape(std::string_view tuple) {
  require_header(tuple.starts_with('(') && tuple.contains(')'));
  std::vector<std::string_view> extents = split(tuple.substr(1, tuple.find(')') - 1), ",");
  if (extents.back().empty()) extents.pop_back();
  std::vector<Index> shape;
  for (std::string_view extent : extents) {
    if (extent.ends_with('L')) extent.remove_suffix(1);  // Python 2
    shape.push_back(parse_integer(extent).value_or(-1));
    require_header(shape.back() >= 0);
  }
  return shape;
}

std::string describe_non_numeric_type(std::string_view code) {
  if (code.starts_with('O')) return "pickled Python objects, such as a dict or a ragged list";
  if (code.starts_with('U') || code.starts_with('S')) return "text";
  return std::format("of the NumPy type {}", format_excerpt(code));
}

std::vector<double> read_numbers(const ByteReader& read_bytes, const NumpyType& type, bool swapped,
                                 std::size_t count) {
  constexpr std::size_t block_length = 1U << 16U;
  std::vector<double> numbers;
  numbers.reserve(count);
  while (numbers.size() < count) {
    std::string block = read_bytes(std::min(block_length, count - numbers.size()) * type.bytes);
    for (char* bytes = block.data(); bytes != block.data() + block.size(); bytes += type.bytes) {
      if (swapped) std::reverse(bytes, bytes + type.bytes);
      numbers.push_back(type.convert(bytes));
    }
  }
  return numbers;
}

/// `open` returns a reader at the start of an NPY file of `bytes` bytes.
StoredArray describe_npy(const std::string& name, const std::function<ByteReader()>& open,
                         std::uintmax_t bytes) {
  const std::string header = read_header(open(), bytes);
  const std::string_view description = find_header_value(header, "descr");
  if (description.starts_with('[')) return {.name = name, .non_numeric_type = "a structured array"};
  // Such as '<f8', whose first character is the byte order.
  const std::vector<std::string_view> quoted = split(description, "'\"");
  require_header(quoted.size() > 2 && quoted[1].find_first_of("<>|=") == 0);
  const std::string_view code = quoted[1].substr(1);
  const auto* type = std::ranges::find(numpy_types, code, &NumpyType::code);
  if (type == numpy_types.end()) return {.name = name, .non_numeric_type = describe_non_numeric_type(code)};
  const bool swapped = quoted[1].starts_with(std::endian::native == std::endian::little ? '>' : '<');

  const std::string_view fortran = find_header_value(header, "fortran_order");
  require_header(fortran.starts_with("True") || fortran.starts_with("False"));
  StoredArray array{.name = name,
                    .shape = parse_shape(find_header_value(header, "shape")),
                    .field = code.starts_with('c') ? Field::complex : Field::real};
  if (fortran.starts_with("True")) array.order = StoredArray::Order::column_major;
  array.read = [=, shape = array.shape, field = array.field] {
    const std::size_t count = count_real_values(shape, field);
    if (bytes < count * type->bytes) throw_truncated();
    if (bytes > count * type->bytes) {
      throw InvalidInput("more bytes follow its array. To keep several arrays in one file, use numpy.savez");
    }
    const ByteReader read_bytes = open();
    std::uintmax_t ignored = 0;
    read_header(read_bytes, ignored);
    return read_numbers(read_bytes, *type, swapped, count);
  };
  return array;
}

[[noreturn]] void throw_archive_error(const char* reason) {
  throw InvalidInput(std::format("it is a damaged or truncated zip archive ({})", reason));
}

std::shared_ptr<zip_t> open_archive(const std::filesystem::path& path) {
  int code = 0;
  if (zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code)) return {archive, zip_discard};
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw_archive_error(reason.c_str());
}

ByteReader open_member(const std::shared_ptr<zip_t>& archive, const zip_stat_t& member) {
  zip_file_t* opened = zip_fopen_index(archive.get(), member.index, 0);
  if (opened == nullptr) throw_archive_error(zip_strerror(archive.get()));
  const std::shared_ptr<zip_file_t> file(opened, [archive](zip_file_t* handle) { zip_fclose(handle); });
  return [file, remaining = std::make_shared<zip_uint64_t>(member.size)](std::size_t count) {
    if (count > *remaining) throw_truncated();
    *remaining -= count;
    std::string bytes(count, '\0');
    const zip_int64_t bytes_read = zip_fread(file.get(), bytes.data(), count);
    // libzip verifies the checksum only on a read past the end.
    char extra_byte = 0;
    if (bytes_read != std::ssize(bytes) || (*remaining == 0 && zip_fread(file.get(), &extra_byte, 1) != 0)) {
      throw_archive_error(zip_file_strerror(file.get()));
    }
    return bytes;
  };
}

}  // namespace

std::vector<StoredArray> list_npy_arrays(const std::filesystem::path& path) {
  const auto open = [path]() -> ByteReader {
    return [file = std::make_shared<std::ifstream>(path, std::ios::binary)](std::size_t count) {
      std::string bytes(count, '\0');
      if (!file->read(bytes.data(), std::ssize(bytes))) throw_truncated();
      return bytes;
    };
  };
  return {describe_npy("", open, file_size(path))};
}

std::vector<StoredArray> list_npz_arrays(const std::filesystem::path& path) {
  const std::shared_ptr<zip_t> archive = open_archive(path);
  std::vector<StoredArray> arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, 0, &member) != 0)
      throw_archive_error(zip_strerror(archive.get()));
    std::string name = member.name;
    if (!name.ends_with(".npy")) continue;
    name.resize(name.rfind('.'));
    arrays.push_back(describe_npy(name, [=] { return open_member(archive, member); }, member.size));
  }
  if (arrays.empty()) {
    throw InvalidInput(
        "it is a zip archive without NumPy arrays. Save a spreadsheet as CSV, and a tensor with numpy.save");
  }
  const auto has_array = [&](const char* name) {
    return std::ranges::contains(arrays, name, &StoredArray::name);
  };
  if (has_array("format") && has_array("shape") && has_array("data")) {
    throw InvalidInput("it holds the parts of a SciPy sparse matrix: save H.toarray() instead");
  }
  return arrays;
}

}  // namespace haarvest
