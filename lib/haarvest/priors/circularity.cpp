#include "haarvest/priors/circularity.hpp"

namespace haarvest {
namespace {

/// Whether a complex prior is circular about its mean, and hence so are its denoiser's errors. A prior
/// without components is tested on a random sample.
bool is_circular(const Prior& prior) {
  std::vector<MixtureComponent> components = prior.components();
  double tolerance = 0.01;
  if (components.empty()) {
    constexpr int sample_count = 1 << 14;
    std::vector<double> x(std::size_t{2} * sample_count);
    Random random(digest("circular"), 0);
    prior.draw(random, x);
    for (std::size_t i = 0; i < x.size(); i += 2)
      components.push_back({1.0 / sample_count, x[i], x[i + 1], 0});
    tolerance = 0.15;
  }
  // The pseudo-variance alone can cancel between inner and outer points, so an energy-weighted one is added.
  std::complex<double> pseudo_variance, weighted_pseudo_variance;
  double power = 0, weighted_power = 0;
  for (const MixtureComponent& component : components) {
    const std::complex<double> offset = component.mean() - prior.mean();
    const double energy = std::norm(offset) + component.variance;
    pseudo_variance += component.weight * offset * offset;
    weighted_pseudo_variance += component.weight * energy * offset * offset;
    power += component.weight * energy;
    weighted_power += component.weight * energy * energy;
  }
  return std::abs(pseudo_variance) <= tolerance * power &&
         std::abs(weighted_pseudo_variance) <= tolerance * weighted_power;
}

}  // namespace

Circularity classify_circularity(const Prior& prior, Field field) {
  if (field == Field::real) return Circularity::circular;
  if (has_real_values(prior, field)) return Circularity::real;
  return is_circular(prior) ? Circularity::circular : Circularity::improper;
}

}  // namespace haarvest
