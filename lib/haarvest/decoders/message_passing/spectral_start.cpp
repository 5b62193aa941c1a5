#include "haarvest/decoders/message_passing/spectral_start.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace haarvest {
namespace {

/// Message passing refines the direction as a power method would, so a rough one suffices.
constexpr int max_search_steps = 60;
constexpr double min_search_angle = 0.01;
/// The smallest outputs would have unbounded weights, which would slow the search.
constexpr double min_weight = -5;

/// The diagonal of T. Near a mean of 0, the score is the mean times E[|Hx|² | y] - 1.
template <class Scalar>
Vector<RealOf<Scalar>> compute_output_weights(const Vector<Scalar>& y, const Channel& channel) {
  using Real = RealOf<Scalar>;
  constexpr Real difference_step = 1e-4;
  const Vector<Scalar> mean = Vector<Scalar>::Constant(y.size(), difference_step);
  Vector<Scalar> score(y.size());
  channel.score(as_real_span(y), as_real_span(mean), 1, as_real_span(score));
  const Vector<Real> powers =
      score.unaryExpr([](Scalar slope) { return std::max<Real>(1 + std::real(slope) / difference_step, 0); });
  // The power of x differs from trial to trial, especially if x is sparse.
  const Real mean_power = std::max(powers.mean(), std::numeric_limits<Real>::min());
  return powers.unaryExpr(
      [=](Real power) { return 1 - 1 / std::max(power / mean_power, Real(1 / (1 - min_weight))); });
}

/// The leading eigenvector of Hᴴ T H. T has the entries 1 - 1/E[|Hx|² | y], which is the best choice on any
/// spectrum (Maillard, Krzakala, Lu and Zdeborová, 2021). If x is `real`, it is the best real vector.
///
/// Conjugate gradients maximise the Rayleigh quotient on the unit sphere. Unlike Lanczos's method they keep
/// only a few vectors.
template <class Scalar>
Vector<Scalar> compute_spectral_direction(Operator<Scalar>& h, const Vector<Scalar>& y,
                                          const Channel& channel, bool real) {
  const Vector<RealOf<Scalar>> weights = compute_output_weights(y, channel);
  Vector<Scalar> outputs(h.outputs());
  const auto project = [real](Vector<Scalar>& vector) {
    if (real) vector = vector.real().template cast<Scalar>();
  };
  const auto multiply = [&](const Vector<Scalar>& in, Vector<Scalar>& out) {
    h.apply(in, outputs);
    for (Index i = 0; i < outputs.size(); ++i) outputs[i] *= weights[i];
    h.adjoint(outputs, out);
    project(out);
  };

  const Index n = h.inputs();
  Vector<Scalar> x(n), image(n), gradient(n), direction = Vector<Scalar>::Zero(n), direction_image(n);
  Random(digest("spectral start"), 0).normal(as_real_span(x));
  project(x);
  scale(x, 1 / std::sqrt(squared_norm(x)));
  multiply(x, image);
  double old_gradient_norm = infinity;
  for (int step = 0; step < max_search_steps; ++step) {
    const double value = real_dot(x, image);
    axpby(1, image, -value, x, gradient);
    const double gradient_norm = squared_norm(gradient);
    if (gradient_norm <= 1e-8 * value * value) break;
    axpby(1, gradient, gradient_norm / std::exchange(old_gradient_norm, gradient_norm), direction, direction);
    axpby(1, direction, -real_dot(x, direction), x, direction);

    // The maximum on the great circle through x and `direction`.
    const double length = std::sqrt(squared_norm(direction));
    multiply(direction, direction_image);
    const double direction_value = real_dot(direction, direction_image) / (length * length);
    const double angle = std::atan2(2 * real_dot(direction, image) / length, value - direction_value) / 2;
    axpby(std::cos(angle), x, std::sin(angle) / length, direction, x);
    axpby(std::cos(angle), image, std::sin(angle) / length, direction_image, image);
    if (std::abs(angle) < min_search_angle) break;
  }
  return x;
}

/// The eigenvector has no sign or phase of its own, but a prior can have. Up to a term without phase, the
/// log-likelihood is the line integral of the posterior mean from 0 to the observation, which a two-point
/// Gauss rule approximates.
template <class Scalar>
void rotate_to_most_likely_phase(GaussianMessage<Scalar>& observation, InputDenoiser<Scalar>& denoiser,
                                 bool real) {
  const int phase_count = real ? 2 : 32;
  const Vector<Scalar> original = observation.mean;
  Vector<Scalar> rotated;
  GaussianMessage<Scalar> node = observation;
  double max_likelihood = -infinity;
  for (int k = 0; k < phase_count; ++k) {
    const Scalar phase = to_scalar<Scalar>(std::polar(1.0, 2 * std::numbers::pi * k / phase_count));
    rotated = original.unaryExpr([phase](Scalar entry) { return phase * entry; });
    double likelihood = 0;
    for (const double side : {-1.0, 1.0}) {
      axpby((1 + side / std::numbers::sqrt3) / 2, rotated, 0, rotated, node.mean);
      denoiser.denoise(node);
      likelihood += real_dot(rotated, denoiser.get_posterior_mean()) / static_cast<double>(rotated.size());
    }
    // Rounding must not choose between phases that are equally likely under a symmetric prior.
    if (likelihood > max_likelihood + 1e-5) {
      max_likelihood = likelihood;
      observation.mean = rotated;
    }
  }
}

}  // namespace

template <class Scalar>
void SpectralStart<Scalar>::write_extrinsic(FactorGraph<Scalar>& graph) {
  // As if a quarter of the direction's power were x. The iterations correct that fraction.
  constexpr double variance = 3;
  const bool real = has_real_values(*graph.model.prior, graph.model.field);
  if (direction_.size() == 0)
    direction_ = compute_spectral_direction(*graph.h, *graph.y, *graph.model.channel, real);
  complex_constellation_ = !real && !graph.model.prior->alphabet().empty();
  min_variance_ = infinity;
  graph.extrinsic.mean = direction_;
  graph.extrinsic.variance = variance;
  scale(graph.extrinsic.mean,
        std::sqrt((1 + variance) * static_cast<double>(direction_.size()) / squared_norm(direction_)));
  // A learned prior adapts to any phase.
  if (!graph.parameters.options.prior)
    rotate_to_most_likely_phase(graph.extrinsic, *graph.input_denoiser, real);
}

HAARVEST_FOR_EACH_SCALAR(class SpectralStart);

}  // namespace haarvest
