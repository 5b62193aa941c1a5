// A uniform mid-rise quantizer after the noise, on each real part. `sign` is its one-bit case.
#include "haarvest/channels/generic.hpp"
#include "haarvest/channels/noise.hpp"
#include "haarvest/channels/quantizer_theory.hpp"
#include "haarvest/channels/truncated_normal.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

/// The r.m.s. of signal plus noise in one real part, which is the unit of `step`.
double get_input_deviation(const Model& model) {
  return std::sqrt((1 + model.noise_variance) / get_dimensions(model.field));
}

class Quantizer final : public GenericChannel<Quantizer> {
  /// Calls `action(truncate)`, where `truncate(level, centre)` returns the moments of a standard normal u
  /// given that centre + deviation * u was quantized to `level`.
  template <class Real, class Action>
  auto dispatch_bins(double deviation, Action action) const {
    using P = simd::Pack<Real>;
    const auto inverse_deviation = static_cast<Real>(1 / deviation);
    const auto signum = [](P value) { return simd::copy_sign(simd::broadcast<Real>(1), value); };
    const auto reflect = [](TruncatedMoments<P> u, P direction) {
      u.mean *= direction;
      return u;
    };
    if (max_index_ == 0) {
      return action([=](P level, P centre) {
        const P direction = signum(level);
        return reflect(truncate_below(-inverse_deviation * direction * centre), direction);
      });
    }
    return action([=, bins = NormalBins<Real>(spacing_ / deviation), half = Real(spacing_ / 2),
                   max_edge = Real(max_index_ * spacing_)](P level, P centre) {
      const auto unbounded = simd::abs(level) > max_edge;
      const P direction = signum(unbounded ? level : level - centre);
      return reflect(bins(inverse_deviation * ((direction * level - half) - direction * centre), unbounded),
                     direction);
    });
  }

 public:
  /// The levels are `spacing` apart, in the units of z.
  Quantizer(const Model& model, int bits, double spacing, std::shared_ptr<const QuantizerTheory> theory)
      : real_dimensions_(get_dimensions(model.field)),
        noise_variance_(model.noise_variance),
        max_index_((1 << (bits - 1)) - 1),
        spacing_(spacing),
        theory_(std::move(theory)) {}

  template <class Real>
  void transmit_array(Random& random, std::span<const Real> z, std::span<Real> y) const {
    using P = simd::Pack<Real>;
    const auto quantize = [spacing = Real(spacing_), max_edge = simd::broadcast(Real(max_index_))](P noisy) {
      using Integers [[gnu::vector_size(simd::lanes<Real> * sizeof(int))]] = int;
      const Integers index =
          __builtin_convertvector(simd::min(simd::abs(noisy) / spacing, max_edge), Integers);
      return simd::copy_sign(spacing * (__builtin_convertvector(index, P) + Real(0.5)), noisy);
    };
    add_noise(random, std::sqrt(noise_variance_ / real_dimensions_), z, y, quantize);
  }

  /// z + noise = mean + deviation * u, and y restricts u to a bin. Up to scaling, the score is the posterior
  /// mean of u and the curvature is its explained variance.
  template <class Real>
  double score_array(std::span<const Real> y, std::span<const Real> mean, double variance,
                     std::span<Real> score) const {
    using P = simd::Pack<Real>;
    const double deviation = std::sqrt((variance + noise_variance_) / real_dimensions_);
    const auto scale = static_cast<Real>(1 / (real_dimensions_ * deviation));
    const Index size = std::ssize(y);
    const double explained = dispatch_bins<Real>(deviation, [&](auto truncate) {
      return simd::sum_over<Real>(size, [=](auto at) {
        const TruncatedMoments<P> u = truncate(at.load(y.data()), at.load(mean.data()));
        at.store(score.data(), scale * u.mean);
        return u.explained_variance;
      });
    });
    return explained / size / (variance + noise_variance_);
  }

  void add_log_likelihood(double y, std::span<const double> z, std::span<double> total) const override {
    dispatch_bins<double>(
        std::max(std::sqrt(noise_variance_ / real_dimensions_), min_deviation), [&](auto truncate) {
          simd::for_each<double>(std::ssize(z), [=](auto at) {
            const auto probability = truncate(simd::broadcast(y), at.load(z.data())).probability;
            at.store(total.data(),
                     at.load(total.data()) + simd::log(simd::max(probability, simd::broadcast(1e-300))));
          });
        });
  }

  double fisher_information(double v) const override {
    const double deviation = get_relative_deviation(v);
    return theory_->explained_per_deviation(deviation) / (deviation * (1 + noise_variance_));
  }

  double compute_equivalent_noise(double v) const override {
    const double deviation = get_relative_deviation(v);
    if (deviation == 0) return 0;
    return (noise_variance_ + v * theory_->residual(deviation)) /
           (deviation * theory_->explained_per_deviation(deviation));
  }

  /// The integral of χout/2 over v, with the deviation as the variable.
  double information(double v) const override {
    if (v == 0) return 0;
    const double from = get_relative_deviation(0);
    return theory_->explained_per_deviation.integrate(
        from, v / (1 + noise_variance_) / (get_relative_deviation(v) + from));
  }

 private:
  /// The standard deviation of z + noise given the mean, relative to the unconditional one.
  double get_relative_deviation(double v) const {
    return std::sqrt(std::min((v + noise_variance_) / (1 + noise_variance_), 1.0));
  }

  int real_dimensions_;
  double noise_variance_;
  int max_index_;  // the positive levels are (k + 1/2) * spacing_ for k = 0 to max_index_
  double spacing_;
  std::shared_ptr<const QuantizerTheory> theory_;
};

const Registration<Channel> sign(
    {.name = "sign", .help = "+1 or -1: the sign of each part, after the noise", .revision = "1"},
    [](const Model& model) {
      return std::make_shared<Quantizer>(model, 1, 2.0, make_cached<QuantizerTheory>(1, 2.0));
    });

const Registration<Channel> quantizer(
    {.name = "quantizer",
     .help = "a uniform mid-rise quantizer on each part, after the noise",
     .keys = {{.name = "bits",
               .kind = Key::Kind::integer,
               .help = "the bits of each part",
               .required = true,
               .low = {1},
               .high = {12}},
              {.name = "step",
               .help = "the distance between levels, over the r.m.s. of signal plus noise in one part; by "
                       "default the best for a Gaussian",
               .low = {1e-6},
               .high = {1e3}}},
     .revision = "1"},
    [](const Model& model) {
      const auto bits = static_cast<int>(model.parameters.get_integer("bits"));
      const double step =
          model.parameters.has("step") ? model.parameters.real("step") : get_optimal_step(bits);
      return std::make_shared<Quantizer>(model, bits, step * get_input_deviation(model),
                                         make_cached<QuantizerTheory>(bits, step));
    });

}  // namespace
}  // namespace haarvest
