#include "runner/job/job.hpp"

#include <algorithm>

namespace haarvest {

JobOptions Job::get_options() const {
  JobOptions options;
  if (fixed.has("thresholds")) options.thresholds_key = fixed.get_string("thresholds");
  if (fixed.has("iterations")) options.max_iterations = fixed.get_integer("iterations");
  if (fixed.has("trials")) options.trials = fixed.get_integer("trials");
  options.keep_trials = fixed.has("keep_trials") && fixed.get_string("keep_trials") == "true";
  return options;
}

std::size_t Job::size() const {
  std::size_t points = 1;
  for (const Axis& axis : axes) points *= axis.values.size();
  return points;
}

Parameters Job::get_point(std::size_t index) const {
  Parameters parameters{fixed.values};
  const std::vector<std::size_t> indices = get_axis_indices(index);
  for (std::size_t a = 0; a < axes.size(); ++a) parameters.values[axes[a].key] = axes[a].values[indices[a]];
  for (const auto& [key, value] : parameters.values) {
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) continue;
    if (const auto array = fixed.arrays.find(*text); array != fixed.arrays.end()) {
      parameters.arrays.insert(*array);
    }
  }
  return parameters;
}

const Axis* Job::find_axis(std::string_view key) const {
  const auto it = std::ranges::find(axes, key, &Axis::key);
  return it == axes.end() ? nullptr : &*it;
}

std::vector<Value> Job::get_values(std::string_view key) const {
  if (const Axis* key_axis = find_axis(key)) return key_axis->values;
  const auto it = fixed.values.find(key);
  if (it == fixed.values.end()) return {};
  return {it->second};
}

std::size_t Job::get_stride(std::string_view key) const {
  std::size_t result = 0;
  for (const Axis& axis : axes) result = axis.key == key ? 1 : result * axis.values.size();
  return result;
}

std::vector<std::size_t> Job::get_axis_indices(std::size_t index) const {
  std::vector<std::size_t> indices(axes.size());
  for (std::size_t a = axes.size(); a-- > 0;) {
    indices[a] = index % axes[a].values.size();
    index /= axes[a].values.size();
  }
  return indices;
}

std::size_t Job::get_point_index(std::span<const std::size_t> axis_indices) const {
  std::size_t flat = 0;
  for (std::size_t a = 0; a < axes.size(); ++a) flat = flat * axes[a].values.size() + axis_indices[a];
  return flat;
}

std::string Job::format_label(std::size_t index) const {
  std::string text;
  const std::vector<std::size_t> indices = get_axis_indices(index);
  for (std::size_t a = 0; a < axes.size(); ++a) {
    text += (a == 0 ? "" : " ") + axes[a].key + "=" + to_string(axes[a].values[indices[a]]);
  }
  return text;
}

Job remove_axis(const Job& job, std::string_view key) {
  Job reduced = job;
  std::erase_if(reduced.axes, [&](const Axis& axis) { return axis.key == key; });
  return reduced;
}

std::size_t get_row_index(const Job& job, std::string_view key, std::size_t point) {
  const std::size_t stride = job.get_stride(key);
  if (stride == 0) return point;
  return point / (stride * job.find_axis(key)->values.size()) * stride + point % stride;
}

std::size_t get_point_on_axis(const Job& job, std::string_view key, std::size_t row, std::size_t axis_index) {
  const std::size_t stride = job.get_stride(key);
  if (stride == 0) return row;
  return (row / stride * job.find_axis(key)->values.size() + axis_index) * stride + row % stride;
}

}  // namespace haarvest
