// The accumulated statistics of one point. They are invariant to the split of trials into blocks, and their
// size is independent of the trial count unless the job sets `keep_trials`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "haarvest/numeric/types.hpp"
#include "haarvest/statistics/compensated_sum.hpp"
#include "haarvest/statistics/histogram.hpp"
#include "haarvest/statistics/trial_result.hpp"

namespace haarvest {

struct Model;
struct Parameters;

/// Sums over the trials at one iteration.
struct IterationTotals {
  CompensatedSum mse;
  std::int64_t bit_errors = 0;
  std::int64_t max_bit_errors = 0;  ///< in one trial

  void add(const IterationTotals& other);
  bool operator==(const IterationTotals&) const = default;
};

struct WorstTrial {
  std::int64_t trial = 0;
  std::int64_t bit_errors = 0;
  double mse = 0;

  bool operator==(const WorstTrial&) const = default;
};

/// The sum of the finite values that trials reported under one name.
struct DiagnosticSum {
  std::string name;
  CompensatedSum sum = {};
  std::int64_t trials = 0;

  bool operator==(const DiagnosticSum&) const = default;
};

struct TrialRecord {
  double mse = 0;
  std::uint32_t bit_errors = 0;
  std::uint32_t iterations = 0;

  bool operator==(const TrialRecord&) const = default;
};

/// How merge() combines a field of two TrialStatistics.
enum class ReductionOp {
  sum,
  max,
  first_known,  ///< a constant of the point, so either value serves unless it is 0 or NaN
  recompute,    ///< derived from the merged trace
};

struct TrialStatistics {
  static constexpr std::size_t max_worst_trials = 5;
  static constexpr std::int64_t max_trial_records = 1'000'000;

  // Copied from ScoringOptions.
  std::int64_t bits_per_trial = 0;
  double inputs = 0;
  double symbol_error_mse = 0;

  std::int64_t trials = 0;
  std::int64_t diverged = 0;
  std::int64_t unconverged = 0;
  std::int64_t frame_errors = 0;  ///< trials with a bit error
  std::int64_t iterations = 0;
  double seconds = 0;
  CompensatedSum mse_squares;
  CompensatedSum bit_error_squares;

  // Fields that some result files lack are floating-point, even counts: they read as NaN, which propagates.
  double symbol_errors = 0;
  CompensatedSum symbol_error_squares;
  double max_symbol_errors = 0;  ///< in one trial
  double successes = 0;
  double nonzero_signal_trials = 0;  ///< trials with x ≠ 0, the terms of both NMSE sums
  CompensatedSum nmse;
  CompensatedSum aligned_nmse;
  /// Cached compute_outlier_bit_errors(), so that an interval needs only the last entry of `trace`.
  double outlier_bit_errors = 0;

  /// As long as the longest trial; shorter trials are padded with their last value.
  std::vector<IterationTotals> trace;
  Histogram mse_histogram;
  /// Sorted by descending bit errors, then descending MSE, then ascending index.
  std::vector<WorstTrial> worst_trials;
  std::vector<DiagnosticSum> diagnostics;  ///< sorted by name
  std::vector<TrialRecord> trial_records;  ///< a prefix of the trials, in order

  /// Calls `visit(name_in_file, member, op)` for each scalar field. Merges, messages and files use this list.
  static void for_each_scalar(const auto& visit) {
    visit("bits_per_trial", &TrialStatistics::bits_per_trial, ReductionOp::first_known);
    visit("inputs", &TrialStatistics::inputs, ReductionOp::first_known);
    visit("symbol_error_mse", &TrialStatistics::symbol_error_mse, ReductionOp::first_known);
    visit("trials", &TrialStatistics::trials, ReductionOp::sum);
    visit("diverged", &TrialStatistics::diverged, ReductionOp::sum);
    visit("unconverged", &TrialStatistics::unconverged, ReductionOp::sum);
    visit("frame_errors", &TrialStatistics::frame_errors, ReductionOp::sum);
    visit("iterations", &TrialStatistics::iterations, ReductionOp::sum);
    visit("seconds", &TrialStatistics::seconds, ReductionOp::sum);
    visit("mse_squares", &TrialStatistics::mse_squares, ReductionOp::sum);
    visit("bit_error_squares", &TrialStatistics::bit_error_squares, ReductionOp::sum);
    visit("symbol_errors", &TrialStatistics::symbol_errors, ReductionOp::sum);
    visit("symbol_error_squares", &TrialStatistics::symbol_error_squares, ReductionOp::sum);
    visit("most_symbol_errors", &TrialStatistics::max_symbol_errors, ReductionOp::max);
    visit("successes", &TrialStatistics::successes, ReductionOp::sum);
    visit("trials_with_signal", &TrialStatistics::nonzero_signal_trials, ReductionOp::sum);
    visit("nmse", &TrialStatistics::nmse, ReductionOp::sum);
    visit("aligned_nmse", &TrialStatistics::aligned_nmse, ReductionOp::sum);
    visit("straggler_bit_errors", &TrialStatistics::outlier_bit_errors, ReductionOp::recompute);
  }

  IterationTotals get_final_totals() const { return trace.empty() ? IterationTotals{} : trace.back(); }

  /// Adds the point's next trials. Order matters only to `trial_records`. Adds none if allocation fails.
  void merge(const TrialStatistics& other);
  /// Adds the trials of another seed. Clears `worst_trials` and `trial_records`, whose indices are per seed.
  void pool(const TrialStatistics& other);

  bool operator==(const TrialStatistics&) const = default;
};

/// The most bit errors of a trial at an iteration at which it lagged far behind the mean; 0 if none did.
double compute_outlier_bit_errors(const TrialStatistics& stats);

/// An upper bound on the bytes of one point's trace and trial records under a job's `settings`.
double estimate_statistics_bytes(const Parameters& settings);

/// The model's constants and the job's settings that StatisticsAccumulator needs.
struct ScoringOptions {
  std::int64_t bits_per_trial = 0;  ///< 0 for a prior without bits
  double inputs = 0;
  /// The increase of a trial's MSE per symbol error; 0 unless the prior is discrete.
  double symbol_error_mse = 0;
  double success_mse = 0;
  bool keep_trials = false;
};

ScoringOptions make_scoring_options(const Model& model);

/// Accumulates consecutive trials, each in time proportional to its own iteration count.
class StatisticsAccumulator {
 public:
  explicit StatisticsAccumulator(const ScoringOptions& scoring);

  void add(std::int64_t trial, const TrialResult& result);
  std::int64_t get_frame_errors() const { return stats_.frame_errors; }
  TrialStatistics get_statistics() const;

 private:
  void add_to_trace(const TrialResult& result);

  ScoringOptions scoring_;
  TrialStatistics stats_;                      ///< its trace excludes each trial from its last iteration on
  std::vector<IterationTotals> final_totals_;  ///< over the trials that terminated at each iteration
  HistogramBuilder mse_histogram_;
};

}  // namespace haarvest
