#include "haarvest/priors/prior.hpp"

#include <algorithm>

namespace haarvest {
namespace {

template <class Real>
void denoise_serially(const Prior& prior, std::span<const Real> r, std::span<const Real> noise_variance,
                      Field field, std::span<Real> estimate, std::span<Real> variance) {
  const int part_count = get_dimensions(field);
  for (std::size_t i = 0; i < r.size(); i += part_count) {
    const double entry_variance = prior.denoise(r.subspan(i, part_count), part_count * noise_variance[i],
                                                estimate.subspan(i, part_count));
    std::ranges::fill(variance.subspan(i, part_count), static_cast<Real>(entry_variance / part_count));
  }
}

}  // namespace

void Prior::denoise_elementwise(std::span<const float> r, std::span<const float> noise_variance, Field field,
                                std::span<float> estimate, std::span<float> variance) const {
  denoise_serially(*this, r, noise_variance, field, estimate, variance);
}

void Prior::denoise_elementwise(std::span<const double> r, std::span<const double> noise_variance,
                                Field field, std::span<double> estimate, std::span<double> variance) const {
  denoise_serially(*this, r, noise_variance, field, estimate, variance);
}

std::vector<MixtureComponent> Prior::components() const {
  std::vector<MixtureComponent> points;
  for (const Symbol& symbol : alphabet()) {
    points.push_back({symbol.probability, symbol.value.real(), symbol.value.imag(), 0});
  }
  return points;
}

bool has_real_values(const Prior& prior, Field field) {
  const std::vector<Symbol> alphabet = prior.alphabet();
  const auto is_real = [](const Symbol& symbol) { return symbol.value.imag() == 0; };
  return field == Field::real || (!alphabet.empty() && std::ranges::all_of(alphabet, is_real));
}

}  // namespace haarvest
