// Computes y from Hx, for one trial or a group.
#pragma once

#include <span>

#include "haarvest/experiment/model.hpp"

namespace haarvest {

/// The identifiers of a trial's random streams. Those of the matrix start at first_matrix_purpose.
enum Purpose { signal_purpose, noise_purpose, tie_break_purpose, csi_error_purpose };

/// Passes `z` = Hx through the channel, and may overwrite it. Each array interleaves `trial_count` trials.
template <class Real>
void transmit(const Model& model, const Random& random, Index trial_count, std::span<const Real> x,
              std::span<Real> z, std::span<Real> y);

}  // namespace haarvest
