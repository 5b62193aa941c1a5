// Random rows of the orthonormal DCT-II, computed by one FFT of the same length (Makhoul, "A fast cosine
// transform in one and two dimensions", 1980), because FFTW's cosine transforms are not vectorised.
#include <numbers>

#include "haarvest/fft/fft.hpp"
#include "haarvest/matrices/transforms/partial_transform.hpp"

namespace haarvest {
namespace {

// Let V be the FFT of the even entries followed by the odd ones in reverse, and θ = πk/2n. For 0 < k < n,
//     X[k] = (e^-iθ V[k] + e^iθ V[n-k]) / √2,      V[k] = e^iθ (X[k] - i X[n-k]) / √2,
// and X[0] = V[0]. For real input V[n-k] is the conjugate of V[k], so only half of V is kept.
template <class Scalar>
class Dct final : public PartialTransform<Scalar> {
  using Real = RealOf<Scalar>;
  using Complex = std::complex<Real>;
  static constexpr FftKind forward_kind = is_complex<Scalar> ? FftKind::forward : FftKind::real_to_complex;
  static constexpr FftKind backward_kind = is_complex<Scalar> ? FftKind::backward : FftKind::complex_to_real;

 public:
  Dct(Index outputs, Index inputs)
      : PartialTransform<Scalar>(outputs, inputs),
        forward_(forward_kind, inputs),
        backward_(backward_kind, inputs),
        permuted_(inputs),
        spectrum_(is_complex<Scalar> ? inputs : inputs / 2 + 1),
        cosines_(inputs / 2 + 1),
        sines_(inputs / 2 + 1) {
    for (Index k = 0; k < cosines_.size(); ++k) {
      const double angle = std::numbers::pi * static_cast<double>(k) / static_cast<double>(2 * inputs);
      cosines_[k] = static_cast<Real>(std::cos(angle) / std::numbers::sqrt2);
      sines_[k] = static_cast<Real>(std::sin(angle) / std::numbers::sqrt2);
    }
  }

  static void tune_fft_plans(Index inputs) {
    Fft<Real>::measure(forward_kind, inputs);
    Fft<Real>::measure(backward_kind, inputs);
  }

 private:
  static Complex multiply_by_i(Complex z) { return {-z.imag(), z.real()}; }

  void forward(const Vector<Scalar>& in, Vector<Scalar>& out) override {
    const Index n = in.size();
    for (Index j = 0; j < n / 2; ++j) permuted_[j] = in[2 * j], permuted_[n - 1 - j] = in[2 * j + 1];
    if (n % 2 == 1) permuted_[n / 2] = in[n - 1];
    forward_(as_reals(permuted_), as_reals(spectrum_));
    out[0] = to_scalar<Scalar>(spectrum_[0]);
    for (Index k = 1; k <= n / 2; ++k) {
      Scalar even, odd;
      if constexpr (is_complex<Scalar>) {
        even = spectrum_[k] + spectrum_[n - k];
        odd = multiply_by_i(spectrum_[n - k] - spectrum_[k]);
      } else {
        even = 2 * spectrum_[k].real();
        odd = 2 * spectrum_[k].imag();
      }
      out[k] = cosines_[k] * even + sines_[k] * odd;
      out[n - k] = sines_[k] * even - cosines_[k] * odd;
    }
  }

  void backward(const Vector<Scalar>& in, Vector<Scalar>& out) override {
    const Index n = in.size();
    spectrum_[0] = in[0];
    for (Index k = 1; k <= n / 2; ++k) {
      const Scalar even = cosines_[k] * in[k] + sines_[k] * in[n - k];
      const Scalar odd = sines_[k] * in[k] - cosines_[k] * in[n - k];
      if constexpr (is_complex<Scalar>) {
        spectrum_[k] = even + multiply_by_i(odd);
        spectrum_[n - k] = even - multiply_by_i(odd);
      } else {
        spectrum_[k] = {even, odd};
      }
    }
    backward_(as_reals(spectrum_), as_reals(permuted_));
    for (Index j = 0; j < n / 2; ++j) out[2 * j] = permuted_[j], out[2 * j + 1] = permuted_[n - 1 - j];
    if (n % 2 == 1) out[n - 1] = permuted_[n / 2];
  }

  Fft<Real> forward_, backward_;
  Vector<Scalar> permuted_;
  Vector<Complex> spectrum_;
  Vector<Real> cosines_, sines_;
};

const Registration<Ensemble> dct({.name = "dct",
                                  .help = "random rows of the discrete cosine transform (type II)",
                                  .revision = "1"},
                                 TransformEnsemble<Dct>::make);

}  // namespace
}  // namespace haarvest
