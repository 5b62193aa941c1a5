// The input step of message passing: the posterior of x, given x plus Gaussian noise.
#pragma once

#include "haarvest/numeric/vector.hpp"

namespace haarvest {

/// A vector whose errors are independent and Gaussian, with one variance per entry.
template <class Scalar>
struct GaussianMessage {
  explicit GaussianMessage(Index size) : mean(size) {}

  Vector<Scalar> mean;
  double variance = 1;
};

/// Variances are averages over the entries.
template <class Scalar>
class InputDenoiser {
 public:
  virtual ~InputDenoiser() = default;

  /// Sets the posterior to the prior, and returns its variance.
  virtual double reset_to_prior() = 0;

  /// Returns the posterior variance. It raises the variance of `observation` if it finds that too low.
  virtual double denoise(GaussianMessage<Scalar>& observation) = 0;

  virtual const Vector<Scalar>& get_posterior_mean() const = 0;
};

}  // namespace haarvest
