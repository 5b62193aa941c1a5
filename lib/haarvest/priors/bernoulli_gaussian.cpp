// Zero with probability 1 - sparsity, and otherwise Gaussian with variance 1/sparsity.
#include <algorithm>

#include "haarvest/numeric/simd.hpp"
#include "haarvest/numeric/special.hpp"
#include "haarvest/numeric/stages.hpp"
#include "haarvest/priors/mixture.hpp"
#include "haarvest/priors/nonzeros.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

// Kernels for denoisers that scale each entry by a function of its modulus. Full packs of complex entries are
// shuffled only within 16-byte groups, which is cheaper than load_pair but permutes the lanes.

/// The offset in two packs of the entry in `lane`. Each group has entries of the first pack, then the second.
template <class Real>
constexpr int get_entry_offset(int lane) {
  constexpr int group = 16 / sizeof(Real);
  const int position = lane % group;
  return lane - position + 2 * position % group + 2 * position / group * simd::lanes<Real>;
}

/// The inverse: the lane of the entry that contains the real number at `offset`.
template <class Real>
constexpr int get_entry_lane(int offset) {
  int lane = 0;
  while (get_entry_offset<Real>(lane) != offset - offset % 2) ++lane;
  return lane;
}

/// |entry|², in the lane order that scale_entries expects.
template <Field field, class Real, bool full_width>
inline simd::Pack<Real> load_abs2(simd::Step<Real, full_width> at, const Real* array) {
  if constexpr (field == Field::real) {
    return at.load(array) * at.load(array);
  } else if constexpr (!full_width) {
    const auto [re, im] = at.load_pair(array);
    return re * re + im * im;
  } else {
    const auto low = at.load(array + at.first);
    const auto high = at.load(array + at.first + simd::lanes<Real>);
    return [&]<int... i>(std::integer_sequence<int, i...>) {
      const auto re = __builtin_shufflevector(low, high, get_entry_offset<Real>(i)...);
      const auto im = __builtin_shufflevector(low, high, get_entry_offset<Real>(i) + 1 ...);
      return re * re + im * im;
    }(std::make_integer_sequence<int, simd::lanes<Real>>{});
  }
}

/// out = gain * in
template <Field field, class Real, bool full_width>
inline void scale_entries(simd::Step<Real, full_width> at, const Real* in, simd::Pack<Real> gain, Real* out) {
  if constexpr (field == Field::real) {
    at.store(out, gain * at.load(in));
  } else if constexpr (!full_width) {
    const auto [re, im] = at.load_pair(in);
    at.store_pair(out, {gain * re, gain * im});
  } else {
    constexpr int n = simd::lanes<Real>;
    [&]<int... i>(std::integer_sequence<int, i...>) {
      const auto low = __builtin_shufflevector(gain, gain, get_entry_lane<Real>(i)...);
      const auto high = __builtin_shufflevector(gain, gain, get_entry_lane<Real>(n + i)...);
      at.store(out + at.first, low * at.load(in + at.first));
      at.store(out + at.first + n, high * at.load(in + at.first + n));
    }(std::make_integer_sequence<int, n>{});
  }
}

std::vector<MixtureComponent> make_spike_and_slab(double sparsity) {
  const MixtureComponent slab{.weight = sparsity, .re = 0, .im = 0, .variance = 1 / sparsity};
  if (sparsity == 1) return {slab};
  return {slab, {.weight = 1 - sparsity, .re = 0, .im = 0, .variance = 0}};
}

class BernoulliGaussian final : public GenericPrior<BernoulliGaussian, Mixture> {
 public:
  BernoulliGaussian(Field field, double sparsity, bool fixed_support)
      : GenericPrior(field, make_spike_and_slab(sparsity)),
        sparsity_(sparsity),
        fixed_support_(fixed_support) {}

  bool independent_entries() const override { return !fixed_support_; }

  template <class Real>
  void draw_array(Random& random, std::span<Real> x) const {
    if (!fixed_support_) return Mixture::draw_array(random, x);
    // Selection sampling: an entry is non-zero with probability `remaining` / (unvisited entries).
    const std::size_t real_dimensions = get_dimensions(get_field());
    random.normal(x, 1 / std::sqrt(sparsity_ * real_dimensions));
    auto remaining = static_cast<std::uint32_t>(count_nonzeros(sparsity_, x.size() / real_dimensions));
    for (std::size_t first = 0; first < x.size(); first += real_dimensions) {
      if (random.below((x.size() - first) / real_dimensions) < remaining) {
        --remaining;
      } else {
        std::ranges::fill(x.subspan(first, real_dimensions), 0);
      }
    }
  }

  template <class Real>
  double denoise_array(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const {
    if (get_field() == Field::real) return denoise_field<Field::real>(r, noise_variance, estimate);
    return denoise_field<Field::complex>(r, noise_variance, estimate);
  }

 private:
  /// With `odds` the posterior odds of a zero, the estimate is gain * r for gain = slab_gain / (1 + odds),
  /// and its variance is gain * (noise_variance + gain * odds * |r|²).
  template <Field field, class Real>
  double denoise_field(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const {
    using P = simd::Pack<Real>;
    const double slab_gain = 1 / (1 + sparsity_ * noise_variance);
    const double variance_ratio = 1 / (slab_gain * sparsity_ * noise_variance);  // of r: slab over spike
    const double odds_at_zero =
        (1 - sparsity_) / sparsity_ * (field == Field::real ? std::sqrt(variance_ratio) : variance_ratio);
    const Real log_odds =
        std::min<double>(std::log2(odds_at_zero), std::numeric_limits<Real>::max_exponent - 8);
    const Real rate = get_dimensions(field) * std::numbers::log2e / 2 * slab_gain / noise_variance;

    struct Odds {
      P odds, square;
    };
    struct Shrinkage {
      P gain, odds_square;
    };
    const Index entries = std::ssize(r) / get_dimensions(field);
    const double total = simd::sum_in_stages<Real, 2>(
        entries, [=](auto at) { return load_abs2<field>(at, r.data()); },
        [=](auto, P square) { return Odds{simd::exp2(log_odds - rate * square), square}; },
        [slab_gain = Real(slab_gain)](auto, Odds w) {
          return Shrinkage{slab_gain / (1 + w.odds), w.odds * w.square};
        },
        [=, noise_variance = Real(noise_variance)](auto at, Shrinkage s) {
          scale_entries<field>(at, r.data(), s.gain, estimate.data());
          return s.gain * (s.gain * s.odds_square + noise_variance);
        });
    return total / entries;
  }

  double sparsity_;
  bool fixed_support_;
};

const Registration<Prior> bernoulli_gaussian(
    {.name = "bernoulli_gaussian",
     .help = "sparse: Gaussian with probability `sparsity`, otherwise zero",
     .keys = {{.name = "sparsity",
               .help = "the share of non-zeros",
               .required = true,
               .low = {1e-9},
               .high = {1}},
              {.name = "support",
               .kind = Key::Kind::string,
               .help = "whether each entry is non-zero by chance, or exactly round(sparsity x inputs) are",
               .fallback = "random",
               .choices = {"random", "fixed"},
               .legacy_default = "random"}},
     .revision = "1"},
    [](const Model& model) {
      const bool fixed = model.parameters.has("support") && model.parameters.get_string("support") == "fixed";
      return make_cached<BernoulliGaussian>(model.field, model.parameters.real("sparsity"), fixed);
    });

}  // namespace
}  // namespace haarvest
