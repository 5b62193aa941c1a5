// The posterior variance of a standard normal input mean + deviation * u, given the mean and the output of a
// uniform mid-rise quantizer. u is standard normal. It is independent of the noise variance.
#pragma once

#include "haarvest/numerical_methods/interpolant.hpp"

namespace haarvest {

/// The step that minimises the squared quantization error of a standard normal input.
double get_optimal_step(int bits);

class QuantizerTheory {
 public:
  QuantizerTheory(int bits, double step);

  /// For a deviation in [0, 1]: Var[E[u | output]] / deviation, and E[Var[u | output]].
  const Interpolant explained_per_deviation, residual;
};

}  // namespace haarvest
