#include <algorithm>
#include <format>
#include <map>
#include <print>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/fft/fft_wisdom.hpp"
#include "runner/commands/command.hpp"
#include "runner/hdf5/hdf5.hpp"
#include "runner/job_file/read_job.hpp"
#include "runner/merge/grid_matcher.hpp"

namespace haarvest {
namespace {

/// Enough for 8192 by 8192 complex entries.
constexpr double max_matrix_bytes = 1 << 30;

/// A selection may also name a fixed key, so that one command line works on a file and on a merge of it.
std::size_t select_point(const Job& job, const std::vector<std::string>& selections) {
  std::map<std::string, std::size_t> selected_indices;
  for (const std::string& selection : selections) {
    const auto [key, requested] = parse_assignment(selection);
    const std::vector<Value> values = job.get_values(key);
    if (values.empty()) throw InvalidInput(std::format("the file has no `{}`", key));
    const auto canonicalize = [&job, &name = key](const Value& value) {
      // Two names for equal arrays are distinct points, so they are compared by name.
      return refers_to_array(job, name, value) ? value : get_identity(job, name, value);
    };
    const auto it = std::ranges::find(values, canonicalize(requested.front()), canonicalize);
    if (requested.size() > 1 || it == values.end() ||
        !selected_indices.emplace(key, it - values.begin()).second) {
      throw InvalidInput(
          std::format("{}: choose one value of `{}` from {}", selection, key, format_values(values)));
    }
  }
  std::vector<std::size_t> axis_indices;
  std::string missing;
  for (const auto& [key, values] : job.axes) {
    if (values.size() > 1 && !selected_indices.contains(key))
      missing += std::format("\n  {}= one of {}", key, format_values(values));
    axis_indices.push_back(selected_indices[key]);
  }
  if (!missing.empty()) throw InvalidInput("select the point to replay by adding" + missing);
  return job.get_point_index(axis_indices);
}

void check_same_revisions(const PointSetup& stored, const Model& model) {
  const std::vector<RevisionChange> changes =
      find_revision_changes(stored.revisions, Revisions(get_revisions(model)));
  if (changes.empty()) return;
  throw InvalidInput(std::format(
      "{} since the stored trials were run, so a replay would not be the same trial. Replay with the program "
      "that ran them, or run the job again with -o or --overwrite",
      format_revision_change(changes.front())));
}

void check_matrix_size(const Model& model) {
  const double bytes = static_cast<double>(model.inputs) * static_cast<double>(model.outputs) *
                       get_dimensions(model.field) * sizeof(double);
  if (bytes <= max_matrix_bytes) return;
  constexpr double gibibyte = 1 << 30;
  throw InvalidInput(
      std::format("H is too large to write: {} by {} entries take {:.1f} GiB, and the limit is {} GiB. "
                  "Replay a point with fewer `inputs`",
                  model.outputs, model.inputs, bytes / gibibyte, max_matrix_bytes / gibibyte));
}

void write_array(hid_t file, const char* name, const Array& array) {
  const hdf5::Handle type =
      array.field == Field::complex ? hdf5::make_complex_type() : hdf5::Handle(H5Tcopy(H5T_NATIVE_DOUBLE));
  const hdf5::Handle space = hdf5::make_space({array.shape.begin(), array.shape.end()});
  const hdf5::Handle dataset(H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  hdf5::check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.values.data()));
}

void write_replay(const std::filesystem::path& path, const Replay& replay, const Model& model,
                  std::int64_t trial) {
  hdf5::Handle file = hdf5::create_file(path);
  write_array(file, "H", replay.matrix);
  write_array(file, "x", replay.x);
  write_array(file, "y", replay.y);
  write_array(file, "estimate", replay.estimate);
  const TrialResult& result = replay.outcome;
  hdf5::write(file, "mse_trace", {result.mse.size()}, result.mse);
  if (model.prior->bits() > 0)
    hdf5::write(file, "bit_errors_trace", {result.bit_errors.size()}, result.bit_errors);

  auto attributes = model.parameters.values;
  attributes["noise_variance"] = replay.noise_variance;
  attributes["trial"] = trial;
  attributes["diverged"] = std::int64_t{result.diverged ? 1 : 0};
  attributes["unconverged"] = std::int64_t{result.unconverged ? 1 : 0};
  for (const auto& attribute : attributes) {
    std::visit([&](const auto& value) { hdf5::write_attribute(file, attribute.first, value); },
               attribute.second);
  }
  file.close_file();
}

}  // namespace

int execute_replay(const ReplayOptions& options) {
  const Results results = read_results(options.file, Traces::skip);
  if (!results.pooled_seeds.empty()) {
    throw InvalidInput(std::format(
        "{} is pooled over `seed`, so its trials have no indices: replay from the file of one seed",
        options.file.string()));
  }
  const std::size_t point = select_point(results.job, options.selections);
  const Model model = make_model(results.job.get_point(point));
  if (results.point_statistics[point].trials > 0) check_same_revisions(results.setups[point], model);
  check_matrix_size(model);
  const Output output(options.output);
  output.check_overwrite(options.overwrite, {options.file});

  if (const std::int64_t trial_count = results.point_statistics[point].trials; options.trial >= trial_count) {
    std::println(stderr, "The point has {} trials, counted from 0, so trial {} is not in its results.",
                 trial_count, options.trial);
  }
  if (!results.wisdom.empty() && !import_wisdom(results.wisdom)) {
    std::println(stderr, "The file's FFT plans are from another build of FFTW, so rounding may differ.");
  }
  const Replay replay = make_experiment(model)->replay(options.trial);
  const auto replaced = output.request_backup();
  output.replace(
      [&](const std::filesystem::path& path) { write_replay(path, replay, model, options.trial); });
  if (replaced) std::println(stderr, "The replaced file is kept as {}.", replaced->string());

  const TrialResult& result = replay.outcome;
  std::println("trial {}: MSE {:.6e}{} after {} iterations{}", options.trial, result.mse.back(),
               model.prior->bits() > 0 ? std::format(" and {} bit errors", result.bit_errors.back()) : "",
               result.mse.size(),
               result.diverged      ? ", diverged"
               : result.unconverged ? ", unconverged"
                                    : "");
  return exit_complete;
}

}  // namespace haarvest
