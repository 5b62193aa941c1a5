#include "runner/hdf5/checked.hpp"
#include "runner/result_file/state.hpp"
#include "runner/result_file/typed_values.hpp"

namespace haarvest {
namespace {

using hdf5::Handle;
using Strings = std::vector<std::string>;
using Integers = std::vector<std::int64_t>;

void write_key(hid_t group, const std::string& key, const std::vector<Value>& values) {
  visit_typed_values(values, [&](const auto& typed) { write_checked(group, key, typed); });
}

std::vector<Value> read_key(hid_t group, const std::string& key) {
  const auto to_values = [](const auto& typed) { return std::vector<Value>(typed.begin(), typed.end()); };
  switch (get_checked_type_class(group, key)) {
    case H5T_INTEGER:
      return to_values(read_checked<std::int64_t>(group, key));
    case H5T_FLOAT:
      return to_values(read_checked<double>(group, key));
    default:
      return to_values(read_checked<std::string>(group, key));
  }
}

// Groups are numbered, since an array's name (a path or a table's name) may be invalid as a group name.
std::string make_array_group_name(std::size_t index) { return "array_" + std::to_string(index); }

void write_array(hid_t group, const Array& array) {
  write_checked(group, "shape", Integers(array.shape.begin(), array.shape.end()));
  write_checked(group, "complex", Integers{array.field == Field::complex ? 1 : 0});
  write_checked(group, "values", array.values);
}

Array read_array(hid_t group) {
  const Integers shape = read_checked<std::int64_t>(group, "shape");
  return {.shape = {shape.begin(), shape.end()},
          .values = read_checked<double>(group, "values"),
          .field = read_checked<std::int64_t>(group, "complex").at(0) == 1 ? Field::complex : Field::real};
}

}  // namespace

void write_job_state(hid_t group, const Job& job) {
  Strings axes;
  Strings fixed;
  Strings arrays;
  const Handle values = hdf5::create_group(group, "values");
  for (const Axis& axis : job.axes) {
    axes.push_back(axis.key);
    write_key(values, axis.key, axis.values);
  }
  for (const auto& [key, value] : job.fixed.values) {
    fixed.push_back(key);
    write_key(values, key, {value});
  }
  for (const auto& [name, array] : job.fixed.arrays) {
    write_array(hdf5::create_group(group, make_array_group_name(arrays.size())), *array);
    arrays.push_back(name);
  }
  write_checked(group, "axes", axes);
  write_checked(group, "fixed", fixed);
  write_checked(group, "arrays", arrays);
  write_checked(group, "text", Strings{job.text});
  write_checked(group, "overrides", job.overrides);
}

Job read_job_state(hid_t group) {
  const auto read_strings = [&](const char* name) { return read_checked<std::string>(group, name); };
  Job job;
  const Handle values = hdf5::open(group, "values");
  for (const std::string& key : read_strings("axes")) job.axes.push_back({key, read_key(values, key)});
  for (const std::string& key : read_strings("fixed")) job.fixed.values[key] = read_key(values, key).at(0);
  for (const std::string& name : read_strings("arrays")) {
    const Handle array = hdf5::open(group, make_array_group_name(job.fixed.arrays.size()));
    job.fixed.arrays.emplace(name, std::make_shared<const Array>(read_array(array)));
  }
  job.text = read_strings("text").at(0);
  job.overrides = read_strings("overrides");
  return job;
}

}  // namespace haarvest
