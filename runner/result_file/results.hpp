// The contents of a result file, and the functions that write, read and resume it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "haarvest/statistics/stop_rule.hpp"
#include "haarvest/theory/prediction.hpp"
#include "runner/job/curves.hpp"
#include "runner/job/job.hpp"
#include "runner/output/output.hpp"
#include "runner/result_file/revisions.hpp"

namespace haarvest {

inline constexpr std::int64_t format_version = 2;

/// Metadata of the run. The writer adds the build, the library versions and the modification time.
struct Provenance {
  std::string created;      ///< UTC, ISO 8601
  std::int64_t ranks = 1;   ///< of the latest run
  std::string mpi_library;  ///< of the latest run
};

/// Constants of one point's model. They are stored so that reading a file needs none of its components.
struct PointSetup {
  double noise_variance = quiet_nan;
  std::int64_t outputs = 0;
  std::int64_t bits = 0;     ///< per input
  Revisions revisions = {};  ///< of the code that produced the point's trials
  /// The `stop_at_precision` for which a file of format 1 stored the status "precision"; otherwise 0. That
  /// release had other intervals, so the status cannot be recomputed.
  double precision_met = 0;

  bool operator==(const PointSetup&) const = default;
};

struct Results {
  Job job;
  std::vector<PointSetup> setups;                      ///< one for each point
  std::vector<TrialStatistics> point_statistics;       ///< one for each point
  std::vector<std::optional<Prediction>> predictions;  ///< one for each point; empty until known
  Curves curves;
  int theory_revision = haarvest::theory_revision;  ///< of all the predictions and curves
  std::string wisdom;                               ///< FFTW's plans, which determine the rounding
  Provenance provenance;
  std::vector<std::int64_t> pooled_seeds;  ///< ascending; empty unless the results are pooled
};

/// Throws InvalidInput if the point is not a valid model.
PointSetup make_point_setup(const Job& job, std::size_t point);

/// The status of each point under the job's stop rule, or the stored one where `precision_met` satisfies it.
std::vector<Status> get_point_statuses(const Results& results);

/// Results with a default-constructed entry for each point.
Results allocate_results(Job job);

/// The initial results of a job, with setups. Throws InvalidInput if a result file could not store the job.
Results make_empty_results(Job job);

/// Atomically replaces the file. On failure, such as a full disk, throws std::runtime_error with a
/// user-facing message and leaves the previous file. Callable from any thread, but not concurrently.
/// Preserves the user metadata of the replaced file and of the files in `sources`.
void write_results(const Results& results, const Output& output,
                   const std::vector<std::filesystem::path>& sources = {});

/// With `skip`, a trace may hold only its last entry, and trial records may be missing. Never write such
/// results.
enum class Traces { read, skip };

/// Throws InvalidInput if the file is missing, damaged, foreign or of a newer format.
Results read_results(const std::filesystem::path& path, Traces traces = Traces::read);

/// Moves the stored results onto the grid of `job`. Throws InvalidInput, naming the key and the remedies, if
/// that would drop or mix results. Theory of another revision is discarded, to be recomputed.
Results resume_results(Job job, Results stored);

}  // namespace haarvest
