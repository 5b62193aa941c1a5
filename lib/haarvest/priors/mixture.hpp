// Gaussian mixtures, including point masses. They supply the theory of all built-in priors but `gaussian`.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "haarvest/numerical_methods/interpolant.hpp"
#include "haarvest/priors/generic.hpp"
#include "haarvest/priors/prior.hpp"

namespace haarvest {

inline constexpr int max_components = 256;

/// Adds the weight of `component` to the first of `components` that satisfies `is_duplicate`, or appends it.
void merge_component(std::vector<MixtureComponent>& components, const MixtureComponent& component,
                     auto is_duplicate) {
  const auto it = std::ranges::find_if(components, is_duplicate);
  if (it == components.end()) return components.push_back(component);
  it->weight += component.weight;
}

/// Prior::denoise_elementwise for a mixture of any power.
template <class Real>
void denoise_elementwise(std::span<const MixtureComponent> components, std::span<const Real> r,
                         std::span<const Real> noise_variance, Field field, std::span<Real> estimate,
                         std::span<Real> variance);

class Mixture : public GenericPrior<Mixture> {
 public:
  /// The weights must be positive and add up to 1, and the power must be 1.
  Mixture(Field field, const std::vector<MixtureComponent>& components);

  std::complex<double> mean() const override { return mean_; }
  std::vector<Symbol> alphabet() const override;
  std::vector<MixtureComponent> components() const override { return components_; }

  template <class Real>
  void draw_array(Random& random, std::span<Real> x) const;
  template <class Real>
  double denoise_array(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const;
  template <class Real>
  void denoise_elementwise_array(std::span<const Real> r, std::span<const Real> noise_variance, Field field,
                                 std::span<Real> estimate, std::span<Real> variance) const {
    haarvest::denoise_elementwise<Real>(components_, r, noise_variance, field, estimate, variance);
  }

  double compute_ser(double snr) const override;
  double mmse(double snr) const override;
  double information(double snr) const override;
  double get_continuous_weight() const override { return continuous_weight_; }

 protected:
  Field get_field() const { return field_; }

 private:
  Field field_;
  std::vector<MixtureComponent> components_;
  std::complex<double> mean_;
  double continuous_weight_ = 0;
  double min_squared_distance_ = infinity;  // between two means
  Interpolant mmse_;
};

/// The MMSE by quadrature, as a function of a finite snr > 0.
std::function<double(double)> make_mixture_mmse(Field field, const std::vector<MixtureComponent>& components);

}  // namespace haarvest
