// The posterior of a Gaussian mixture with a separate noise variance for each entry.
#include "haarvest/numeric/special.hpp"
#include "haarvest/priors/mixture.hpp"

namespace haarvest {
namespace {

template <class P>
struct Posterior {
  simd::Pair<P> mean;
  P variance;
};

/// `noise_variance` and the returned variance are per entry, not per real dimension.
template <Field field, class P>
Posterior<P> compute_posterior(std::span<const MixtureComponent> components, const double* log_priors,
                               simd::Pair<P> r, P noise_variance) {
  using Real = simd::Lane<P>;
  constexpr Real half_dimensions = get_dimensions(field) / 2.0;
  const Index size = std::ssize(components);
  const auto offset = [&](Index k) {
    return simd::Pair<P>{Real(components[k].re) - r.re, Real(components[k].im) - r.im};
  };

  // Weights and means are relative to the most probable component, to avoid overflow and cancellation.
  P log_weights[max_components], shrinkage[max_components];
  P max_log_weight = simd::broadcast(-std::numeric_limits<Real>::infinity());
  simd::Pair<P> centre{};
  const P noise_precision = 1 / noise_variance;
  for (Index k = 0; k < size; ++k) {
    const auto [re, im] = offset(k);
    const bool is_point = components[k].variance == 0;
    shrinkage[k] = is_point ? simd::broadcast<Real>(1)
                            : noise_variance / (Real(components[k].variance) + noise_variance);
    const P log_shrinkage = is_point ? P{} : simd::log(shrinkage[k]);
    log_weights[k] = Real(log_priors[k]) +
                     half_dimensions * (log_shrinkage - shrinkage[k] * noise_precision * (re * re + im * im));
    const auto is_max = log_weights[k] > max_log_weight;
    max_log_weight = is_max ? log_weights[k] : max_log_weight;
    centre = {is_max ? shrinkage[k] * re : centre.re, is_max ? shrinkage[k] * im : centre.im};
  }
  P total{}, second{};
  simd::Pair<P> first{};
  for (Index k = 0; k < size; ++k) {
    const P weight = simd::exp2(std::numbers::log2e_v<Real> * (log_weights[k] - max_log_weight));
    const P re = shrinkage[k] * offset(k).re - centre.re, im = shrinkage[k] * offset(k).im - centre.im;
    total += weight;
    first = {first.re + weight * re, first.im + weight * im};
    second += weight * (re * re + im * im + shrinkage[k] * Real(components[k].variance));
  }
  const P normaliser = 1 / total;
  const simd::Pair<P> shift{normaliser * first.re, normaliser * first.im};
  return {{r.re + centre.re + shift.re, r.im + centre.im + shift.im},
          normaliser * second - shift.re * shift.re - shift.im * shift.im};
}

}  // namespace

template <class Real>
void denoise_elementwise(std::span<const MixtureComponent> components, std::span<const Real> r,
                         std::span<const Real> noise_variance, Field field, std::span<Real> estimate,
                         std::span<Real> variance) {
  double log_priors[max_components];
  for (std::size_t k = 0; k < components.size(); ++k) log_priors[k] = std::log(components[k].weight);
  simd::for_each<Real>(std::ssize(r) / get_dimensions(field), [&](auto at) {
    if (field == Field::real) {
      const auto posterior = compute_posterior<Field::real>(
          components, log_priors, {at.load(r.data()), simd::Pack<Real>{}}, at.load(noise_variance.data()));
      at.store(estimate.data(), posterior.mean.re);
      at.store(variance.data(), posterior.variance);
    } else {
      const auto posterior = compute_posterior<Field::complex>(components, log_priors, at.load_pair(r.data()),
                                                               2 * at.load_pair(noise_variance.data()).re);
      at.store_pair(estimate.data(), posterior.mean);
      at.store_pair(variance.data(), {posterior.variance / 2, posterior.variance / 2});
    }
  });
}

template void denoise_elementwise(std::span<const MixtureComponent>, std::span<const float>,
                                  std::span<const float>, Field, std::span<float>, std::span<float>);
template void denoise_elementwise(std::span<const MixtureComponent>, std::span<const double>,
                                  std::span<const double>, Field, std::span<double>, std::span<double>);

}  // namespace haarvest
