// State evolution: Kabashima's (18)-(22), and Ma, Yuan and Ping's (28).
//
// The prior maps an SNR q to a precision Λx, the channel maps an output variance v to a noise variance Λu,
// and the matrix maps (Λx, Λu) to (q, v). With unequal powers the matrix is H₀, and the prior is that of a·x,
// with each input's gain a known.
#pragma once

#include <optional>
#include <vector>

#include "haarvest/channels/channel.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/priors/prior.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// The messages from the linear step to the prior and the channel.
struct Messages {
  double snr;              ///< q, of the equivalent scalar channel
  double output_variance;  ///< v, the extrinsic variance of Hx
};

/// The result of denoising a scalar Gaussian channel.
struct Denoised {
  double mse;
  double precision;  ///< Λx = 1/mse - q
};

/// A quantity that the model's components do not implement is NaN. `model` and `system` must outlive this.
class StateEvolution {
 public:
  StateEvolution(const Model& model, const LargeSystem& system);

  /// The first iteration, initialized from the prior.
  Messages initialize() const;
  /// The prior's step.
  Denoised denoise(double snr) const;
  /// The channel's step, and then the matrix's.
  Messages advance(double precision, double output_variance) const;

  /// Whether SNR 0 is a fixed point, as for a phase-invariant channel and a zero-mean prior.
  bool has_uninformative_start() const;

  /// The SNR at each stable fixed point, ascending; infinity denotes exact recovery. Empty if unknown. State
  /// evolution converges to the first, from the prior or, if that is uninformative, from an SNR just above 0.
  std::vector<double> find_fixed_points() const;

  /// The SNR of the best linear estimate. With equal powers it is that of the first iteration.
  double compute_linear_snr() const;

  /// Whether, at this fixed point, Hx lies on a lattice that the channel's thresholds resolve.
  bool resolves_lattice(double snr) const;

  /// The replica formula at a fixed point, in nats per output and real dimension. For a noiseless additive
  /// channel without exact recovery it is large but finite, so that fixed points can be ranked.
  double information(double snr) const;

 private:
  double mmse(double snr) const;
  double compute_channel_noise(double output_variance) const;
  double compute_fixed_point_variance(double snr, double precision) const;
  double compute_fixed_point_noise(double snr, double precision) const;
  Messages apply_linear_step(double precision, double noise) const;
  double get_saturated_precision() const;

  const Model& model_;
  const LargeSystem& system_;
  const Spectrum& spectrum_;
  double beta_;
  double power_;  // of each output
  std::shared_ptr<const Channel> channel_;
  double min_precision_;
  mutable std::optional<double> saturated_precision_;
};

}  // namespace haarvest
