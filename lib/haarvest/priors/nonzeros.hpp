// Statistics of the non-zero entries of a sparse x.
#pragma once

#include <algorithm>
#include <cmath>

#include "haarvest/priors/prior.hpp"

namespace haarvest {

struct NonzeroStatistics {
  double fraction;
  std::complex<double> mean;
  double variance;
};

/// A prior without components is treated as having no zeros.
inline NonzeroStatistics describe_nonzeros(const Prior& prior) {
  double fraction = 0;
  for (const MixtureComponent& component : prior.components()) {
    if (component.variance > 0 || component.mean() != 0.0) fraction += component.weight;
  }
  if (fraction == 0 || fraction > 1 - 1e-12) fraction = 1;
  const std::complex<double> mean = prior.mean() / fraction;
  return {fraction, mean, std::max(1 / fraction - std::norm(mean), 0.0)};
}

/// round(fraction · inputs). The factor 1 + 1e-14 rounds halves up even if `fraction` was rounded down.
inline Index count_nonzeros(double fraction, Index inputs) {
  return std::llround(fraction * static_cast<double>(inputs) * (1 + 1e-14));
}

}  // namespace haarvest
