// Error propagation through Operator::solve, for a regulariser that may be mismatched.
#pragma once

#include "haarvest/matrices/spectrum.hpp"

namespace haarvest {

/// For an input mean with error variance τ and the noise variance σ², the extrinsic estimate has the error
/// variance `noise_gain` σ² + `interference_gain` τ. With c = ⟨λ/(λ + ρ)⟩:
struct LinearStep {
  LmmseTraces traces;
  double noise_gain;         ///< ⟨λ/(λ + ρ)²⟩ / c²
  double interference_gain;  ///< the variance of λ/(λ + ρ), over c²

  double compute_error(double noise_variance, double input_error) const {
    return noise_gain * noise_variance + interference_gain * input_error;
  }
};

/// For a finite regulariser ρ > 0.
LinearStep analyze_linear_step(const Spectrum& spectrum, double regulariser);

}  // namespace haarvest
