#include "runner/result_file/state.hpp"

#include <algorithm>
#include <map>

#include "runner/hdf5/columns.hpp"

namespace haarvest {
namespace {

// Each transfer_ function takes a ColumnWriter or a ColumnReader as `io`, so it both writes and reads.

void transfer_sum(auto& io, const std::string& name, auto& records, auto... path) {
  io.transfer_values(name + "_high", records, path..., &CompensatedSum::high);
  io.transfer_values(name + "_low", records, path..., &CompensatedSum::low);
}

void transfer_setups(auto io, auto& setups) {
  io.transfer_values("noise_variance", setups, &PointSetup::noise_variance);
  io.transfer_values("outputs", setups, &PointSetup::outputs);
  io.transfer_values("bits", setups, &PointSetup::bits);
}

void transfer_statistics(auto io, auto& point_statistics, auto& setups) {
  TrialStatistics::for_each_scalar(
      [&]<class Numeric>(const char* name, Numeric TrialStatistics::* member, ReductionOp /*op*/) {
        if constexpr (std::is_same_v<Numeric, CompensatedSum>) {
          transfer_sum(io, name, point_statistics, member);
        } else {
          io.transfer_values(name, point_statistics, member);
        }
      });
  io.transfer_values("precision_met", setups, &PointSetup::precision_met);
  // Always 0. If the column is missing, release 0.2 applies `stop_below` without its margin.
  std::vector<double> below_margins(point_statistics.size());
  io.transfer_values("below_margin", below_margins);
  io.transfer_lengths("histogram_length", point_statistics, &TrialStatistics::mse_histogram,
                      &Histogram::bins);
  io.transfer_values("histogram", point_statistics, &TrialStatistics::mse_histogram, &Histogram::bins);
  io.transfer_lengths("worst_length", point_statistics, &TrialStatistics::worst_trials);
  io.transfer_values("worst_trial", point_statistics, &TrialStatistics::worst_trials, &WorstTrial::trial);
  io.transfer_values("worst_bit_errors", point_statistics, &TrialStatistics::worst_trials,
                     &WorstTrial::bit_errors);
  io.transfer_values("worst_mse", point_statistics, &TrialStatistics::worst_trials, &WorstTrial::mse);
  io.transfer_lengths("finding_length", point_statistics, &TrialStatistics::diagnostics);
  io.transfer_values("finding_name", point_statistics, &TrialStatistics::diagnostics, &DiagnosticSum::name);
  io.transfer_values("finding_trials", point_statistics, &TrialStatistics::diagnostics,
                     &DiagnosticSum::trials);
  transfer_sum(io, "finding_sum", point_statistics, &TrialStatistics::diagnostics, &DiagnosticSum::sum);
}

/// `path` is the chain of members from a record to its IterationTotals.
void transfer_totals(auto&& io, auto& records, auto... path) {
  transfer_sum(io, "mse", records, path..., &IterationTotals::mse);
  io.transfer_values("bit_errors", records, path..., &IterationTotals::bit_errors);
  io.transfer_values("most_bit_errors", records, path..., &IterationTotals::max_bit_errors);
}

void transfer_traces(auto io, auto& point_statistics, auto& predictions) {
  io.transfer_lengths("length", point_statistics, &TrialStatistics::trace);
  transfer_totals(io, point_statistics, &TrialStatistics::trace);
  io.transfer_lengths("theory_mse_length", predictions, &Prediction::decoder, &DecoderPrediction::mse_trace);
  io.transfer_values("theory_mse", predictions, &Prediction::decoder, &DecoderPrediction::mse_trace);
  io.transfer_lengths("theory_ber_length", predictions, &Prediction::decoder, &DecoderPrediction::ber_trace);
  io.transfer_values("theory_ber", predictions, &Prediction::decoder, &DecoderPrediction::ber_trace);
  io.transfer_lengths("kept_length", point_statistics, &TrialStatistics::trial_records);
  io.transfer_values("kept_mse", point_statistics, &TrialStatistics::trial_records, &TrialRecord::mse);
  io.transfer_values("kept_bit_errors", point_statistics, &TrialStatistics::trial_records,
                     &TrialRecord::bit_errors);
  io.transfer_values("kept_iterations", point_statistics, &TrialStatistics::trial_records,
                     &TrialRecord::iterations);
}

void transfer_predictions(auto& io, auto& predictions) {
  Prediction::for_each_variable([&](const char* name, auto /*description*/, auto /*units*/, auto... members) {
    io.transfer_values(name, predictions, members...);
  });
}

void transfer_theory(auto io, auto& results) {
  io.transfer_values("revision", results.theory_revision);
  io.transfer_presence("known", results.predictions);
  transfer_predictions(io, results.predictions);
}

void transfer_curves(auto io, auto& curves) {
  io.transfer_values("axis", curves.key);
  io.transfer_lengths("values_length", curves.values);
  io.transfer_values("values", curves.values);
  io.transfer_lengths("theory_length", curves.predictions);
  transfer_predictions(io, curves.predictions);
  io.transfer_lengths("thresholds_length", curves.thresholds);
  Thresholds::for_each_variable([&](const char* name, auto /*description*/, auto member) {
    io.transfer_values(name, curves.thresholds, member);
  });
}

void transfer_run(auto io, auto& results) {
  io.transfer_values("wisdom", results.wisdom);
  io.transfer_values("created", results.provenance.created);
  io.transfer_values("mpi_library", results.provenance.mpi_library);
  io.transfer_values("ranks", results.provenance.ranks);
  io.transfer_lengths("pooled_seeds_length", results.pooled_seeds);
  io.transfer_values("pooled_seeds", results.pooled_seeds);
}

template <class Io>
void transfer_all_except_traces(hid_t group, auto& results) {
  transfer_run(Io(group, "run"), results);
  transfer_setups(Io(group, "setups"), results.setups);
  transfer_statistics(Io(group, "tallies"), results.point_statistics, results.setups);
  transfer_theory(Io(group, "theory"), results);
  transfer_curves(Io(group, "curves"), results.curves);
}

/// The points' revisions, with each distinct list stored once.
struct RevisionTable {
  struct Entry {
    std::vector<Revision> list;
  };
  std::vector<Entry> entries;
  std::vector<std::size_t> entry_of_point;
};

void transfer_revisions(auto io, auto& table) {
  const auto list = &RevisionTable::Entry::list;
  io.transfer_values("list_of_point", table.entry_of_point);
  io.transfer_lengths("lists_length", table.entries);
  io.transfer_lengths("list_length", table.entries, list);
  io.transfer_values("part", table.entries, list, &Revision::part);
  io.transfer_values("name", table.entries, list, &Revision::name);
  io.transfer_values("revision", table.entries, list, &Revision::revision);
}

void write_revisions(hid_t group, const std::vector<PointSetup>& setups) {
  RevisionTable table;
  std::map<const std::vector<Revision>*, std::size_t> entry_indices;
  for (const PointSetup& setup : setups) {
    const auto [it, inserted] = entry_indices.try_emplace(&setup.revisions.get_list(), table.entries.size());
    if (inserted) table.entries.push_back({setup.revisions.get_list()});
    table.entry_of_point.push_back(it->second);
  }
  transfer_revisions(ColumnWriter(group, "revisions"), table);
}

void read_revisions(hid_t group, std::vector<PointSetup>& setups) {
  RevisionTable table;
  table.entry_of_point.resize(setups.size());
  transfer_revisions(ColumnReader(group, "revisions"), table);
  for (std::size_t p = 0; p < setups.size(); ++p) {
    setups[p].revisions = Revisions(table.entries.at(table.entry_of_point[p]).list);
  }
}

void read_final_totals(hid_t group, std::vector<TrialStatistics>& point_statistics) {
  std::vector<IterationTotals> final_totals(point_statistics.size());
  transfer_totals(ColumnReader(group, "finals"), final_totals);
  for (std::size_t p = 0; p < point_statistics.size(); ++p) point_statistics[p].trace = {final_totals[p]};
}

}  // namespace

void write_state(hid_t group, const Results& results) {
  write_job_state(hdf5::create_group(group, "job"), results.job);
  transfer_all_except_traces<ColumnWriter>(group, results);
  write_revisions(group, results.setups);
  transfer_traces(ColumnWriter(group, "traces"), results.point_statistics, results.predictions);

  // The last entry of each trace is stored again, so that showing a file need not read the traces.
  std::vector<IterationTotals> final_totals(results.point_statistics.size());
  std::ranges::transform(results.point_statistics, final_totals.begin(), &TrialStatistics::get_final_totals);
  transfer_totals(ColumnWriter(group, "finals"), final_totals);
}

Results read_state(hid_t group, Traces traces) {
  Results results = allocate_results(read_job_state(hdf5::open(group, "job")));
  transfer_all_except_traces<ColumnReader>(group, results);
  if (hdf5::contains(group, "revisions")) read_revisions(group, results.setups);
  if (traces == Traces::read) {
    transfer_traces(ColumnReader(group, "traces"), results.point_statistics, results.predictions);
  } else {
    read_final_totals(group, results.point_statistics);
  }
  // Resets the NaNs of missing columns at points without trials.
  for (TrialStatistics& stats : results.point_statistics) {
    if (stats.trials == 0) stats = {};
  }
  return results;
}

}  // namespace haarvest
