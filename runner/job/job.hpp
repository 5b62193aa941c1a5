// A validated job: a grid of points, in row-major order over its axes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {

struct Axis {
  std::string key;
  std::vector<Value> values;  ///< distinct, and all of the key's declared kind

  bool operator==(const Axis&) const = default;
};

/// The settings that the runner itself reads. A key that the job lacks leaves its default here.
struct JobOptions {
  std::optional<std::string> thresholds_key;  ///< `thresholds`: the axis along which thresholds are searched
  Index max_iterations = 0;                   ///< `iterations`
  std::int64_t trials = 0;
  bool keep_trials = false;
};

struct Job {
  std::vector<Axis> axes;  ///< in the job's order
  /// Every other key that applies, with defaults, `field` and `get_trial_pool` filled in, and all input data.
  Parameters fixed;
  std::string text;                    ///< the contents of the job file; empty if there is none
  std::vector<std::string> overrides;  ///< each "key=value" of the command line, or keyword of Python

  /// Looks the keys up in `fixed`, so call it outside loops over points.
  JobOptions get_options() const;

  /// The number of points.
  std::size_t size() const;
  /// The parameters of one point, with only the arrays that they name.
  Parameters get_point(std::size_t index) const;
  /// Null if `key` is not an axis.
  const Axis* find_axis(std::string_view key) const;
  /// The values of the key's axis, or its one fixed value, or none if the job lacks the key.
  std::vector<Value> get_values(std::string_view key) const;
  /// The difference in point index between neighbours along the axis `key`. 0 if `key` is not an axis.
  std::size_t get_stride(std::string_view key) const;

  /// Convert between a point index and the point's index along each axis.
  std::vector<std::size_t> get_axis_indices(std::size_t index) const;
  std::size_t get_point_index(std::span<const std::size_t> axis_indices) const;

  /// Such as "matrix=wbes ebn0_db=6", for messages.
  std::string format_label(std::size_t index) const;
};

/// The job without the axis `key`: the grid of its curves, or of its thresholds.
Job remove_axis(const Job& job, std::string_view key);

/// Convert between a point index of `job` and the pair of `row`, an index into the grid without the axis
/// `key`, and `axis_index`. If `key` is not an axis, both are the identity.
std::size_t get_row_index(const Job& job, std::string_view key, std::size_t point);
std::size_t get_point_on_axis(const Job& job, std::string_view key, std::size_t row, std::size_t axis_index);

}  // namespace haarvest
