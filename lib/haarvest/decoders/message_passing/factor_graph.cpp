#include "haarvest/decoders/message_passing/factor_graph.hpp"

namespace haarvest {
namespace {

/// message ← weight · message + (1 - weight) · (a·p + b·q), in the first `size` entries. Returns the undamped
/// squared step per entry.
template <class Scalar>
double damp_message(Vector<Scalar>& message, double weight, double a, const Vector<Scalar>& p, double b,
                    const Vector<Scalar>& q, Index size) {
  using Real = RealOf<Scalar>;
  const double squared_step =
      simd::sum_over<Real>(size * real_dimensions_v<Scalar>,
                           [a = Real(a), p = as_real_span(p).data(), b = Real(b), q = as_real_span(q).data(),
                            weight = Real(weight), out = as_real_span(message).data()](auto at) {
                             const auto target = a * at.load(p) + b * at.load(q);
                             const auto step = target - at.load(out);
                             at.store(out, target - weight * step);
                             return step * step;
                           });
  return squared_step / static_cast<double>(size);
}

/// 0 for a step that rounding explains, once it is damped and divided by `amplification`.
template <class Scalar>
double discard_rounding(const FactorGraph<Scalar>& graph, double squared_step, double amplification) {
  return squared_step / amplification * (1 - graph.damping) * (1 - graph.damping) <= graph.variance_floor
             ? 0
             : squared_step;
}

}  // namespace

template <class Scalar>
double FactorGraph<Scalar>::update_prior(double gain, double variance, Index size) {
  prior.variance = damping * prior.variance + (1 - damping) * std::max(variance, variance_floor);
  const double step = damp_message(prior.mean, damping, gain, input_denoiser->get_posterior_mean(), 1 - gain,
                                   extrinsic.mean, size);
  return discard_rounding(*this, step, gain * gain);
}

template <class Scalar>
double FactorGraph<Scalar>::update_output_message(Vector<Scalar>& message, const Vector<Scalar>& target,
                                                  double weight, double variance, double scale) const {
  // A lazy product omits new directions of the size of rounding, and the Onsager term doubles that error.
  constexpr double rounding_amplification = 16;
  const double step = scale * scale * damp_message(message, weight, 1, target, 0, target, message.size());
  return discard_rounding(*this, step, rounding_amplification) / variance;
}

HAARVEST_FOR_EACH_SCALAR(struct FactorGraph);

}  // namespace haarvest
