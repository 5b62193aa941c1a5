#include "haarvest/matrices/large_system.hpp"

#include <cmath>
#include <utility>

#include "haarvest/matrices/ensemble.hpp"

namespace haarvest {

LargeSystems Ensemble::get_large_systems(const TheoryRequirements& requirements) const {
  if (requirements.nonlinear_channel && requirements.nonzero_mean && !mixes_constant_input()) {
    return {.reason = "a nonzero prior mean gives outputs that are not identically distributed"};
  }
  std::shared_ptr<const Spectrum> limit_spectrum = spectrum();
  if (!limit_spectrum) return {.reason = "the matrix does not implement spectrum()"};
  return {.systems = {{.spectrum = std::move(limit_spectrum)}}};
}

DiscreteDistribution condense_powers(DiscreteDistribution powers) {
  return compress_distribution(std::move(powers), 2, 16);
}
DiscreteDistribution condense_powers_coarsely(DiscreteDistribution powers) {
  return compress_distribution(std::move(powers), 3, 9);
}

double find_common_step(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  // Euclid's algorithm, with remainders at single-precision rounding level treated as 0.
  double step = largest;
  for (double value : values) {
    while (std::abs(value = std::remainder(value, step)) > 1e-5 * largest) {
      value = std::exchange(step, std::abs(value));
    }
    if (!(step > 1e-3 * largest)) return 0;
  }
  return step;
}

}  // namespace haarvest
