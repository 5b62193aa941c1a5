#include "runner/result_file/layout.hpp"

#include <fftw3.h>

#include <Eigen/Core>
#include <algorithm>
#include <boost/version.hpp>
#include <chrono>
#include <format>
#include <ranges>
#include <set>

#include "haarvest/text/join.hpp"
#include "runner/build_info.hpp"
#include "runner/hdf5/hdf5.hpp"
#include "runner/result_file/pooled.hpp"
#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

using Names = DatasetWriter::Names;

Names list_axis_keys(const Job& job) {
  return {std::from_range, std::views::transform(job.axes, &Axis::key)};
}

Names append_dimension(Names names, const Label& last) {
  names.push_back(last.name);
  return names;
}

std::vector<Value> make_index_range(std::int64_t first, std::int64_t count) {
  return {std::from_range, std::views::iota(first, first + count)};
}

/// `get_source(index)` returns the Source of each point of `grid`.
template <class Source>
void add_variables(DatasetWriter& group, const std::vector<Variable<Source>>& variables, const Job& grid,
                   const auto& get_source) {
  std::vector<Value> values(grid.size());
  for (const Variable<Source>& variable : variables) {
    for (std::size_t p = 0; p < values.size(); ++p) values[p] = variable.get(get_source(p));
    group.add_variable(variable, list_axis_keys(grid), values);
  }
}

void add_traces(DatasetWriter& group, const Job& job, const std::vector<PointView>& points) {
  group.add_dimension(iteration_label, make_index_range(1, job.get_options().max_iterations));
  for (const RowVariable& trace : get_trace_variables()) {
    group.add_rows(trace, append_dimension(list_axis_keys(job), iteration_label),
                   [&](std::size_t p) { return trace.get(points[p]); });
  }
}

void add_quantiles(DatasetWriter& group, const Results& results) {
  group.add_dimension(quantile_label, {quantile_probabilities.begin(), quantile_probabilities.end()});
  group.add_rows(mse_quantiles_label, append_dimension(list_axis_keys(results.job), quantile_label),
                 [&](std::size_t p) { return compute_mse_quantiles(results.point_statistics[p]); });
}

void add_worst_trials(DatasetWriter& group, const Results& results) {
  std::vector<Value> indices;
  for (const TrialStatistics& stats : results.point_statistics) {
    for (std::size_t rank = 0; rank < TrialStatistics::max_worst_trials; ++rank)
      indices.emplace_back(get_worst_trial(stats, rank));
  }
  group.add_dimension(worst_label, make_index_range(1, TrialStatistics::max_worst_trials));
  group.add_variable(worst_trials_label, append_dimension(list_axis_keys(results.job), worst_label), indices);
}

void add_trial_records(DatasetWriter& group, const Job& job, const std::vector<PointView>& points) {
  std::size_t length = 0;
  for (const PointView& point : points) length = std::max(length, point.statistics.trial_records.size());
  if (length == 0) return;
  group.add_dimension(trial_label, make_index_range(0, static_cast<std::int64_t>(length)));
  for (const RowVariable& variable : get_trial_variables()) {
    group.add_rows(variable, append_dimension(list_axis_keys(job), trial_label), [&](std::size_t p) {
      std::vector<double> row = variable.get(points[p]);
      if (!row.empty()) row.resize(length, quiet_nan);
      return row;
    });
  }
}

void add_thresholds(DatasetWriter& root, const Results& results, const std::string& key) {
  const std::vector<Thresholds> thresholds = get_thresholds(results);
  std::vector<Variable<Thresholds>> variables = get_threshold_variables();
  for (Variable<Thresholds>& variable : variables) {
    variable.long_name += " of " + key;
    variable.units = make_key_label(key).units;
  }
  add_variables(root, variables, remove_axis(results.job, key), [&](std::size_t p) { return thresholds[p]; });
}

