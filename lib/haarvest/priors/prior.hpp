// A separable prior on x, with E|x|² = 1, for one field.
//
// Arrays hold real numbers, with real and imaginary parts interleaved in the complex field. Variances and
// SNRs are per entry, so each part of a complex entry has half the variance. Implementations write `r` for
// the pseudo-observation, as the AMP literature does.
#pragma once

#include <compare>
#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "haarvest/numeric/types.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

/// One value of a discrete prior.
struct Symbol {
  std::complex<double> value;
  double probability;
  std::uint32_t label;  ///< its bit pattern, if the prior carries bits
};

/// One Gaussian of a mixture, circular about its mean in the complex field. Variance 0 is a point mass.
struct MixtureComponent {
  double weight, re, im, variance;

  std::complex<double> mean() const { return {re, im}; }
  auto operator<=>(const MixtureComponent&) const = default;
};

class Prior {
 public:
  virtual ~Prior() = default;

  virtual std::complex<double> mean() const { return 0; }
  double variance() const { return 1 - std::norm(mean()); }

  /// False if the entries of one x are dependent, so that `draw` must be called separately for each x.
  virtual bool independent_entries() const { return true; }

  /// Both precisions give the same x, up to rounding.
  virtual void draw(Random& random, std::span<float> x) const = 0;
  virtual void draw(Random& random, std::span<double> x) const = 0;

  /// For pseudo_observation = x + Gaussian noise with `noise_variance` > 0: writes the posterior means to
  /// `estimate`, and returns the average posterior variance, with full relative accuracy when it is small.
  virtual double denoise(std::span<const float> pseudo_observation, double noise_variance,
                         std::span<float> estimate) const = 0;
  virtual double denoise(std::span<const double> pseudo_observation, double noise_variance,
                         std::span<double> estimate) const = 0;

  /// Like `denoise`, with a noise variance and a posterior variance per real number. Unless has_iid_parts(),
  /// both parts of a complex entry have equal `noise_variance`, and only their summed `variance` is defined.
  virtual void denoise_elementwise(std::span<const float> r, std::span<const float> noise_variance,
                                   Field field, std::span<float> estimate, std::span<float> variance) const;
  virtual void denoise_elementwise(std::span<const double> r, std::span<const double> noise_variance,
                                   Field field, std::span<double> estimate, std::span<double> variance) const;

  /// Whether all real numbers of x are i.i.d., so that their order in an array is irrelevant.
  virtual bool has_iid_parts() const { return false; }

  /// Bits per entry.
  virtual int bits() const { return 0; }

  /// The number of bit errors in the symbols nearest to `decision`, relative to x.
  virtual std::int64_t bit_errors(std::span<const float> /*decision*/, std::span<const float> /*x*/,
                                  Random& /*tie_break_rng*/) const {
    return 0;
  }
  virtual std::int64_t bit_errors(std::span<const double> /*decision*/, std::span<const double> /*x*/,
                                  Random& /*tie_break_rng*/) const {
    return 0;
  }

  /// bit_errors per lane, for arrays of packs with one trial per lane. Returns false on a tie or if there is
  /// no batched implementation; the caller must then call bit_errors for each trial.
  virtual bool count_lane_errors(std::span<const float> /*decision*/, std::span<const float> /*x*/,
                                 std::span<std::int64_t> /*errors*/) const {
    return false;
  }
  virtual bool count_lane_errors(std::span<const double> /*decision*/, std::span<const double> /*x*/,
                                 std::span<std::int64_t> /*errors*/) const {
    return false;
  }

  /// Every value that an entry can take; empty unless the prior is discrete.
  virtual std::vector<Symbol> alphabet() const { return {}; }

  /// The prior as a mixture of Gaussians and point masses; empty if it is not such a mixture.
  virtual std::vector<MixtureComponent> components() const;

  // The scalar channel x + noise of variance 1/snr, snr in [0, ∞]. Predictions are NaN unless overridden.
  virtual double mmse(double /*snr*/) const { return quiet_nan; }
  /// The mutual information in nats per real dimension; its derivative is mmse/2 in both fields.
  virtual double information(double /*snr*/) const { return quiet_nan; }
  /// The bit and symbol error rates of minimum-distance detection.
  virtual double compute_ber(double /*snr*/) const { return quiet_nan; }
  virtual double compute_ser(double /*snr*/) const { return quiet_nan; }
  /// The weight of the continuous part, which is the limit of snr * mmse(snr).
  virtual double get_continuous_weight() const { return quiet_nan; }
};

/// Whether no value of x has an imaginary part.
bool has_real_values(const Prior& prior, Field field);

/// The prior whose real parts follow the discrete prior `real`, and whose imaginary parts are 0.
std::shared_ptr<const Prior> embed_in_complex_field(std::shared_ptr<const Prior> real);

}  // namespace haarvest
