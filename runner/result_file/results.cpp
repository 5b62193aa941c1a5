#include "runner/result_file/results.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "haarvest/experiment/model.hpp"
#include "runner/output/descriptor.hpp"
#include "runner/result_file/format_migration.hpp"
#include "runner/result_file/layout.hpp"
#include "runner/result_file/netcdf.hpp"
#include "runner/result_file/state.hpp"
#include "runner/result_file/user_metadata.hpp"
#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

/// Over all points. A record takes 16 bytes of memory and 48 bytes of the file.
constexpr double max_total_trial_records = 2e7;

// These two throw InvalidInput with a message that read_results prefixes with the path.
void check_readable(const std::filesystem::path& path) {
  if (access(path.c_str(), R_OK) != 0) {
    throw InvalidInput("cannot be read: " + std::generic_category().message(errno));
  }
  if (!std::filesystem::is_regular_file(path)) throw InvalidInput("is not a regular file");
}

std::int64_t read_format_version(hid_t file) {
  if (hdf5::check(H5Aexists(file, "format_version")) == 0)
    throw InvalidInput("is not a haarvest result file");
  const auto version = hdf5::read_attribute<std::int64_t>(file, "format_version");
  if (version <= format_version) return version;
  throw InvalidInput(
      std::format("has `format_version` {}, newer than this program's {}: use a newer haarvest", version,
                  format_version));
}

Results read_file(const std::filesystem::path& path, Traces traces) {
  check_readable(path);
  const hdf5::Handle file = hdf5::open_file(path);
  const bool is_format_1 = read_format_version(file) == 1;
  Results results = read_state(hdf5::open(file, "state"), is_format_1 ? Traces::read : traces);
  add_legacy_defaults(results.job);
  if (is_format_1) migrate_format_1(file, results);
  return results;
}

/// On NFS, a file can no longer be read once a run on another node has replaced it.
Results read_latest_file(const std::filesystem::path& path, Traces traces) {
  constexpr int max_attempts = 5;
  for (int attempt = 1;; ++attempt) {
    std::error_code ignored;
    const auto write_time = std::filesystem::last_write_time(path, ignored);
    try {
      return read_file(path, traces);
    } catch (const hdf5::Error&) {
      if (std::filesystem::last_write_time(path, ignored) == write_time) throw;
      if (attempt == max_attempts)
        throw InvalidInput(
            std::format("was replaced during each of {} read attempts: try again", max_attempts));
    }
  }
}

/// A user-defined component may declare any key.
void check_axis_names(const Job& job) {
  for (const Axis& axis : job.axes) {
    if (!is_reserved_name(axis.key)) continue;
    throw InvalidInput(std::format("`{}` cannot be an axis, since the result file uses that name", axis.key));
  }
}

void check_trial_record_limit(const Job& job) {
  const JobOptions options = job.get_options();
  if (!options.keep_trials) return;
  const auto point_count = static_cast<double>(job.size());
  const auto records_per_point =
      static_cast<double>(std::min(options.trials, TrialStatistics::max_trial_records));
  if (point_count * records_per_point <= max_total_trial_records) return;
  throw InvalidInput(
      std::format("`keep_trials` would record up to {:.0f} trials at each of {} points, and the limit is "
                  "{:.0f} in total: set `trials` to {:.0f} or less, or split the job",
                  records_per_point, point_count, max_total_trial_records,
                  std::floor(max_total_trial_records / point_count)));
}

}  // namespace

PointSetup make_point_setup(const Job& job, std::size_t point) {
  const Parameters parameters = job.get_point(point);
  const Model model = make_model(parameters);
  // `model.noise_variance` includes the CSI error, and the stored value does not.
  const double noise = model.csi_error > 0 ? make_model(parameters.with("csi_error", 0.0)).noise_variance
                                           : model.noise_variance;
  return {noise, model.outputs, model.prior->bits(), Revisions(get_revisions(model))};
}

std::vector<Status> get_point_statuses(const Results& results) {
  const StopRule rule = StopRule::parse(results.job.fixed);
  const auto get_point_status = [&](const TrialStatistics& stats, const PointSetup& setup) {
    const Status status = rule.get_status(stats);
    const bool is_stored = setup.precision_met > 0 && rule.precision >= setup.precision_met;
    return is_stored && status != Status::errors ? Status::precision : status;
  };
  return std::views::zip_transform(get_point_status, results.point_statistics, results.setups) |
         std::ranges::to<std::vector>();
}

Results allocate_results(Job job) {
  Results results;
  results.setups.resize(job.size());
  results.point_statistics.resize(job.size());
  results.predictions.resize(job.size());
  results.job = std::move(job);
  return results;
}

Results make_empty_results(Job job) {
  check_axis_names(job);
  check_trial_record_limit(job);
  Results results = allocate_results(std::move(job));
  for (std::size_t p = 0; p < results.setups.size(); ++p)
    results.setups[p] = make_point_setup(results.job, p);
  results.provenance.created = format_current_time();
  return results;
}

void write_results(const Results& results, const Output& output,
                   const std::vector<std::filesystem::path>& sources) {
  output.replace([&](const std::filesystem::path& path) {
    hdf5::Handle file = hdf5::create_file(path);
    {
      NetcdfGroup root(hdf5::open(file, "/"));
      write_layout(results, root);
    }
    write_state(hdf5::create_group(file, "state"), results);
    if (const auto previous = output.get_previous_file()) copy_user_metadata(*previous, file);
    for (const std::filesystem::path& source : sources) copy_user_metadata(source, file);
    file.close_file();
  });
}

Results read_results(const std::filesystem::path& path, Traces traces) {
  try {
    return read_latest_file(path, traces);
  } catch (const InvalidInput& error) {
    throw InvalidInput(std::format("{} {}", path.string(), error.what()));
  } catch (const hdf5::Error& error) {
    throw InvalidInput(
        std::format("{} is damaged, or is not a haarvest result file ({})", path.string(), error.what()));
  }
}

}  // namespace haarvest