void add_points(DatasetWriter& group, const Results& results) {
  const Job& job = results.job;
  for (const Axis& axis : job.axes) group.add_dimension(make_key_label(axis.key), axis.values);
  const std::vector<PointView> points = make_point_views(results);
  add_variables(group, list_point_variables(results), job, [&](std::size_t p) -> auto& { return points[p]; });
  add_traces(group, job, points);
  add_quantiles(group, results);
  add_trial_records(group, job, points);
  if (const auto key = job.get_options().thresholds_key) add_thresholds(group, results, *key);
}

/// The group has the root's dimensions in order, with the fine grid replacing the refined axis. That
/// dimension needs its own name, since xarray rejects a tree in which one name has two lengths.
void add_curves(DatasetWriter& group, const Job& job, const Curves& curves) {
  if (curves.predictions.empty()) return;
  const std::vector<Value> values(curves.values.begin(), curves.values.end());
  Job fine = job;
  for (Axis& axis : fine.axes) {
    Label label = make_key_label(axis.key);
    if (axis.key == curves.key) axis = {fine_dimension, values};
    label.name = axis.key;
    group.add_dimension(label, axis.values);
  }
  group.add_variable(make_key_label(curves.key), {fine_dimension}, values);
  group.add_attribute("axis", curves.key);
  group.add_attribute("coordinates", curves.key);

  const std::size_t stride = fine.get_stride(fine_dimension);
  const std::size_t length = curves.values.size();
  add_variables(group, get_theory_variables(), fine, [&](std::size_t p) -> const Prediction& {
    const std::size_t curve = get_row_index(fine, fine_dimension, p);
    return curves.predictions.at(curve * length + p / stride % length);
  });
}

std::string format_library_versions() {
#ifdef EIGEN_VERSION_STRING  // since Eigen 5, which has a new version scheme
  const std::string eigen = EIGEN_VERSION_STRING;
#else
  const std::string eigen = std::format("3.{}.{}", EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
#endif
  return std::format("Boost {}.{}, Eigen {}, {}, HDF5 {}.{}.{}", BOOST_VERSION / 100000,
                     BOOST_VERSION / 100 % 1000, eigen, static_cast<const char*>(fftw_version), H5_VERS_MAJOR,
                     H5_VERS_MINOR, H5_VERS_RELEASE);
}

void add_attributes(DatasetWriter& root, const Results& results) {
  std::set<std::string> used_names;
  const auto add_once = [&](const std::string& name, const Value& value) {
    // The key of a user-defined component may collide with a built-in attribute.
    if (used_names.insert(name).second) root.add_attribute(name, value);
  };
  add_once("format_version", format_version);
  add_once("theory_revision", std::int64_t{results.theory_revision});
  for (const auto& [key, value] : results.job.fixed.values) add_once(key, value);
  add_once("job", results.job.text);
  if (!results.job.overrides.empty()) add_once("overrides", join(results.job.overrides, "\n"));
  if (!results.pooled_seeds.empty()) add_once("pooled_seeds", join(results.pooled_seeds, " "));
  add_once("version", build_info::version);
  add_once("commit", build_info::commit);
  add_once("compiler", build_info::compiler);
  add_once("instruction_set", build_info::instruction_set);
  add_once("libraries", format_library_versions());
  if (!results.provenance.mpi_library.empty()) add_once("mpi_library", results.provenance.mpi_library);
  add_once("ranks", results.provenance.ranks);
  add_once("created", results.provenance.created);
  add_once("modified", format_current_time());
}

}  // namespace

void write_layout(const Results& results, DatasetWriter& root) {
  add_attributes(root, results);
  add_points(root, results);
  add_worst_trials(root, results);
  if (const auto curves = root.add_group("curves")) add_curves(*curves, results.job, results.curves);
  if (results.job.find_axis("seed") == nullptr) return;
  if (const auto pooled = root.add_group("pooled")) add_points(*pooled, pool_seeds(results));
}

std::string format_current_time() {
  return std::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
}

}  // namespace haarvest
