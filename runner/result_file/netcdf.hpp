// Labelled arrays in an HDF5 group, laid out as netCDF-4 requires.
#pragma once

#include <map>

#include "runner/hdf5/hdf5.hpp"
#include "runner/result_file/dataset_writer.hpp"

namespace haarvest {

class NetcdfGroup final : public DatasetWriter {
 public:
  explicit NetcdfGroup(hdf5::Handle group) : group_(std::move(group)) {}

  void add_dimension(const Label& label, const std::vector<Value>& coordinates) override;
  void add_variable(const Label& label, const Names& dimensions, const std::vector<Value>& values) override;
  /// Only a few rows are in memory at a time.
  void add_rows(const Label& label, const Names& dimensions, const Row& get_row) override;
  void add_attribute(const std::string& name, const Value& value) override;
  std::unique_ptr<DatasetWriter> add_group(const std::string& name) override;

 private:
  hdf5::Shape get_shape(const Names& dimensions) const;
  void write_metadata(hid_t dataset, const Label& label, const Names& dimensions) const;

  hdf5::Handle group_;
  std::map<std::string, hdf5::Handle> scales_;
};

}  // namespace haarvest
