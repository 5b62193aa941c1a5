#include "haarvest/fft/fft.hpp"

#include <fftw3.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <numbers>

#include "haarvest/fft/fft_wisdom.hpp"
#include "haarvest/fft/scrambled_fft.hpp"

namespace haarvest {
namespace {

/// Selects the FFTW function for `Real`.
#define HAARVEST_FFTW(name) std::get<std::is_same_v<Real, double>>(std::pair(fftwf_##name, fftw_##name))

/// Only FFTW's execute functions are thread-safe.
std::mutex planner_mutex;

/// Separates the float and double wisdom.
constexpr char wisdom_separator = '\f';

template <class Real>
std::function<void(const Real*, Real*)> make_plan(FftKind kind, Index size, unsigned planner_flags) {
  using Complex = Real[2];
  using Buffer = std::unique_ptr<Complex[], void (*)(void*)>;
  const Buffer in(HAARVEST_FFTW(alloc_complex)(size), HAARVEST_FFTW(free));
  const Buffer out(HAARVEST_FFTW(alloc_complex)(size), HAARVEST_FFTW(free));
  if (!in || !out) throw std::bad_alloc();
  const auto create_plan = [&, n = static_cast<int>(size)](unsigned flags) {
    if (kind == FftKind::real_to_complex) return HAARVEST_FFTW(plan_dft_r2c_1d)(n, out[0], in.get(), flags);
    if (kind == FftKind::complex_to_real) return HAARVEST_FFTW(plan_dft_c2r_1d)(n, in.get(), out[0], flags);
    const int sign = kind == FftKind::forward ? FFTW_FORWARD : FFTW_BACKWARD;
    return HAARVEST_FFTW(plan_dft_1d)(n, in.get(), out.get(), sign, flags);
  };
  std::unique_lock lock(planner_mutex);
  auto* raw_plan = create_plan(FFTW_MEASURE | FFTW_WISDOM_ONLY);
  if (raw_plan == nullptr) raw_plan = create_plan(planner_flags);
  lock.unlock();

  const std::shared_ptr<std::remove_pointer_t<decltype(raw_plan)>> shared_plan(raw_plan, [](auto* expired) {
    const std::scoped_lock relock(planner_mutex);
    HAARVEST_FFTW(destroy_plan)(expired);
  });
  return [kind, shared_plan](const Real* input, Real* output) {
    auto* source = const_cast<Real*>(input);
    const auto as_complex = [](Real* values) { return reinterpret_cast<Complex*>(values); };
    if (kind == FftKind::real_to_complex)
      return HAARVEST_FFTW(execute_dft_r2c)(shared_plan.get(), source, as_complex(output));
    if (kind == FftKind::complex_to_real)
      return HAARVEST_FFTW(execute_dft_c2r)(shared_plan.get(), as_complex(source), output);
    HAARVEST_FFTW(execute_dft)(shared_plan.get(), as_complex(source), as_complex(output));
  };
}

/// Whether `size` has a prime factor above 31, for which FFTW is slow.
bool has_large_factor(Index size) {
  for (Index factor = 2; factor < 32; ++factor) {
    while (size % factor == 0) size /= factor;
  }
  return size > 1;
}

/// out = a b, for `count` complex numbers.
template <class Real>
void multiply(Index count, const Real* a, const Real* b, Real* out) {
  simd::for_each<Real>(2 * count,
                       [=](auto at) { at.store(out, simd::ComplexFactor(at.load(a)).multiply(at.load(b))); });
}

/// The convolution length: at least 2 · size, and 5, 6 or 8 times a power of two, for which FFTW is fast.
Index get_chirp_length(Index size) {
  const auto eighth = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(2 * size)) / 8);
  return 5 * eighth >= 2 * size ? 5 * eighth : 6 * eighth >= 2 * size ? 6 * eighth : 8 * eighth;
}

/// Bluestein's FFT: a transform of any length as a convolution with a chirp. For lengths with a large prime
/// factor it is several times as fast as FFTW, because a convolution needs no frequency reordering.
template <class Real>
class ChirpFft {
 public:
  /// `kind` is `forward` or `backward`. With c[j] = exp(∓πi j²/n), X[k] = c[k] Σ x[j] c[j] conj c[k - j].
  ChirpFft(FftKind kind, Index size)
      : fft_(get_chirp_length(size)),
        chirp_(size),
        filter_(get_chirp_length(size)),
        signal_(Vector<Complex>::Zero(filter_.size())) {
    const double sign = kind == FftKind::forward ? -1 : 1;
    const Index length = filter_.size();
    for (Index j = 0; j < size; ++j) {
      const double half_turns = static_cast<double>(j * j % (2 * size)) / static_cast<double>(size);
      chirp_[j] = Complex(std::polar(1.0, sign * std::numbers::pi * half_turns));
      signal_[j] = signal_[(length - j) % length] = std::conj(chirp_[j]) / static_cast<Real>(length);
    }
    fft_.forward(as_reals(signal_), as_reals(filter_));
  }

