// Results as plain dicts and NumPy arrays, from which datasets.py makes an xarray.Dataset.
#pragma once

#include <algorithm>
#include <map>

#include "runner/python/bindings/bindings.hpp"
#include "runner/result_file/dataset_writer.hpp"

namespace haarvest::python {

class PythonGroup final : public DatasetWriter {
 public:
  PythonGroup() = default;

  py::dict to_dict() const {
    return py::dict(py::arg("variables") = variables_, py::arg("attributes") = attributes_,
                    py::arg("groups") = groups_);
  }

  void add_dimension(const Label& label, const std::vector<Value>& coordinates) override {
    lengths_[label.name] = std::ssize(coordinates);
    add(label, {label.name}, to_flat_array(coordinates));
  }

  void add_variable(const Label& label, const Names& dimensions, const std::vector<Value>& values) override {
    py::buffer array = to_flat_array(values);
    if (std::ranges::contains(values, Value(integer_fill_value))) {
      array = py::module_::import("numpy").attr("where")(array.attr("__eq__")(integer_fill_value), quiet_nan,
                                                         array);
    }
    add(label, dimensions, array);
  }

  void add_rows(const Label& label, const Names& dimensions, const Row& row) override {
    const py::buffer array = make_empty_array(get_shape(dimensions), Field::real);
    const std::span<double> data = get_double_span(array);
    const auto length = static_cast<std::size_t>(lengths_.at(dimensions.back()));
    for (std::size_t first = 0; first < data.size(); first += length) {
      std::vector<double> values = row(first / length);
      values.resize(length, values.empty() ? quiet_nan : double{values.back()});
      std::ranges::copy(values, data.subspan(first).begin());
    }
    add(label, dimensions, array);
  }

  void add_attribute(const std::string& name, const Value& value) override {
    attributes_[name.c_str()] = value;
  }

  std::unique_ptr<DatasetWriter> add_group(const std::string& name) override {
    auto group = std::make_unique<PythonGroup>();
    groups_[name.c_str()] = group->to_dict();
    return group;
  }

 private:
  template <class T>
  static py::buffer to_typed_array(const std::vector<Value>& values) {
    std::vector<T> numbers(values.size());
    std::ranges::transform(values, numbers.begin(), [](const Value& value) { return std::get<T>(value); });
    return to_numpy(numbers);
  }

  static py::buffer to_flat_array(const std::vector<Value>& values) {
    if (std::holds_alternative<double>(values.front())) return to_typed_array<double>(values);
    if (std::holds_alternative<std::int64_t>(values.front())) return to_typed_array<std::int64_t>(values);
    return py::module_::import("numpy").attr("array")(values, "object");
  }

  std::vector<Index> get_shape(const Names& dimensions) const {
    std::vector<Index> lengths;
    for (const std::string& name : dimensions) lengths.push_back(lengths_.at(name));
    return lengths;
  }

  void add(const Label& label, const Names& dimensions, const py::buffer& array) {
    const py::dict attributes(py::arg("long_name") = label.long_name, py::arg("units") = label.units);
    variables_[label.name.c_str()] =
        py::make_tuple(dimensions, array.attr("reshape")(get_shape(dimensions)), attributes);
  }

  py::dict variables_, attributes_, groups_;
  std::map<std::string, Index> lengths_;
};

}  // namespace haarvest::python
