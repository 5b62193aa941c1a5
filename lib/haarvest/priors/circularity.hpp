// Classifies a prior by its circularity in the complex plane.
#pragma once

#include "haarvest/priors/prior.hpp"

namespace haarvest {

enum class Circularity {
  circular,  ///< no preferred direction, or the field is real
  real,      ///< the field is complex, but x is real
  improper,  ///< any other non-circular prior
};

Circularity classify_circularity(const Prior& prior, Field field);

}  // namespace haarvest
