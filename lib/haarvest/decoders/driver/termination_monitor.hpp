// Decides when a trial has converged or diverged, from y and the decoder's output. It never sees x.
#pragma once

#include <array>

#include "haarvest/decoders/driver/kernel.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

enum class TerminationType { converged, unconverged, diverged };

template <class Layout>
class TerminationMonitor {
  using Simd = Layout::Simd;
  using Values = std::span<const typename Layout::Real>;

 public:
  explicit TerminationMonitor(const Model& assumed);

  void start(Values y);

  /// For each TerminationType in order, the lanes among `active` that end so with this iteration.
  std::array<LaneMask, 3> update(const IterationSummary<Simd>& summary, Values estimate, LaneMask active);

  Index get_iteration_count() const { return iteration_count_; }

  /// The MSE above which an estimate has diverged. An estimate that has the power of x and is independent of
  /// it has twice that power as its MSE.
  Simd get_divergence_mse() const { return mse_scale_ * (1 + max_signal_power_); }

 private:
  LaneMask find_converged_lanes(const IterationSummary<Simd>& summary);

  Index input_count_, output_count_, max_iterations_;
  bool iterative_, additive_;
  Simd tolerance_, noise_variance_, mse_scale_;
  Simd max_signal_power_;  // the largest plausible ‖x‖²/n
  Simd stable_iterations_{};
  Index iteration_count_ = 0;
};

}  // namespace haarvest
