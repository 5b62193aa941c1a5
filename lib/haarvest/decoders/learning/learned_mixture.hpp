// A mixture of Gaussians and point masses that is fitted while denoising, by expectation-maximisation (Vila
// and Schniter, 2013). Its power is not normalised. Arrays and variances follow prior.hpp.
#pragma once

#include <span>
#include <vector>

#include "haarvest/priors/prior.hpp"

namespace haarvest {

inline constexpr int max_learned_components = 16;

class LearnedMixture {
 public:
  /// Zero variances stay 0. If all means are 0, they stay 0.
  LearnedMixture(Field field, std::vector<MixtureComponent> components);

  const std::vector<MixtureComponent>& components() const { return components_; }
  bool has_zero_means() const { return has_zero_means_; }
  std::complex<double> mean() const;
  double get_power() const;

  /// Rescales x so that its mean square is `get_power`.
  void set_power(double power);

  // As in Prior. Each call also performs one EM update of the components.
  template <class Real>
  double denoise(std::span<const Real> observation, double noise, std::span<Real> estimate);
  template <class Real>
  void denoise_elementwise(std::span<const Real> observation, std::span<const Real> noise,
                           std::span<Real> estimate, std::span<Real> variance);

 private:
  template <class Real, class Noise>
  double denoise_and_fit(std::span<const Real> observation, const Noise& noise, std::span<Real> estimate);

  Field field_;
  std::vector<MixtureComponent> components_;
  bool has_zero_means_;
};

}  // namespace haarvest
