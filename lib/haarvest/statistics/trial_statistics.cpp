#include "haarvest/statistics/trial_statistics.hpp"

#include <algorithm>

#include "haarvest/priors/prior.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/parameters.hpp"

namespace haarvest {
namespace {

/// A plain product could be contracted with the following sum, so that its rounding would depend on that sum.
double square_with_rounding(double value) { return std::fma(value, value, 0.0); }

bool is_worse(const WorstTrial& a, const WorstTrial& b) {
  if (a.bit_errors != b.bit_errors) return a.bit_errors > b.bit_errors;
  return a.mse != b.mse ? a.mse > b.mse : a.trial < b.trial;
}

void insert_if_worst(const WorstTrial& trial, std::vector<WorstTrial>& worst_trials) {
  if (worst_trials.size() == TrialStatistics::max_worst_trials) {
    if (!is_worse(trial, worst_trials.back())) return;
    worst_trials.pop_back();
  }
  worst_trials.insert(std::ranges::upper_bound(worst_trials, trial, is_worse), trial);
}

DiagnosticSum& find_or_insert_sum(const std::string& name, std::vector<DiagnosticSum>& totals) {
  const auto it = std::ranges::lower_bound(totals, name, {}, &DiagnosticSum::name);
  return it != totals.end() && it->name == name ? *it : *totals.insert(it, {name});
}

void reduce_field(CompensatedSum& value, const CompensatedSum& other, ReductionOp /*sum*/) {
  value.add(other);
}

void reduce_field(auto& value, auto other, ReductionOp op) {
  if (op == ReductionOp::sum) value += other;
  if (op == ReductionOp::max && (std::isnan(other) || other > value)) value = other;
  if (op == ReductionOp::first_known && (std::isnan(value) || value == 0)) value = other;
}

/// The largest squared distance from a symbol to its nearest neighbour; 0 for fewer than two symbols.
double find_max_neighbor_distance(const std::vector<Symbol>& alphabet) {
  if (alphabet.size() < 2) return 0;
  double max_distance = 0;
  for (const Symbol& symbol : alphabet) {
    double nearest = infinity;
    for (const Symbol& other : alphabet) {
      if (&other != &symbol) nearest = std::min(nearest, std::norm(other.value - symbol.value));
    }
    max_distance = std::max(max_distance, nearest);
  }
  return max_distance;
}

}  // namespace

void IterationTotals::add(const IterationTotals& other) {
  mse.add(other.mse);
  bit_errors += other.bit_errors;
  max_bit_errors = std::max(max_bit_errors, other.max_bit_errors);
}

void TrialStatistics::merge(const TrialStatistics& other) {
  if (other.trials == 0) return;
  // All allocations precede any change of a count, for exception safety.
  const std::size_t record_count =
      trial_records.size() + (std::ssize(trial_records) == trials ? other.trial_records.size() : 0);
  if (record_count > trial_records.capacity())
    trial_records.reserve(std::max(record_count, trial_records.size() + trial_records.size() / 4));
  trace.reserve(other.trace.size());
  worst_trials.reserve(max_worst_trials);
  for (const DiagnosticSum& diagnostic : other.diagnostics) find_or_insert_sum(diagnostic.name, diagnostics);
  mse_histogram.merge(other.mse_histogram);

  if (record_count > trial_records.size()) trial_records.append_range(other.trial_records);
  for_each_scalar([&](const char* /*name*/, auto member, ReductionOp op) {
    reduce_field(this->*member, other.*member, op);
  });
  trace.resize(std::max(trace.size(), other.trace.size()), get_final_totals());
  for (std::size_t t = 0; t < trace.size(); ++t) {
    trace[t].add(other.trace[std::min(t, other.trace.size() - 1)]);
  }
  outlier_bit_errors = compute_outlier_bit_errors(*this);
  for (const WorstTrial& trial : other.worst_trials) insert_if_worst(trial, worst_trials);
  for (const DiagnosticSum& diagnostic : other.diagnostics) {
    DiagnosticSum& total = find_or_insert_sum(diagnostic.name, diagnostics);
    total.sum.add(diagnostic.sum);
    total.trials += diagnostic.trials;
  }
}

void TrialStatistics::pool(const TrialStatistics& other) {
  merge(other);
  worst_trials.clear();
  trial_records = std::vector<TrialRecord>();
}

// An outlier exceeds a quarter of the first iteration's mean errors one iteration after the mean has fallen
// below that. It must also exceed twice the mean plus ln(trials), which random fluctuation rarely does.
double compute_outlier_bit_errors(const TrialStatistics& stats) {
  const std::vector<IterationTotals>& trace = stats.trace;
  if (trace.size() < 2) return 0;
  const auto trials = static_cast<double>(stats.trials);
  const auto get_mean = [&](std::size_t t) { return static_cast<double>(trace[t].bit_errors) / trials; };
  const double threshold = get_mean(0) / 4;
  const double noise_margin = std::log(trials);
  double max_errors = 0;
  for (std::size_t t = 1; t < trace.size(); ++t) {
    const auto errors = static_cast<double>(trace[t].max_bit_errors);
    if (get_mean(t - 1) <= threshold && errors > std::max(2 * get_mean(t), threshold) + noise_margin)
      max_errors = std::max(max_errors, errors);
  }
  return max_errors;
}

double estimate_statistics_bytes(const Parameters& settings) {
  const std::int64_t trials =
      settings.get_string("keep_trials") == "true" ? settings.get_integer("trials") : 0;
  const auto record_count = static_cast<double>(std::min(trials, TrialStatistics::max_trial_records));
  return settings.real("iterations") * sizeof(IterationTotals) + record_count * sizeof(TrialRecord);
}

ScoringOptions make_scoring_options(const Model& model) {
  const auto inputs = static_cast<double>(model.inputs);
  return {.bits_per_trial = model.inputs * model.prior->bits(),
          .inputs = inputs,
          .symbol_error_mse = find_max_neighbor_distance(model.prior->alphabet()) / inputs,
          .success_mse = model.options.success_mse,
          .keep_trials = model.options.keep_trials};
}

StatisticsAccumulator::StatisticsAccumulator(const ScoringOptions& scoring) : scoring_(scoring) {
  stats_.bits_per_trial = scoring.bits_per_trial;
  stats_.inputs = scoring.inputs;
  stats_.symbol_error_mse = scoring.symbol_error_mse;
}

void StatisticsAccumulator::add(std::int64_t trial, const TrialResult& result) {
  add_to_trace(result);
  const double mse = result.mse.back();
  const std::int64_t bit_errors = result.bit_errors.back();
  const auto symbol_errors = static_cast<double>(result.symbol_errors);

  stats_.trials += 1;
  stats_.diverged += result.diverged ? 1 : 0;
  stats_.unconverged += result.unconverged ? 1 : 0;
  stats_.frame_errors += bit_errors > 0 ? 1 : 0;
  stats_.iterations += std::ssize(result.mse);
  stats_.mse_squares.add(square_with_rounding(mse));
  stats_.bit_error_squares.add(square_with_rounding(static_cast<double>(bit_errors)));
  stats_.symbol_errors += symbol_errors;
  stats_.symbol_error_squares.add(square_with_rounding(symbol_errors));
  stats_.max_symbol_errors = std::max(stats_.max_symbol_errors, symbol_errors);
  stats_.successes += static_cast<double>(mse <= scoring_.success_mse);
  if (result.signal_power > 0) {
    stats_.nonzero_signal_trials += 1;
    stats_.nmse.add(mse / result.signal_power);
    stats_.aligned_nmse.add(result.aligned_mse / result.signal_power);
  }

  mse_histogram_.add(mse);
  insert_if_worst({trial, bit_errors, mse}, stats_.worst_trials);
  for (const Diagnostic& diagnostic : result.diagnostics) {
    DiagnosticSum& total = find_or_insert_sum(diagnostic.name, stats_.diagnostics);
    if (!std::isfinite(diagnostic.value)) continue;
    total.sum.add(diagnostic.value);
    total.trials += 1;
  }
  if (scoring_.keep_trials && trial < TrialStatistics::max_trial_records) {
    stats_.trial_records.push_back(
        {mse, static_cast<std::uint32_t>(bit_errors), static_cast<std::uint32_t>(result.mse.size())});
  }
}

void StatisticsAccumulator::add_to_trace(const TrialResult& result) {
  const std::size_t length = result.mse.size();
  if (final_totals_.size() < length) {
    final_totals_.resize(length);
    stats_.trace.resize(length);
  }
  for (std::size_t t = 0; t < length; ++t) {
    IterationTotals& totals = t + 1 < length ? stats_.trace[t] : final_totals_[t];
    totals.mse.add(result.mse[t]);
    totals.bit_errors += result.bit_errors[t];
    totals.max_bit_errors = std::max(totals.max_bit_errors, result.bit_errors[t]);
  }
}

TrialStatistics StatisticsAccumulator::get_statistics() const {
  if (stats_.trials == 0) return {};
  TrialStatistics stats = stats_;
  IterationTotals cumulative_totals;
  for (std::size_t t = 0; t < final_totals_.size(); ++t) {
    cumulative_totals.add(final_totals_[t]);
    stats.trace[t].add(cumulative_totals);
  }
  stats.outlier_bit_errors = compute_outlier_bit_errors(stats);
  stats.mse_histogram = mse_histogram_.build();
  return stats;
}

}  // namespace haarvest
