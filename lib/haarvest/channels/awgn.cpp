// y = z + Gaussian noise.
#include "haarvest/channels/generic.hpp"
#include "haarvest/channels/noise.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

class Awgn final : public GenericChannel<Awgn> {
 public:
  Awgn(Field field, double noise_variance)
      : noise_variance_(noise_variance), deviation_(std::sqrt(noise_variance / get_dimensions(field))) {}

  bool is_awgn() const override { return true; }

  template <class Real>
  void transmit_array(Random& random, std::span<const Real> z, std::span<Real> y) const {
    add_noise(random, deviation_, z, y, [](auto noisy) { return noisy; });
  }

  template <class Real>
  double score_array(std::span<const Real> y, std::span<const Real> mean, double variance,
                     std::span<Real> score) const {
    const double curvature = fisher_information(variance);
    simd::for_each<Real>(std::ssize(y), [=, scale = static_cast<Real>(curvature)](auto at) {
      at.store(score.data(), scale * (at.load(y.data()) - at.load(mean.data())));
    });
    return curvature;
  }

  void add_log_likelihood(double y, std::span<const double> z, std::span<double> total) const override {
    const double deviation = std::max(deviation_, min_deviation);
    simd::for_each<double>(std::ssize(z), [=, rate = 1 / (2 * deviation * deviation)](auto at) {
      const auto distance = y - at.load(z.data());
      at.store(total.data(), at.load(total.data()) - rate * distance * distance);
    });
  }

  double fisher_information(double v) const override { return 1 / (v + noise_variance_); }
  double compute_equivalent_noise(double /*v*/) const override { return noise_variance_; }
  double information(double v) const override { return v == 0 ? 0 : std::log1p(v / noise_variance_) / 2; }

 private:
  double noise_variance_, deviation_;
};

const Registration<Channel> awgn({.name = "awgn", .help = "additive white Gaussian noise", .revision = "1"},
                                 [](const Model& model) {
                                   return std::make_shared<Awgn>(model.field, model.noise_variance);
                                 });

}  // namespace
}  // namespace haarvest
