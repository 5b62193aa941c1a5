// A memoryless channel from z = Hx to y, for one field and noise variance. E|z|² = 1.
//
// Arrays and variances follow the conventions of prior.hpp.
#pragma once

#include <span>

#include "haarvest/numeric/types.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

class Channel {
 public:
  virtual ~Channel() = default;

  /// Whether y = z + Gaussian noise, which enables fast paths in decoders and operators.
  virtual bool is_awgn() const { return false; }

  /// Whether y is invariant to the sign or phase of x. Errors are then measured after optimal alignment.
  virtual bool is_phase_invariant() const { return false; }

  virtual void transmit(Random& random, std::span<const float> z, std::span<float> y) const = 0;
  virtual void transmit(Random& random, std::span<const double> z, std::span<double> y) const = 0;

  /// The posterior of z ~ N(mean, variance) given y, in a form that stays exact as `variance` goes to 0.
  /// Writes score = (posterior mean - mean) / variance, and returns the average over the entries of the
  /// curvature (1 - posterior variance / variance) / variance. With additive Gaussian noise they are
  /// (y - mean) / (variance + σ²) and 1 / (variance + σ²). Requires variance + σ² > 0.
  virtual double score(std::span<const float> y, std::span<const float> mean, double variance,
                       std::span<float> score) const = 0;
  virtual double score(std::span<const double> y, std::span<const double> mean, double variance,
                       std::span<double> score) const = 0;

  /// Adds ln P(y | z[i]) + constant to total[i], for one real dimension. Only the `exact` decoder needs it.
  virtual void add_log_likelihood(double /*y*/, std::span<const double> /*z*/,
                                  std::span<double> total) const {
    for (double& value : total) value = quiet_nan;
  }

  // For z = mean + residual, with a known mean of variance 1 - v and a residual of variance v in [0, 1].
  // Predictions are NaN unless these are overridden.
  /// χout(v): the expected curvature.
  virtual double fisher_information(double /*v*/) const { return quiet_nan; }
  /// Λu = 1/χout(v) - v: the AWGN variance with the same Fisher information.
  virtual double compute_equivalent_noise(double v) const { return 1 / fisher_information(v) - v; }
  /// Iout(v) = I(y; z | mean), in nats per real dimension. Its derivative is χout/2.
  virtual double information(double /*v*/) const { return quiet_nan; }
};

}  // namespace haarvest
