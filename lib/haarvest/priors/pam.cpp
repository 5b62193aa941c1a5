// Gray-mapped PAM, from BPSK upwards. Square QAM is PAM in each real dimension, and has the same theory.
#include <algorithm>
#include <bit>

#include "haarvest/numeric/stages.hpp"
#include "haarvest/priors/mixture.hpp"
#include "haarvest/priors/pam_posterior.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

constexpr std::uint32_t to_gray(std::uint32_t index) { return index ^ (index >> 1); }

std::int64_t count_random_ones(Random& tie_break_rng, std::int64_t bit_count) {
  std::int64_t ones = 0;
  for (; bit_count > 0; bit_count -= 32)
    ones += std::popcount(tie_break_rng.next_word() >> std::max<std::int64_t>(32 - bit_count, 0));
  return ones;
}

template <int levels>
class Pam final : public GenericPrior<Pam<levels>, Mixture> {
 public:
  explicit Pam(Field field)
      : GenericPrior<Pam, Mixture>(Field::real, make_real_levels()),
        real_dimensions_(get_dimensions(field)),
        half_spacing_(1 / std::sqrt(power * real_dimensions_)) {}

  std::complex<double> mean() const override { return 0; }
  int bits() const override { return part_bits * real_dimensions_; }

  // NOLINTNEXTLINE(bugprone-parent-virtual-call): the mixture behind the theory is that of one part
  std::vector<MixtureComponent> components() const override { return Prior::components(); }

  std::vector<Symbol> alphabet() const override {
    std::vector<Symbol> symbols;
    const int rows = real_dimensions_ == 2 ? levels : 1;
    for (int im = 0; im < rows; ++im) {
      for (int re = 0; re < levels; ++re) {
        symbols.push_back(
            {.value = {half_spacing_ * get_level(re),
                       real_dimensions_ == 2 ? half_spacing_ * get_level(im) : 0},
             .probability = 1.0 / (rows * levels),
             .label = real_dimensions_ == 2 ? to_gray(re) << part_bits | to_gray(im) : to_gray(re)});
      }
    }
    return symbols;
  }

  template <class Real>
  void draw_array(Random& random, std::span<Real> x) const {
    // A block of words serves several rows of 64 values; each row uses different bits of every word.
    constexpr Index row = Random::block_words;
    constexpr Index batch = row * (32 / part_bits);
    alignas(simd::pack_bytes) std::uint32_t words[row];
    for (Index first = 0; first < std::ssize(x); first += batch) {
      random.bits(words);
      const Index size = std::min(batch, std::ssize(x) - first);
      simd::for_each<Real>(size, [&words, out = x.data() + first, unit = Real(half_spacing_)](auto at) {
        const auto word = simd::load_words<Real>(words + at.first % row);
        const auto index = (word >> static_cast<int>(at.first / row * part_bits)) & (levels - 1);
        at.store(out, unit * get_level(__builtin_convertvector(index, simd::Pack<Real>)));
      });
    }
  }

