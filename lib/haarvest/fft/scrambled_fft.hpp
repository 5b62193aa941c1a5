// A complex FFT of any length with permuted frequencies, which suffices for random row selection. Without
// reordering, it splits into contiguous leaves that fit the L1 cache, and only those need FFTW plans.
#pragma once

#include <functional>
#include <vector>

#include "haarvest/fft/fft.hpp"
#include "haarvest/numeric/vector.hpp"

namespace haarvest {

template <class Real>
class ScrambledFft {
 public:
  explicit ScrambledFft(Index size);

  static void measure(Index size);

  /// Unnormalised. `in` and `out` hold (re, im) pairs, must be distinct, and have Eigen's alignment.
  void forward(const Real* in, Real* out) { forward(0, in, out); }
  /// The adjoint of `forward`.
  void backward(const Real* in, Real* out) const { backward(0, in, out); }

  /// Modifies `block`, which holds `count` real numbers of the spectrum from offset `first`.
  using BlockModifier = std::function<void(Real* block, Index first, Index count)>;
  /// Applies `forward`, `modify` and `backward` to each block while it is in cache. `out` may alias `in`.
  void filter(const Real* in, Real* out, const BlockModifier& modify) { filter(0, 0, in, out, modify); }

 private:
  void forward(std::size_t depth, const Real* in, Real* out);
  void backward(std::size_t depth, const Real* in, Real* out) const;
  void filter(std::size_t depth, Index first, const Real* in, Real* out, const BlockModifier& modify);

  Fft<Real> leaf_forward_, leaf_backward_;
  /// For each split of a length n into quarters: exp(-2πi j/n), for j below n/4.
  std::vector<Vector<Real>> twiddles_;
  Index leaf_length_;  // in real numbers
  Vector<Real> leaf_buffer_;
};

}  // namespace haarvest
