// The replica solution: the errors of the Bayes-optimal decoder in the large-system limit.
#pragma once

#include <vector>

#include "haarvest/channels/channel.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/priors/prior.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

struct ReplicaSolution {
  /// The SNR of the equivalent scalar channel at each stable fixed point, ascending.
  std::vector<double> fixed_points;
  double snr = quiet_nan;                 ///< of the fixed point of minimum information
  double mutual_information = quiet_nan;  ///< bits per output
};

ReplicaSolution solve_replica(const Model& model, const LargeSystem& system);

/// Kabashima's F(ξ, η), his (8) and (9): the average of exp(i uᵀHx) over the singular vectors of H is
/// exp(outputs · F), where |x|² = ξ · inputs and |u|² = η · outputs.
///
/// It depends on ξη alone. This is the branch that starts from F = 0 at ξη = 0. NaN once that has no saddle
/// point with positive Λξ and Λη.
double spherical_integral(const Spectrum& spectrum, double beta, double xi, double eta);

}  // namespace haarvest