  template <class Real>
  double denoise_array(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const {
    const auto apply = [&](auto posterior) {
      const double total = simd::sum_in_stages<Real, levels == 2 ? 2 : 4>(
          std::ssize(r),
          [=, scale = Real(1 / half_spacing_)](auto at) { return posterior.compute_weights(scale * simd::abs(at.load(r.data()))); },
          [=](auto, auto weights) { return posterior.compute_moments(weights); },
          [=, unit = Real(half_spacing_)](auto at, auto moments) {
            at.store(estimate.data(), simd::copy_sign(unit * moments.mean, at.load(r.data())));
            return moments.variance;
          });
      return 4 / power * total / r.size();
    };
    const double snr = 1 / (power * noise_variance);
    if constexpr (levels > 2) {
      if (snr > PamNeighbours<Real, levels>::min_snr) return apply(PamNeighbours<Real, levels>(snr));
      if (snr > PamPolynomials<Real, levels>::max_snr) return apply(PamAllLevels<Real, levels>(snr));
    }
    return apply(PamPolynomials<Real, levels>(snr));
  }

  bool has_iid_parts() const override { return true; }

  template <class Real>
  void denoise_elementwise_array(std::span<const Real> r, std::span<const Real> noise_variance,
                                 Field /*field*/, std::span<Real> estimate, std::span<Real> variance) const {
    simd::for_each<Real>(std::ssize(r),
                         [=, unit = Real(half_spacing_), inverse_unit = Real(1 / half_spacing_)](auto at) {
                           const auto value = at.load(r.data());
                           const auto moments = compute_pam_moments<levels>(
                               inverse_unit * simd::abs(value), unit * unit / at.load(noise_variance.data()));
                           at.store(estimate.data(), simd::copy_sign(unit * simd::abs(moments.mean), value));
                           at.store(variance.data(), 4 * unit * unit * moments.variance);
                         });
  }

  template <class Real>
  std::int64_t bit_errors_array(std::span<const Real> decision, std::span<const Real> x,
                                Random& tie_break_rng) const {
    const auto [mismatches, ties] = compare_bits(decision, x);
    return simd::sum(mismatches) - count_random_ones(tie_break_rng, simd::sum(ties));
  }

  bool count_lane_errors(std::span<const float> decision, std::span<const float> x,
                         std::span<std::int64_t> errors) const override {
    return write_lanes(compare_bits(decision, x), errors);
  }
  bool count_lane_errors(std::span<const double> decision, std::span<const double> x,
                         std::span<std::int64_t> errors) const override {
    return write_lanes(compare_bits(decision, x), errors);
  }

  double compute_ser(double snr) const override {
    const double part_error_rate = 2 * (1 - 1.0 / levels) * normal_tail(std::sqrt(snr / power));
    return real_dimensions_ == 1 ? part_error_rate : part_error_rate * (2 - part_error_rate);
  }

  double compute_ber(double snr) const override {
    // Each further decision threshold that the noise crosses changes the bit error count by ±1.
    double errors = 0;
    for (int crossed = 1; crossed < levels; ++crossed) {
      int change = 0;
      for (int sent = 0; sent + crossed < levels; ++sent) {
        change += std::popcount(to_gray(sent) ^ to_gray(sent + crossed)) -
                  std::popcount(to_gray(sent) ^ to_gray(sent + crossed - 1));
      }
      errors += change * normal_tail((2 * crossed - 1) * std::sqrt(snr / power));
    }
    return 2 * errors / (levels * part_bits);
  }

 private:
  static constexpr int part_bits = std::countr_zero(unsigned{levels});
  static constexpr double power = (levels * levels - 1) / 3.0;  // of the levels ±1, ±3, ...

  static auto get_level(auto index) { return 2 * index - (levels - 1); }

  static std::vector<MixtureComponent> make_real_levels() {
    std::vector<MixtureComponent> points(levels);
    for (int i = 0; i < levels; ++i) points[i] = {1.0 / levels, get_level(i) / std::sqrt(power), 0, 0};
    return points;
  }

  /// Per lane: the number of bits that are wrong or tied, and the number that are tied.
  template <class Real>
  auto compare_bits(std::span<const Real> decision, std::span<const Real> x) const {
    using P = simd::Pack<Real>;
    simd::Mask<P> mismatches{}, ties{};
    simd::for_each<Real>(std::ssize(x),
                         [&mismatches, &ties, decision, x, unit = Real(half_spacing_)](auto at) {
                           const auto active = at.mask_tail(simd::broadcast<Real>(1)) > 0;
                           P estimate = at.load(decision.data());
                           P truth = at.load(x.data());
      // Each Gray bit is a sign: of the value, then of |value| - middle, recursively.
#pragma GCC unroll 4
                           for (int middle = levels / 2; middle > 0; middle /= 2) {
                             const P agreement = active ? estimate * truth : simd::broadcast<Real>(1);
                             mismatches = agreement > 0 ? mismatches : mismatches + 1;
                             ties = agreement == 0 ? ties + 1 : ties;
                             estimate = simd::abs(estimate) - Real(middle) * unit;
                             truth = simd::abs(truth) - Real(middle) * unit;
                           }
                         });
    return std::array{mismatches, ties};
  }

  static bool write_lanes(const auto& counts, std::span<std::int64_t> errors) {
    const auto& [mismatches, ties] = counts;
    for (std::size_t lane = 0; lane < errors.size(); ++lane) errors[lane] = mismatches[lane];
    return simd::sum(ties) == 0;
  }

  int real_dimensions_;
  double half_spacing_;  // half the distance between adjacent levels
};

template <int levels>
std::shared_ptr<const Prior> make_qam(const Model& /*model*/) {
  return make_cached<Pam<levels>>(Field::complex);
}

template <int levels>
std::shared_ptr<const Prior> make_pam(const Model& model) {
  const std::shared_ptr<const Prior> real = make_cached<Pam<levels>>(Field::real);
  return model.field == Field::real ? real : embed_in_complex_field(real);
}

Description describe_qam(const char* name, const char* help) {
  return {.name = name, .help = help, .field = Field::complex, .revision = "1"};
}

const Registration<Prior> bpsk({.name = "bpsk", .help = "+1 or -1", .revision = "1"}, make_pam<2>);
const Registration<Prior> pam4({.name = "pam4", .help = "4 Gray-mapped levels", .revision = "1"},
                               make_pam<4>);
const Registration<Prior> qpsk(describe_qam("qpsk", "BPSK in each part"), make_qam<2>);
const Registration<Prior> qam16(describe_qam("qam16", "4 Gray-mapped levels in each part"), make_qam<4>);
const Registration<Prior> qam64(describe_qam("qam64", "8 Gray-mapped levels in each part"), make_qam<8>);
const Registration<Prior> qam256(describe_qam("qam256", "16 Gray-mapped levels in each part"), make_qam<16>);

}  // namespace
}  // namespace haarvest
