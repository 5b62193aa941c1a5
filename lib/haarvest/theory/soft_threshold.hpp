// The soft threshold g(r) = r (1 - θ/|r|)₊, averaged over r = x + noise for x from a mixture.
#pragma once

#include "haarvest/priors/prior.hpp"

namespace haarvest {

class SoftThreshold {
 public:
  SoftThreshold(const std::vector<MixtureComponent>& components, Field field);

  struct Means {
    double slope;
    double error;  ///< E|g - x|²
    double power;  ///< E|g|²
  };

  Means compute_means(double threshold, double noise_variance) const;

 private:
  std::vector<MixtureComponent> components_;  // rotated to the positive real axis, and merged
  Field field_;
};

}  // namespace haarvest
