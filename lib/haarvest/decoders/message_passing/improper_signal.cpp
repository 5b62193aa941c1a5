#include "haarvest/decoders/message_passing/improper_signal.hpp"

#include "haarvest/channels/channel.hpp"
#include "haarvest/priors/circularity.hpp"
#include "haarvest/theory/large_system_limit.hpp"

namespace haarvest {
namespace {

template <class Scalar>
void duplicate_real_parts(const Vector<Scalar>& in, Vector<Scalar>& out) {
  out = in.unaryExpr([](Scalar entry) { return to_scalar<Scalar>({std::real(entry), std::real(entry)}); });
}

/// Whether Hᴴ maps a random real vector to a real one.
template <class Scalar>
bool is_real_matrix(Operator<Scalar>& h) {
  Vector<Scalar> probe(h.outputs()), image(h.inputs());
  Random(digest("real matrix"), 0).normal(as_real_span(probe));
  probe = probe.real().template cast<Scalar>();
  h.adjoint(probe, image);
  return std::as_const(image).imag().squaredNorm() < 1e-8 * squared_norm(image);
}

}  // namespace

template <class Scalar>
ImproperSignalDenoiser<Scalar>::ImproperSignalDenoiser(const Model& model, bool learns_prior,
                                                       InputDenoiser<Scalar>& inner)
    : inner_(inner) {
  if (model.channel->is_phase_invariant()) return;
  const bool additive = model.channel->is_awgn();
  const Circularity circularity = classify_circularity(*model.prior, model.field);
  if (circularity == Circularity::improper && additive && !learns_prior)
    real_matrix_mode_ = Mode::circularized;
  if (circularity != Circularity::real) return;

  real_matrix_mode_ = Mode::real_duplicated;
  // For a real x, rows k and -k of a Fourier matrix are conjugate. A nonlinear channel makes the same error
  // in both, and all of it falls on the real parts.
  if (!additive && get_large_systems(model).reason == unmixed_phases_reason)
    complex_matrix_mode_ = Mode::noise_measured;
}

template <class Scalar>
const Vector<Scalar>* ImproperSignalDenoiser<Scalar>::start(Operator<Scalar>& h, const Vector<Scalar>* y,
                                                            double nonzero_column_count) {
  input_count_ = nonzero_column_count;
  mode_ = real_matrix_mode_ != complex_matrix_mode_ && is_real_matrix(h) ? real_matrix_mode_
                                                                         : complex_matrix_mode_;
  if (mode_ != Mode::real_duplicated) return y;
  duplicate_real_parts(*y, y_);
  return &y_;
}

template <class Scalar>
double ImproperSignalDenoiser<Scalar>::denoise(GaussianMessage<Scalar>& observation) {
  if (mode_ == Mode::circularized) return denoise_circularized(observation);
  if (mode_ == Mode::noise_measured) {
    const double imaginary_variance = std::as_const(observation.mean).imag().squaredNorm() / input_count_;
    observation.variance = std::max(observation.variance, 2 * (observation.variance - imaginary_variance));
  }
  return update_mean(inner_.denoise(observation));
}

/// Takes the posterior variance of `inner_`, and returns that of this denoiser.
template <class Scalar>
double ImproperSignalDenoiser<Scalar>::update_mean(double variance) {
  if (mode_ == Mode::circularized) mean_ = inner_.get_posterior_mean();
  if (mode_ != Mode::real_duplicated) return variance;
  duplicate_real_parts(inner_.get_posterior_mean(), mean_);
  return 2 * variance;
}

/// A small change d of the observation moves the mean by derivative·d + conjugate_derivative·conj(d). Message
/// passing subtracts one derivative in all directions, so the direction of the smaller derivative gets enough
/// of the observation to match the larger.
template <class Scalar>
double ImproperSignalDenoiser<Scalar>::denoise_circularized(GaussianMessage<Scalar>& observation) {
  using Complex = std::complex<double>;
  constexpr double relative_difference_step = 0.03;
  const double step = relative_difference_step * std::sqrt(observation.variance);
  perturbed_.mean = observation.mean.unaryExpr([=](Scalar entry) { return entry + RealOf<Scalar>(step); });
  perturbed_.variance = observation.variance;
  inner_.denoise(perturbed_);
  perturbed_.mean = inner_.get_posterior_mean();
  const double variance = update_mean(inner_.denoise(observation)),
               derivative = variance / observation.variance;
  Complex total_change;
  for (Index i = 0; i < mean_.size(); ++i) total_change += Complex(perturbed_.mean[i] - mean_[i]);
  const Complex conjugate_derivative = total_change / (step * input_count_) - derivative;
  const double excess = std::min(std::abs(conjugate_derivative), derivative);
  if (excess <= 0 || derivative >= 1) return variance;

  const double weight = excess / (1 - derivative + excess);
  const Complex axis = conjugate_derivative / std::abs(conjugate_derivative);
  for (Index i = 0; i < mean_.size(); ++i) {
    const Complex residual(observation.mean[i] - mean_[i]);
    mean_[i] += to_scalar<Scalar>(weight * (residual - axis * std::conj(residual)));
  }
  return (derivative + excess) * observation.variance;
}

HAARVEST_FOR_EACH_SCALAR(class ImproperSignalDenoiser);

}  // namespace haarvest
