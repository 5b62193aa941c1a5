#include "haarvest/experiment/transmission.hpp"

#include <array>
#include <cmath>

#include "haarvest/experiment/operator_options.hpp"

namespace haarvest {
namespace {

/// Signals with equal Hx must give equal y. Without noise, the rounding error of the product would
/// distinguish them, so the low-order bits of `z` are discarded.
void truncate_rounding_error(std::span<double> z) {
  constexpr double shift = 0x1.8p8;
  for (double& value : z) value = (value + shift) - shift;
}

}  // namespace

// With `csi_error` ε the channel is √(1 - ε) H + E. Given x, Ex is Gaussian with variance ε ‖x‖²/n, so E is
// never drawn. Dividing y by √(1 - ε) restores the known part to the scale of H.
template <class Real>
void transmit(const Model& model, const Random& random, Index trial_count, std::span<const Real> x,
              std::span<Real> z, std::span<Real> y) {
  if constexpr (std::is_same_v<Real, double>) {
    if (model.noise_variance < 1e-27 && is_small_system(model)) truncate_rounding_error(z);
  }
  Random noise_rng = random.stream(noise_purpose);
  if (model.csi_error == 0) return model.channel->transmit(noise_rng, z, y);

  const std::size_t real_dimensions = get_dimensions(model.field), period = real_dimensions * trial_count;
  std::array<double, 2 * group_size> deviations{};
  for (std::size_t first = 0; first < x.size(); first += period) {
    for (std::size_t k = 0; k < period; ++k) deviations[k] += x[first + k] * x[first + k];
  }
  for (std::size_t k = 0; k < period; k += real_dimensions) {
    const double energy = deviations[k] + (real_dimensions == 2 ? deviations[k + 1] : 0);
    deviations[k] = deviations[k + real_dimensions - 1] =
        std::sqrt(model.csi_error * energy / static_cast<double>(model.inputs * real_dimensions));
  }
  const double csi_scale = std::sqrt(1 - model.csi_error);
  random.stream(csi_error_purpose).normal(y);
  for (std::size_t first = 0; first < z.size(); first += period) {
    for (std::size_t k = 0; k < period; ++k)
      z[first + k] = static_cast<Real>(csi_scale * z[first + k] + deviations[k] * y[first + k]);
  }
  model.physical_channel->transmit(noise_rng, z, y);
  for (Real& value : y) value *= static_cast<Real>(1 / csi_scale);
}

template void transmit(const Model&, const Random&, Index, std::span<const float>, std::span<float>,
                       std::span<float>);
template void transmit(const Model&, const Random&, Index, std::span<const double>, std::span<double>,
                       std::span<double>);

}  // namespace haarvest
