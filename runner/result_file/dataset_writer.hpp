// An interface for writing named arrays over named dimensions, to a file or to an xarray Dataset.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {

/// The fill value of integer variables. Readers show it as NaN.
inline constexpr std::int64_t integer_fill_value = -1;

struct Label {
  std::string name;
  std::string long_name;
  std::string units = "1";
};

class DatasetWriter {
 public:
  using Names = std::vector<std::string>;
  using Row = std::function<std::vector<double>(std::size_t)>;

  virtual ~DatasetWriter() = default;

  virtual void add_dimension(const Label& label, const std::vector<Value>& coordinates) = 0;

  /// `get_values` have one type, and are in row-major order.
  virtual void add_variable(const Label& label, const Names& dimensions,
                            const std::vector<Value>& values) = 0;

  /// `get_row(index)` returns the values along the last dimension, for each flat index over the others. A
  /// short row is padded with its last value, and an empty one with NaN.
  virtual void add_rows(const Label& label, const Names& dimensions, const Row& get_row) = 0;

  /// As in netCDF, the attribute `coordinates` names a variable that is a coordinate of the others.
  virtual void add_attribute(const std::string& name, const Value& value) = 0;

  /// The new group declares its own dimensions. Null if the writer skips this group.
  virtual std::unique_ptr<DatasetWriter> add_group(const std::string& name) = 0;
};

}  // namespace haarvest
