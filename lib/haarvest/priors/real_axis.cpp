// A real constellation in the complex field, such as BPSK on a fading channel.
// Half of the complex noise variance is in the real part, so the real prior operates at twice the SNR.
#include "haarvest/priors/generic.hpp"

namespace haarvest {
namespace {

/// Copies the real parts of `pairs` to the thread-local buffer `slot`, which later calls reuse.
template <int slot, class Real>
std::span<std::remove_const_t<Real>> copy_real_parts(std::span<Real> pairs) {
  thread_local std::vector<std::remove_const_t<Real>> parts;
  parts.resize(pairs.size() / 2);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = pairs[2 * i];
  return parts;
}

void write_pairs(auto parts, auto pairs) {
  for (std::size_t i = 0; i < parts.size(); ++i) pairs[2 * i] = parts[i], pairs[2 * i + 1] = 0;
}

class RealAxis final : public GenericPrior<RealAxis> {
 public:
  explicit RealAxis(std::shared_ptr<const Prior> real) : real_(std::move(real)) {}

  std::complex<double> mean() const override { return real_->mean(); }
  int bits() const override { return real_->bits(); }
  std::vector<Symbol> alphabet() const override { return real_->alphabet(); }

  template <class Real>
  void draw_array(Random& random, std::span<Real> x) const {
    const std::span<Real> parts = copy_real_parts<0>(x);
    real_->draw(random, parts);
    write_pairs(parts, x);
  }

  template <class Real>
  double denoise_array(std::span<const Real> r, double noise_variance, std::span<Real> estimate) const {
    const std::span<Real> means = copy_real_parts<0>(estimate);
    const double variance = real_->denoise(copy_real_parts<1>(r), noise_variance / 2, means);
    write_pairs(means, estimate);
    return variance;
  }

  template <class Real>
  void denoise_elementwise_array(std::span<const Real> r, std::span<const Real> noise_variance,
                                 Field /*field*/, std::span<Real> estimate, std::span<Real> variance) const {
    const std::span<Real> means = copy_real_parts<0>(estimate), variances = copy_real_parts<1>(variance);
    real_->denoise_elementwise(copy_real_parts<2>(r), copy_real_parts<3>(noise_variance), Field::real, means,
                               variances);
    write_pairs(means, estimate);
    write_pairs(variances, variance);
  }

  template <class Real>
  std::int64_t bit_errors_array(std::span<const Real> decision, std::span<const Real> x,
                                Random& tie_break_rng) const {
    return real_->bit_errors(copy_real_parts<0>(decision), copy_real_parts<1>(x), tie_break_rng);
  }

  double mmse(double snr) const override { return real_->mmse(2 * snr); }
  double information(double snr) const override { return real_->information(2 * snr) / 2; }
  double compute_ber(double snr) const override { return real_->compute_ber(2 * snr); }
  double compute_ser(double snr) const override { return real_->compute_ser(2 * snr); }
  double get_continuous_weight() const override { return 0; }

 private:
  std::shared_ptr<const Prior> real_;
};

}  // namespace

std::shared_ptr<const Prior> embed_in_complex_field(std::shared_ptr<const Prior> real) {
  return std::make_shared<RealAxis>(std::move(real));
}

}  // namespace haarvest
