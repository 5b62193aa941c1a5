// y = |z + Gaussian noise|, as in phase retrieval. In the complex field, y has the imaginary part 0.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "haarvest/channels/generic.hpp"
#include "haarvest/channels/noise.hpp"
#include "haarvest/numerical_methods/bessel.hpp"
#include "haarvest/numerical_methods/interpolant.hpp"
#include "haarvest/numerical_methods/quadrature.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

// With w = z + noise ~ N(mean, total_variance), score_real and score_complex write
// score = (E[w | y] - mean) / total_variance, and return Σ Var[w | y] / total_variance.

/// w = ±y, and E[w | y] = y tanh(y mean / total_variance).
template <class Real>
double score_real(std::span<const Real> y, std::span<const Real> mean, double total_variance,
                  std::span<Real> score) {
  return simd::sum_over<Real>(std::ssize(y), [=, precision = Real(1 / total_variance)](auto at) {
    const auto modulus = at.load(y.data()), prior_mean = at.load(mean.data());
    const auto [odds, complement] =
        simd::exp2_complement(Real(-2 * std::numbers::log2e) * precision * modulus * simd::abs(prior_mean));
    const auto scaled = modulus / (1 + odds);
    at.store(score.data(), precision * (simd::copy_sign(scaled * complement, prior_mean) - prior_mean));
    return 4 * odds * precision * scaled * scaled;
  });
}

/// |w| = y, and E[w | y] = y I₁(κ)/I₀(κ) · mean/|mean|, with κ = 2 y |mean| / total_variance.
template <class Real>
double score_complex(std::span<const Real> y, std::span<const Real> mean, double total_variance,
                     std::span<Real> score) {
  return simd::sum_over<Real>(std::ssize(y) / 2, [=, precision = Real(1 / total_variance)](auto at) {
    const auto modulus = at.load_pair(y.data()).re;
    const auto [re, im] = at.load_pair(mean.data());
    const auto kappa = 2 * precision * modulus * simd::sqrt(re * re + im * im);
    const auto offset = bessel_ratio_offset(kappa);
    const auto inverse = 1 / (kappa + offset);
    const auto gain = precision * modulus * modulus * inverse;  // E[w | y] / (2 mean)
    at.store_pair(score.data(), {precision * (2 * gain - 1) * re, precision * (2 * gain - 1) * im});
    return gain * offset * (1 + kappa * inverse);
  });
}

/// The posterior variance given |w| of a standard normal w = mean + deviation * u, where the mean is known
/// and u is standard normal in the field. It is independent of the noise variance.
class MagnitudeTheory {
 public:
  explicit MagnitudeTheory(Field field);

  /// The decomposition of Var[u] = 1 by the law of total variance.
  struct Variances {
    double explained;  ///< Var[E[u | y]] for y = |w|
    double residual;
  };

  /// For `deviation` in [0, 1]. `mean_power` is 1 - deviation², computed by the caller without cancellation.
  Variances operator()(double deviation, double mean_power) const;

 private:
  Field field_;
  Interpolant variance_ratio_;  // residual/explained, without the factors that vanish at 0 and 1
};

using std::numbers::pi;

/// The error of the trapezoidal rule in ln κ decays as exp(-π²/spacing).
constexpr double spacing = 0.25;

/// bκ at a node. The nodes start at 1e-14.
double get_argument(int node) { return 1e-14 * std::exp(node * spacing); }

/// The standard library's K₁ is slow, and every deviation needs it at the same arguments.
double get_scaled_k1(int node) {
  static const std::vector<double> table = [] {
    std::vector<double> values;
    for (int k = 0; get_argument(k) < large_bessel_argument; ++k)
      values.push_back(scaled_k1(get_argument(k)));
    return values;
  }();
  return node < std::ssize(table) ? table[node] : scaled_k1(get_argument(node));
}

// In units of `deviation`, the mean has power r = 1/deviation² - 1. The posterior mean of w is |w| R(κ) in
// the direction of the mean, with κ = |w| |mean| and R = tanh in the real field, and κ = 2 |w| |mean| and R =
// I₁/I₀ in the complex field. Integrating at fixed κ gives, with b² = 1 + 1/r and for any g,
//
//     E |w|² g(κ) = 2b/(π√r) ∫ κ K₁(bκ) cosh(κ) g(κ) dκ      or      b/(2r) ∫ κ² K₁(bκ) I₀(κ) g(κ) dκ.
//
// The residual variance is this expectation for g = 1 - R². The explained one is that for g = R², minus r.
MagnitudeTheory::Variances average_variances(Field field, double deviation) {
  const bool real = field == Field::real;
  const double mean_power = (1 - deviation) * (1 + deviation);
  const double r = mean_power / (deviation * deviation);
  const double b = 1 / std::sqrt(mean_power);
  const double decay = b * deviation * deviation / (1 + 1 / b);  // b - 1

  // The smaller of the two variances is integrated. In the real field, 1 - R² is negligible for κ > 25.
  const bool is_low_snr = r < 0.5;
  const double last = real && !is_low_snr ? 25 : 60 / decay;
  double sum = 0;
  const int first = real ? 0 : 64;  // the complex integrand vanishes as the square of the real one
  for (int node = first; get_argument(node) < b * last; ++node) {
    const double kappa = get_argument(node) / b;
    const double offset = real ? 0 : bessel_ratio_offset(simd::broadcast(kappa))[0];
    const double ratio = real ? std::tanh(kappa) : kappa / (kappa + offset);
    const double complement = real ? 2 / (1 + std::exp(2 * kappa)) : offset / (kappa + offset);  // 1 - R
    const double kernel = real ? (1 + std::exp(-2 * kappa)) / 2 : kappa * scaled_i0(kappa);
    sum += kappa * kappa * get_scaled_k1(node) * kernel * std::exp(-decay * kappa) *
           (is_low_snr ? ratio * ratio : complement * (1 + ratio));
  }
  const double mean = spacing * sum * (real ? 2 * b / (pi * std::sqrt(r)) : b / (2 * r));
  return is_low_snr ? MagnitudeTheory::Variances{mean - r, 1 + r - mean}
                    : MagnitudeTheory::Variances{1 - mean, mean};
}

