// The one loop that iterates a decoder: serial, SIMD or Python, on random trials or on a user's arrays.
#pragma once

#include <bit>
#include <utility>

#include "haarvest/decoders/driver/termination_monitor.hpp"

namespace haarvest {

/// Receives the decoder's output. A deferred trial begins again later, and finishes only once.
template <class Layout>
class TrialObserver {
 public:
  virtual ~TrialObserver() = default;
  /// `trial_indices` has the caller's index for each lane, and stays valid until the next call.
  virtual void begin(std::span<const std::int64_t> trial_indices, LaneMask lanes) = 0;
  virtual void record_iteration(const DecoderKernel<Layout>& kernel, LaneMask lanes) = 0;
  virtual void finish(const DecoderKernel<Layout>& kernel, LaneMask lanes, TerminationType type,
                      const TerminationMonitor<Layout>& monitor) = 0;
};

template <class Layout>
class Driver {
 public:
  Driver(const Model& assumed, TrialObserver<Layout>& observer) : monitor_(assumed), observer_(observer) {}

  /// Iterates a kernel that has been started on `y`, until the `active` lanes have terminated. With
  /// `may_defer` it stops once a new start would cost less than the idle lanes, and returns the lanes left.
  LaneMask run(DecoderKernel<Layout>& kernel, std::span<const typename Layout::Real> y,
               std::span<const std::int64_t> trial_indices, LaneMask active = 1, bool may_defer = false) {
    using enum TerminationType;
    observer_.begin(trial_indices, active);
    monitor_.start(y);
    for (Index idle_lane_iterations = 0; active != 0;) {
      const auto summary = kernel.iterate();
      observer_.record_iteration(kernel, active & to_lane_mask(0 * summary.variance == 0));
      const auto terminated = monitor_.update(summary, kernel.get_estimate(), active);
      for (const TerminationType type : {converged, unconverged, diverged}) {
        const LaneMask lanes = terminated[std::to_underlying(type)];
        if (lanes != 0) observer_.finish(kernel, lanes, type, monitor_);
        active &= ~lanes;
      }
      const int active_count = std::popcount(active);
      idle_lane_iterations += Layout::lanes - active_count;
      const Index restart_cost = active_count * monitor_.get_iteration_count();
      if (may_defer && 4 * active_count <= Layout::lanes && idle_lane_iterations >= 2 * restart_cost) break;
    }
    return active;
  }

 private:
  TerminationMonitor<Layout> monitor_;
  TrialObserver<Layout>& observer_;
};

}  // namespace haarvest
