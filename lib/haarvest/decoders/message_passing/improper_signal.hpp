// Message passing assumes circular errors. They are not circular if x is improper (not circularly symmetric)
// and H does not mix real and imaginary parts. The adaptive variants then wrap their denoiser in this one.
#pragma once

#include "haarvest/decoders/message_passing/input_denoiser.hpp"
#include "haarvest/matrices/operator.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

template <class Scalar>
class ImproperSignalDenoiser final : public InputDenoiser<Scalar> {
 public:
  /// `inner` must outlive this.
  ImproperSignalDenoiser(const Model& model, bool learns_prior, InputDenoiser<Scalar>& inner);

  /// Chooses the mode for one trial. Returns the outputs to decode: `y` itself, or a transformed copy.
  const Vector<Scalar>* start(Operator<Scalar>& h, const Vector<Scalar>* y, double nonzero_column_count);

  double reset_to_prior() override { return update_mean(inner_.reset_to_prior()); }
  double denoise(GaussianMessage<Scalar>& observation) override;
  const Vector<Scalar>& get_posterior_mean() const override {
    return has_own_mean() ? mean_ : inner_.get_posterior_mean();
  }

 private:
  enum class Mode {
    circular,         ///< no correction
    real_duplicated,  ///< x and H are real: both parts of each vector carry the real problem
    noise_measured,   ///< x is real: the imaginary parts measure how much of the noise is in the real ones
    circularized,     ///< every direction in the complex plane gets the largest of their variances
  };

  bool has_own_mean() const { return mode_ == Mode::real_duplicated || mode_ == Mode::circularized; }
  double update_mean(double variance);
  double denoise_circularized(GaussianMessage<Scalar>& observation);

  InputDenoiser<Scalar>& inner_;
  Mode real_matrix_mode_ = Mode::circular, complex_matrix_mode_ = Mode::circular, mode_ = Mode::circular;
  double input_count_ = 1;
  Vector<Scalar> mean_, y_;
  GaussianMessage<Scalar> perturbed_{0};
};

}  // namespace haarvest
