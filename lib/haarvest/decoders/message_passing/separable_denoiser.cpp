#include "haarvest/decoders/message_passing/separable_denoiser.hpp"

#include <algorithm>
#include <numeric>

namespace haarvest {

template <class Scalar>
void SeparableDenoiser<Scalar>::set_gains(std::span<const Real> gains) {
  const std::size_t size = gains.size() * real_dimensions_v<Scalar>;
  for (auto* array : {&gains_, &inverse_gains_, &noise_variances_, &posterior_variances_})
    array->resize(size);
  unscaled_observation_.resize(std::ssize(gains));
  scaled_estimate_.resize(std::ssize(gains));
  for (std::size_t i = 0; i < size; ++i) {
    gains_[i] = gains[i / real_dimensions_v<Scalar>];
    inverse_gains_[i] = 1 / std::max(gains_[i], std::numeric_limits<Real>::min());
  }
  nonzero_gain_count_ =
      static_cast<double>(std::max<Index>(estimate_.size() - std::ranges::count(gains, 0), 1));
  const double total = std::inner_product(gains.begin(), gains.end(), gains.begin(), 0.0);
  mean_squared_gain_ = total > 0 ? total / nonzero_gain_count_ : 1;
}

template <class Scalar>
double SeparableDenoiser<Scalar>::reset_to_prior() {
  estimate_.setConstant(to_scalar<Scalar>(parameters_.get_mean()));
  estimate_variance_ = parameters_.get_variance();
  std::ranges::fill(posterior_variances_, static_cast<Real>(estimate_variance_ / real_dimensions_v<Scalar>));
  return gains_.empty() ? estimate_variance_ : multiply_by_gains();
}

template <class Scalar>
double SeparableDenoiser<Scalar>::denoise(GaussianMessage<Scalar>& observation) {
  if (gains_.empty()) {
    return estimate_variance_ = parameters_.denoise<Real>(as_real_span(observation.mean),
                                                          observation.variance, as_real_span(estimate_));
  }
  divide_by_gains(observation);
  parameters_.denoise_elementwise<Real>(as_real_span(unscaled_observation_), noise_variances_,
                                        as_real_span(estimate_), posterior_variances_);
  const auto load_variance = [variances = posterior_variances_.data()](auto at) {
    return at.load(variances);
  };
  estimate_variance_ =
      simd::sum_over<Real>(std::ssize(gains_), load_variance) / static_cast<double>(estimate_.size());
  return multiply_by_gains();
}

template <class Scalar>
void SeparableDenoiser<Scalar>::divide_by_gains(const GaussianMessage<Scalar>& observation) {
  // The bound keeps squares finite. At that variance the observation carries no information anyway.
  constexpr double max_variance = std::is_same_v<Real, float> ? 1e30 : 1e200;
  simd::for_each<Real>(
      std::ssize(gains_),
      [inverses = inverse_gains_.data(), in = as_real_span(observation.mean).data(),
       out = as_real_span(unscaled_observation_).data(), variances = noise_variances_.data(),
       variance = Real(observation.variance / real_dimensions_v<Scalar>),
       max_inverse = simd::broadcast(Real(std::sqrt(max_variance / observation.variance)))](auto at) {
        const auto inverse = simd::min(at.load(inverses), max_inverse);
        at.store(out, inverse * at.load(in));
        at.store(variances, variance * inverse * inverse);
      });
}

template <class Scalar>
double SeparableDenoiser<Scalar>::multiply_by_gains() {
  const double total = simd::sum_over<Real>(
      std::ssize(gains_),
      [gains = gains_.data(), variances = posterior_variances_.data(), x = as_real_span(estimate_).data(),
       out = as_real_span(scaled_estimate_).data()](auto at) {
        const auto gain = at.load(gains);
        at.store(out, gain * at.load(x));
        return gain * gain * at.load(variances);
      });
  return total / nonzero_gain_count_;
}

template <class Scalar>
Vector<double> SeparableDenoiser<Scalar>::get_unscaled_variances(
    const GaussianMessage<Scalar>& observation) const {
  return Vector<double>::NullaryExpr(estimate_.size(), [&](Index i) {
    return gains_.empty()
               ? observation.variance
               : real_dimensions_v<Scalar> * double{noise_variances_[i * real_dimensions_v<Scalar>]};
  });
}

HAARVEST_FOR_EACH_SCALAR(class SeparableDenoiser);

}  // namespace haarvest