  void operator()(const Real* in, Real* out) {
    const Index size = chirp_.size();
    Real* const signal = as_reals(signal_);
    multiply(size, as_reals(chirp_), in, signal);
    signal_.tail(signal_.size() - size).setZero();
    fft_.filter(signal, signal, [this](Real* block, Index first, Index count) {
      multiply(count / 2, as_reals(filter_) + first, block, block);
    });
    multiply(size, as_reals(chirp_), signal, out);
  }

 private:
  using Complex = std::complex<Real>;

  ScrambledFft<Real> fft_;
  Vector<Complex> chirp_, filter_, signal_;
};

/// FFTW does not vectorise real transforms of odd length, and ChirpFft is complex only.
bool needs_complex_fallback(FftKind kind, Index size) {
  const bool is_real = kind == FftKind::real_to_complex || kind == FftKind::complex_to_real;
  return is_real && (size % 2 == 1 || has_large_factor(size));
}

FftKind get_complex_kind(FftKind real_kind) {
  return real_kind == FftKind::real_to_complex ? FftKind::forward : FftKind::backward;
}

/// A real transform computed by the complex transform of the same length.
template <class Real>
class RealFftViaComplex {
 public:
  RealFftViaComplex(FftKind kind, Index size)
      : kind_(kind), fft_(get_complex_kind(kind), size), input_(ComplexVector::Zero(size)), output_(size) {}

  void operator()(const Real* in, Real* out) {
    const Index size = input_.size(), half = 2 * (size / 2 + 1);
    Real *input = as_reals(input_), *output = as_reals(output_);
    if (kind_ == FftKind::real_to_complex) {
      simd::for_each<Real>(size, [=](auto at) { at.store_pair(input, {at.load(in), simd::Pack<Real>{}}); });
      fft_(input, output);
      std::copy_n(output, half, out);
    } else {
      // The omitted half of the spectrum is the conjugate of `in`, and contributes the same real part.
      std::copy_n(in, half, input);
      scale(input_.segment(1, (size - 1) / 2), 2);
      fft_(input, output);
      simd::for_each<Real>(size, [=](auto at) { at.store(out, at.load_pair(output).re); });
    }
  }

 private:
  using ComplexVector = Vector<std::complex<Real>>;

  FftKind kind_;
  Fft<Real> fft_;
  ComplexVector input_, output_;
};

}  // namespace

template <class Real>
Fft<Real>::Fft(FftKind kind, Index size) {
  if (needs_complex_fallback(kind, size)) {
    transform_ = RealFftViaComplex<Real>(kind, size);
  } else if (has_large_factor(size)) {
    transform_ = ChirpFft<Real>(kind, size);
  } else {
    transform_ = make_plan<Real>(kind, size, FFTW_ESTIMATE);
  }
}

template <class Real>
void Fft<Real>::measure(FftKind kind, Index size) {
  if (needs_complex_fallback(kind, size)) return measure(get_complex_kind(kind), size);
  if (has_large_factor(size)) return ScrambledFft<Real>::measure(get_chirp_length(size));
  // Above this size, measuring costs thousands of transforms. The limit must not depend on the job, or a
  // resumed run would round differently from a new one.
  constexpr Index max_measured_size = 1 << 17;
  if (size <= max_measured_size) make_plan<Real>(kind, size, FFTW_MEASURE);
}

template class Fft<float>;
template class Fft<double>;

std::string export_wisdom() {
  using CString = std::unique_ptr<char, void (*)(void*)>;
  const std::scoped_lock lock(planner_mutex);
  const CString float_version(fftwf_export_wisdom_to_string(), std::free);
  const CString double_version(fftw_export_wisdom_to_string(), std::free);
  return std::string(float_version.get()) + wisdom_separator + double_version.get();
}

bool import_wisdom(const std::string& wisdom) {
  const std::scoped_lock lock(planner_mutex);
  const auto clear_wisdom = [] {
    fftwf_forget_wisdom();
    fftw_forget_wisdom();
  };
  clear_wisdom();
  const std::size_t split = wisdom.find(wisdom_separator);
  const bool imported = split != std::string::npos &&
                        fftwf_import_wisdom_from_string(wisdom.substr(0, split).c_str()) != 0 &&
                        fftw_import_wisdom_from_string(wisdom.c_str() + split + 1) != 0;
  if (!imported) clear_wisdom();
  return imported;
}

}  // namespace haarvest
