// Counts the iterations since a residual last decreased. `Simd` is a double, or has a value in each lane.
#pragma once

#include "haarvest/numeric/types.hpp"

namespace haarvest {

template <class Simd = double>
class StallDetector {
  using Mask = decltype(Simd{} < Simd{});

 public:
  /// Progress is a residual below `reduction` times the residual of the last progress.
  explicit StallDetector(Simd reduction) : reduction_(reduction) {}

  /// Returns whether `residual` is progress. The count also restarts where `other_progress` holds.
  Mask update(Simd residual, Mask other_progress = {}) {
    const Mask decreased = empty_ || residual < reduction_ * best_residual_;
    best_residual_ = decreased ? residual : best_residual_;
    stalled_iterations_ = decreased || other_progress ? Simd{} : stalled_iterations_ + 1;
    empty_ = Mask{};
    return decreased;
  }

  /// The next residual then counts as progress.
  void reset(Mask lanes = !Mask{}) {
    empty_ = empty_ || lanes;
    stalled_iterations_ = lanes ? Simd{} : stalled_iterations_;
  }

  Simd get_stalled_iterations() const { return stalled_iterations_; }
  Simd get_best_residual() const { return best_residual_; }

 private:
  Simd reduction_, best_residual_{}, stalled_iterations_{};
  Mask empty_ = !Mask{};
};

}  // namespace haarvest
