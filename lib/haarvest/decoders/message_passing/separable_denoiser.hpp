// The InputDenoiser of a prior with independent entries, for H = H₀ diag(gains). Message passing runs on H₀,
// whose input is x times the gains, so weak inputs are denoised under more noise than strong ones.
#pragma once

#include <vector>

#include "haarvest/decoders/learning/em_parameters.hpp"
#include "haarvest/decoders/message_passing/input_denoiser.hpp"

namespace haarvest {

template <class Scalar>
class SeparableDenoiser final : public InputDenoiser<Scalar> {
  using Real = RealOf<Scalar>;

 public:
  /// Writes its estimates of the unscaled x into `estimate`. Both arguments must outlive it.
  SeparableDenoiser(EmParameters& parameters, Vector<Scalar>& estimate)
      : parameters_(parameters), estimate_(estimate) {}

  /// One for each input, or none if all are 1.
  void set_gains(std::span<const Real> gains);
  /// Averages of the scaled x are over the inputs with a gain above 0.
  double get_nonzero_gain_count() const { return nonzero_gain_count_; }
  double get_mean_squared_gain() const { return mean_squared_gain_; }

  double reset_to_prior() override;
  double denoise(GaussianMessage<Scalar>& observation) override;
  const Vector<Scalar>& get_posterior_mean() const override {
    return gains_.empty() ? estimate_ : scaled_estimate_;
  }

  // In the units of the unscaled x, for the last `observation`.
  double get_estimate_variance() const { return estimate_variance_; }
  const Vector<Scalar>& get_unscaled_mean(const GaussianMessage<Scalar>& observation) const {
    return gains_.empty() ? observation.mean : unscaled_observation_;
  }
  Vector<double> get_unscaled_variances(const GaussianMessage<Scalar>& observation) const;

 private:
  void divide_by_gains(const GaussianMessage<Scalar>& observation);
  /// Sets `scaled_estimate_`, and returns its variance.
  double multiply_by_gains();

  EmParameters& parameters_;
  Vector<Scalar>& estimate_;
  double nonzero_gain_count_ = 1, mean_squared_gain_ = 1, estimate_variance_ = 1;
  // The rest is empty without gains. The arrays have an element for each real number.
  std::vector<Real> gains_, inverse_gains_, noise_variances_, posterior_variances_;
  Vector<Scalar> unscaled_observation_, scaled_estimate_;
};

}  // namespace haarvest
