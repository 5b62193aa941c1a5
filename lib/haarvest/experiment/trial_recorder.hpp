// The third step of a trial: compare each estimate with x. The same rules score every decoder.
#pragma once

#include "haarvest/decoders/driver/driver.hpp"
#include "haarvest/numeric/vector.hpp"
#include "haarvest/priors/slicer.hpp"

namespace haarvest {

template <class Layout>
class TrialRecorder final : public TrialObserver<Layout> {
  using Real = Layout::Real;
  using Simd = Layout::Simd;
  using Values = std::span<const Real>;
  static constexpr int lanes = Layout::lanes;

 public:
  /// `model` must outlive this.
  explicit TrialRecorder(const Model& model);

  /// Allocates the trials from `first` up to `end`.
  void begin_block(std::int64_t first, std::int64_t end);
  /// The caller writes x here, with the trial in lane `trial % lanes`.
  std::span<Real> get_signal_buffer(std::int64_t trial) {
    return as_real_span(signals_[trial / lanes - first_trial_ / lanes]);
  }
  std::span<const TrialResult> get_results() const { return std::span(results_).first(trial_count_); }
  /// The estimate that was scored for the trial that finished last.
  Array get_last_estimate(std::int64_t trial) const;

  void begin(std::span<const std::int64_t> trial_indices, LaneMask active) override;
  void record_iteration(const DecoderKernel<Layout>& kernel, LaneMask active) override;
  /// A diverged trial is scored as the prior mean, from where its MSE last rose above the divergence limit.
  void finish(const DecoderKernel<Layout>& kernel, LaneMask active, TerminationType type,
              const TerminationMonitor<Layout>& monitor) override;

 private:
  TrialResult& get_result(int lane) { return results_[trial_indices_[lane] - first_trial_]; }
  void append_errors(Values estimate, Values decision_statistic, LaneMask active);
  std::array<std::int64_t, lanes> count_bit_errors(LaneMask active);
  void align_phase();
  /// Sums `term(a, b)` over the inputs, for complex entries of the two arrays.
  Simd sum_over_inputs(Values a, Values b, auto term) const;

  const Model& model_;
  const Digest stream_key_;
  const Slicer slicer_;
  const bool has_bits_, phase_invariant_;
  const Index size_;  // the real numbers of one x
  std::int64_t first_trial_ = 0, trial_count_ = 0;
  std::vector<Vector<Real>> signals_;
  std::vector<TrialResult> results_;

  std::span<const std::int64_t> trial_indices_;
  Values x_, estimate_, decision_statistic_;
  Random tie_break_rng_;
  Vector<Real> gathered_x_, prior_mean_, aligned_estimate_, aligned_statistic_, lane_statistic_, lane_x_;
};

}  // namespace haarvest
