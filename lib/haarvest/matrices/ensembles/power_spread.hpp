// `power_spread_db`: H = H₀ diag(a), where H₀ is from any other ensemble and the gains a are redrawn in each
// trial. The powers a² are uniform in decibels, with mean 1.
#pragma once

#include "haarvest/matrices/ensemble.hpp"

namespace haarvest {

struct Model;

/// Wraps `model.ensemble`, for `power_spread_db` > 0. Its `spectrum` remains that of H₀.
std::shared_ptr<const Ensemble> make_power_spread_ensemble(const Model& model);

}  // namespace haarvest
