// χ-distributed random numbers: the norms of standard normal vectors.
#pragma once

#include <span>

#include "haarvest/random/random.hpp"

namespace haarvest {

/// values[i] = scale · χ, with `first` - i · `step` ≥ 1 degrees of freedom.
void draw_chi(Random& random, double first, double step, double scale, std::span<double> values);

}  // namespace haarvest
