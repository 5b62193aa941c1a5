// The Onsager coefficients of Kabashima's Fig. 1, from the spectrum of the matrix.
//
// With ρ = Λx Λu, his conditions (30) read χx Λx = unresolved(ρ) and χu Λu = unexplained(ρ). Each iteration
// takes Λu from the channel and solves for the Λx that fits χx, as his (48) does with Λu = σ².
#pragma once

#include <cmath>

#include "haarvest/matrices/spectrum.hpp"

namespace haarvest {

struct TapCoefficients {
  /// (27) and (29)-(31): sets Λx from the posterior `variance` χx, and returns χ̂u.
  double compute_onsager_coefficient(double variance);
  /// (39): χ̂x for the current Λx and Λu.
  double compute_extrinsic_precision() const;

  /// Whether both use the spectrum. For independent entries, F = -χx χu/2 and they are those of AMP.
  bool uses_spectrum() const { return spectrum != nullptr && std::isfinite(output_noise_variance); }

  const Spectrum* spectrum = nullptr;  ///< null for independent entries
  double beta = 1;
  double prior_variance = 1;
  double input_precision = 0;        ///< Λx
  double output_noise_variance = 0;  ///< Λu; infinite until a nonlinear channel has given one
};

}  // namespace haarvest
