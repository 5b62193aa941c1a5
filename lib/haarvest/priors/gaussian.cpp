// The standard normal prior, circular in the complex field.
#include "haarvest/numeric/simd.hpp"
#include "haarvest/priors/generic.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

class Gaussian final : public GenericPrior<Gaussian> {
 public:
  explicit Gaussian(Field field) : deviation_(std::sqrt(1.0 / get_dimensions(field))) {}

  template <class Real>
  void draw_array(Random& random, std::span<Real> x) const {
    random.normal(x, deviation_);
  }

  template <class Real>
  double denoise_array(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const {
    simd::for_each<Real>(std::ssize(r), [=, gain = static_cast<Real>(1 / (1 + noise_variance))](auto at) {
      at.store(estimate.data(), gain * at.load(r.data()));
    });
    return mmse(1 / noise_variance);
  }

  bool has_iid_parts() const override { return true; }

  template <class Real>
  void denoise_elementwise_array(std::span<const Real> r, std::span<const Real> noise_variance,
                                 Field /*field*/, std::span<Real> estimate, std::span<Real> variance) const {
    simd::for_each<Real>(std::ssize(r), [=, power = Real(deviation_ * deviation_)](auto at) {
      const auto gain = power / (power + at.load(noise_variance.data()));
      at.store(estimate.data(), gain * at.load(r.data()));
      at.store(variance.data(), gain * at.load(noise_variance.data()));
    });
  }

  std::vector<MixtureComponent> components() const override { return {{1, 0, 0, 1}}; }

  double mmse(double snr) const override { return 1 / (1 + snr); }
  double information(double snr) const override { return std::log1p(snr) / 2; }
  double get_continuous_weight() const override { return 1; }

 private:
  double deviation_;
};

const Registration<Prior> gaussian({.name = "gaussian", .help = "standard normal", .revision = "1"},
                                   [](const Model& model) {
                                     return std::make_shared<Gaussian>(model.field);
                                   });

}  // namespace
}  // namespace haarvest
