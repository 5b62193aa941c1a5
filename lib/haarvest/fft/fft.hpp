// Fourier transforms of any length, in either precision.
#pragma once

#include <functional>

#include "haarvest/numeric/types.hpp"

namespace haarvest {

/// FFTW's unnormalised transforms. The real ones map n real numbers to or from n/2 + 1 spectrum entries.
enum class FftKind { forward, backward, real_to_complex, complex_to_real };

template <class Real>
class Fft {
 public:
  /// Uses a measured plan if the wisdom has one, and otherwise a deterministic estimated plan.
  Fft(FftKind kind, Index size);

  /// Adds a measured plan to the wisdom (fft_wisdom.hpp), unless it has one or `size` exceeds 2^17.
  static void measure(FftKind kind, Index size);

  /// `in` and `out` must be distinct and have Eigen's alignment. Only `complex_to_real` overwrites `in`.
  void operator()(const Real* in, Real* out) const { transform_(in, out); }

 private:
  std::function<void(const Real*, Real*)> transform_;
};

}  // namespace haarvest