/// In the real field only the sign of w is uncertain, and only for |mean| of the order of `deviation`.
double get_vanishing_factor(Field field, double deviation) { return field == Field::real ? deviation : 1; }

MagnitudeTheory::MagnitudeTheory(Field field)
    : field_(field),
      variance_ratio_(
          [field](double argument) {
            const double deviation = std::clamp(argument, 1e-12, 1 - 1e-14);
            const Variances variances = average_variances(field, deviation);
            return variances.residual / variances.explained * (1 - deviation) * (1 + deviation) /
                   get_vanishing_factor(field, deviation);
          },
          field == Field::real ? 0.125 : 1e-4,
          // In the real field the series about a deviation of 1 diverges, so panels near it must be short.
          field == Field::real ? 12 : 4) {}

MagnitudeTheory::Variances MagnitudeTheory::operator()(double deviation, double mean_power) const {
  const double residual = variance_ratio_(deviation) * get_vanishing_factor(field_, deviation);
  return {mean_power / (mean_power + residual), residual / (mean_power + residual)};
}

class Magnitude final : public GenericChannel<Magnitude> {
 public:
  Magnitude(Field field, double noise_variance)
      : field_(field), noise_variance_(noise_variance), theory_(make_cached<MagnitudeTheory>(field)) {}

  bool is_phase_invariant() const override { return true; }

  template <class Real>
  void transmit_array(Random& random, std::span<const Real> z, std::span<Real> y) const {
    using P = simd::Pack<Real>;
    add_noise(random, std::sqrt(noise_variance_ / get_dimensions(field_)), z, y,
              [](P noisy) { return noisy; });
    simd::for_each<Real>(std::ssize(y) / get_dimensions(field_), [=, real = field_ == Field::real](auto at) {
      if (real) return at.store(y.data(), simd::abs(at.load(y.data())));
      const auto [re, im] = at.load_pair(y.data());
      at.store_pair(y.data(), {simd::sqrt(re * re + im * im), P{}});
    });
  }

  /// The curvature can be negative: for y far above |mean|, the posterior variance exceeds `variance`.
  template <class Real>
  double score_array(std::span<const Real> y, std::span<const Real> mean, double variance,
                     std::span<Real> score) const {
    const double total_variance = variance + noise_variance_;
    const double residual = field_ == Field::real ? score_real(y, mean, total_variance, score)
                                                  : score_complex(y, mean, total_variance, score);
    return (1 - residual * get_dimensions(field_) / static_cast<double>(y.size())) / total_variance;
  }

  double fisher_information(double v) const override {
    return get_variances(v).explained / (v + noise_variance_);
  }

  double compute_equivalent_noise(double v) const override {
    const auto [explained, residual] = get_variances(v);
    return noise_variance_ + (v + noise_variance_) * residual / explained;
  }

  /// The integral of χout/2 over v, with ln(1 + v/σ²) as the variable.
  double information(double v) const override {
    if (v == 0) return 0;
    if (noise_variance_ == 0) return infinity;
    const Integrand explained = make_scalar_integrand(
        [&](double log_ratio) { return get_variances(noise_variance_ * std::expm1(log_ratio)).explained; });
    return integrate(explained, std::array{0.0, std::log1p(v / noise_variance_)}, 0) / 2;
  }

 private:
  MagnitudeTheory::Variances get_variances(double v) const {
    const double clamped = std::min(v, 1.0);
    return (*theory_)(std::sqrt((clamped + noise_variance_) / (1 + noise_variance_)),
                      (1 - clamped) / (1 + noise_variance_));
  }

  Field field_;
  double noise_variance_;
  std::shared_ptr<const MagnitudeTheory> theory_;
};

const Registration<Channel> magnitude(
    {.name = "magnitude", .help = "the absolute value, after the noise: phase retrieval", .revision = "1"},
    [](const Model& model) { return std::make_shared<Magnitude>(model.field, model.noise_variance); });

}  // namespace
}  // namespace haarvest
