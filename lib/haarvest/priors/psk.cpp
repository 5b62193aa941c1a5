// 8-PSK with Gray labels: the points exp(iπ(2k + 1)/8), none of which lies on an axis.
#include <algorithm>
#include <array>
#include <boost/math/special_functions/owens_t.hpp>
#include <numbers>

#include "haarvest/numeric/special.hpp"
#include "haarvest/priors/mixture.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

using std::numbers::pi;

/// The three bits are the signs of these metrics. Adjacent points differ in one of them.
std::array<double, 3> get_bit_metrics(double re, double im) { return {re, im, std::abs(re) - std::abs(im)}; }

/// The coordinates of every point, up to sign and order.
constexpr double cos_pi_8 = 0.92387953251128675613, sin_pi_8 = 0.38268343236508977173;

std::vector<MixtureComponent> make_constellation() {
  std::vector<MixtureComponent> points;
  for (std::complex<double> rotation = 1; points.size() < 8; rotation *= std::complex<double>(0, 1)) {
    for (const std::complex<double> point :
         {rotation * std::complex(cos_pi_8, sin_pi_8), rotation * std::complex(sin_pi_8, cos_pi_8)}) {
      points.push_back({1.0 / 8, point.real(), point.imag(), 0});
    }
  }
  return points;
}

/// The probability that the absolute phase error exceeds `angle` (Pawula, Rice and Roberts, 1982). The part
/// of their integral beyond π/2 is Owen's T function.
double compute_phase_error_tail(double angle, double snr) {
  const double distance = std::sqrt(2 * snr) * std::sin(angle);  // to the boundary, in deviations
  return normal_tail(distance) + 2 * boost::math::owens_t(distance, 1 / std::tan(angle));
}

/// The posterior of a coordinate ±size whose less probable sign has odds 2^log_odds.
template <class P>
struct SignPosterior {
  SignPosterior(P log_odds, simd::Lane<P> size) {
    const auto [odds, complement] = simd::exp2_complement(log_odds);
    weight = 1 + odds;
    const P scaled = size / weight;
    mean = complement * scaled;
    variance = 4 * odds * scaled * scaled;
  }

  P weight;  ///< of both signs, relative to the more probable one
  P mean, variance;
};

/// The points form a wide and a tall rectangle. Within each, the two signs are independent.
template <class Real>
double denoise_psk8(std::span<const Real> r, double noise_variance, std::span<Real> estimate) {
  using P = simd::Pack<Real>;
  const auto rate = static_cast<Real>(
      std::min(4 * std::numbers::log2e / noise_variance, 1e-8 * std::numeric_limits<Real>::max()));
  const Index entries = std::ssize(r) / 2;
  const double total = simd::sum_over<Real>(entries, [=](auto at) {
    const auto [re, im] = at.load_pair(r.data());
    const P re_exponent = -rate * simd::abs(re), im_exponent = -rate * simd::abs(im);
    const SignPosterior<P> wide_re(Real(cos_pi_8) * re_exponent, cos_pi_8),
        wide_im(Real(sin_pi_8) * im_exponent, sin_pi_8);
    const SignPosterior<P> tall_re(Real(sin_pi_8) * re_exponent, sin_pi_8),
        tall_im(Real(cos_pi_8) * im_exponent, cos_pi_8);

    const P log_ratio =
        Real((cos_pi_8 - sin_pi_8) / 2) * rate * (simd::abs(re) - simd::abs(im));  // wide/tall
    const P odds = simd::exp2(-simd::abs(log_ratio));
    P wide = wide_re.weight * wide_im.weight, tall = tall_re.weight * tall_im.weight;
    wide = log_ratio < 0 ? wide * odds : wide;
    tall = log_ratio < 0 ? tall : tall * odds;
    const P scaled = 1 / (wide + tall);
    wide *= scaled, tall *= scaled;

    at.store_pair(estimate.data(), {simd::copy_sign(wide * wide_re.mean + tall * tall_re.mean, re),
                                    simd::copy_sign(wide * wide_im.mean + tall * tall_im.mean, im)});
    const P re_gap = wide_re.mean - tall_re.mean, im_gap = wide_im.mean - tall_im.mean;
    return wide * (wide_re.variance + wide_im.variance) + tall * (tall_re.variance + tall_im.variance) +
           wide * tall * (re_gap * re_gap + im_gap * im_gap);
  });
  return total / static_cast<double>(entries);
}

class Psk8 final : public GenericPrior<Psk8, Mixture> {
 public:
  Psk8() : GenericPrior(Field::complex, make_constellation()) {}

  std::complex<double> mean() const override { return 0; }
  int bits() const override { return 3; }

  std::vector<Symbol> alphabet() const override {
    std::vector<Symbol> symbols = Mixture::alphabet();
    for (Symbol& symbol : symbols) {
      for (const double sign : get_bit_metrics(symbol.value.real(), symbol.value.imag())) {
        symbol.label = symbol.label << 1 | (sign < 0 ? 1 : 0);
      }
    }
    return symbols;
  }

  template <class Real>
  double denoise_array(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const {
    return denoise_psk8(r, noise_variance, estimate);
  }

  template <class Real>
  std::int64_t bit_errors_array(std::span<const Real> decision, std::span<const Real> x,
                                Random& tie_break_rng) const {
    std::int64_t errors = 0;
    for (std::size_t i = 0; i < x.size(); i += 2) {
      const auto estimate = get_bit_metrics(decision[i], decision[i + 1]),
                 truth = get_bit_metrics(x[i], x[i + 1]);
      for (int bit = 0; bit < 3; ++bit) {
        const double agreement = estimate[bit] * truth[bit];
        errors += agreement == 0 ? tie_break_rng.next_word() & 1 : !(agreement > 0);
      }
    }
    return errors;
  }

  double compute_ser(double snr) const override { return compute_phase_error_tail(pi / 8, snr); }

  /// A neighbour differs in one bit, and each of the other points in two on average.
  double compute_ber(double snr) const override {
    return (compute_phase_error_tail(pi / 8, snr) + compute_phase_error_tail(3 * pi / 8, snr)) / 3;
  }
};

const Registration<Prior> psk8({.name = "psk8",
                                .help = "8 Gray-mapped points on the unit circle",
                                .field = Field::complex,
                                .revision = "1"},
                               [](const Model& /*model*/) { return make_cached<Psk8>(); });

}  // namespace
}  // namespace haarvest
