// The per-input gains of the LMMSE estimate, for a large operator that does not provide them.
//
// Input i has the gain 1 - Uᵢᵢ, with U = ρ (HᴴH + ρ)⁻¹. Usually U has a high effective rank and the gains are
// nearly equal. At high SNR on a nearly square matrix of any size its rank is low, and using the mean gain
// costs up to 5% more errors. A few columns of U then determine its diagonal.
#pragma once

#include "haarvest/matrices/operator.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// The number of columns of U that are computed, at one solve each.
inline constexpr Index gain_probe_count = 32;

/// Whether using the mean gain could change the error rate of `model` by more than about 0.7%.
bool needs_per_input_gains(const Model& model);

/// Writes the gain of each input to `gains`. Overwrites the right-hand side stored in `h`.
template <class Scalar>
void measure_gains(Operator<Scalar>& h, double regulariser, Vector<RealOf<Scalar>>& gains);

}  // namespace haarvest
