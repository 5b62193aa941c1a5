// The step size of the adaptive `ep`, in each lane.
//
// It starts with the usual ten small steps, which decide the fixed point that a small system reaches. Then
// the steps grow while they keep their direction, shrink when they reverse, and halve when a trial stalls.
#pragma once

#include "haarvest/batched_linalg/simd_vector.hpp"
#include "haarvest/decoders/stall_detector.hpp"

namespace haarvest {

/// Inner products of the cavity means' current and previous steps, weighted by the cavity precisions.
template <class Simd>
struct CavitySteps {
  Simd current{}, previous{}, cross{};
};

template <class Simd>
class EpStepController {
  using Real = simd::Lane<Simd>;

 public:
  /// Returns the next step size.
  Simd update(const CavitySteps<Simd>& steps, Simd step_size) {
    if (++iteration_count_ <= initial_iterations) return step_size;
    const auto aligned =
        steps.cross > 0 && steps.cross * steps.cross > min_squared_cosine * steps.current * steps.previous;
    // Growing steps in one direction are progress too: the trial is passing a bottleneck.
    stall_detector_.update(steps.current / (step_size * step_size), aligned);
    const auto stalled = stall_detector_.get_stalled_iterations() >= stall_iteration_limit;
    stall_detector_.reset(stalled);

    if (iteration_count_ == initial_iterations + 1) step_size = splat<Simd>(second_step_size);
    max_step_size_ = stalled ? step_size / 2 : max_step_size_;
    step_size = steps.cross < 0 ? shrinkage * step_size : aligned ? growth * step_size : step_size;
    return simd::max(simd::min(step_size, max_step_size_), splat<Simd>(min_step_size));
  }

 private:
  static constexpr int initial_iterations = 10, stall_iteration_limit = 6;
  static constexpr Real second_step_size = 0.4, min_step_size = 0.05, growth = 1.15, shrinkage = 0.7,
                        min_squared_cosine = 0.8;

  Simd max_step_size_ = splat<Simd>(1);
  StallDetector<Simd> stall_detector_{splat<Simd>(1)};
  Index iteration_count_ = 0;
};

}  // namespace haarvest
