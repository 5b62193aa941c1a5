#include "haarvest/fft/scrambled_fft.hpp"

#include <numbers>

namespace haarvest {
namespace {

/// The leaf size determines the frequency order, so it must not depend on the precision.
Index get_leaf_size(Index size) {
  constexpr Index max_leaf_size = 2048;
  // FFTW vectorises well only at multiples of 4.
  while (size > max_leaf_size && size % 16 == 0) size /= 4;
  return size;
}

/// Radix-4 decimation in frequency: the FFT of quarter r of `out` is that of `in` at the frequencies 4k + r.
/// With `adjoint`, the adjoint of that. `out` may be `in`.
template <bool adjoint, class Real>
void apply_butterflies(const Vector<Real>& twiddles, const Real* in, Real* out) {
  const Index quarter = twiddles.size();
  simd::for_each<Real>(quarter, [=, table = twiddles.data()](auto at) {
    const auto w = at.load(table);
    const simd::ComplexFactor first(w), second(first.multiply(w)), third(second.multiply(w));
    auto a = at.load(in), b = at.load(in + quarter), c = at.load(in + 2 * quarter),
         d = at.load(in + 3 * quarter);
    if constexpr (adjoint)
      b = first.multiply_conjugate(b), c = second.multiply_conjugate(c), d = third.multiply_conjugate(d);
    const auto rotated = simd::multiply_by_i(adjoint ? b - d : d - b);
    at.store(out, (a + c) + (b + d));
    at.store(out + quarter, adjoint ? (a - c) + rotated : first.multiply((a - c) + rotated));
    at.store(out + 2 * quarter, adjoint ? (a + c) - (b + d) : second.multiply((a + c) - (b + d)));
    at.store(out + 3 * quarter, adjoint ? (a - c) - rotated : third.multiply((a - c) - rotated));
  });
}

}  // namespace

template <class Real>
ScrambledFft<Real>::ScrambledFft(Index size)
    : leaf_forward_(FftKind::forward, get_leaf_size(size)),
      leaf_backward_(FftKind::backward, get_leaf_size(size)),
      leaf_length_(2 * get_leaf_size(size)) {
  for (Index length = size; length > get_leaf_size(size); length /= 4) {
    Vector<Real>& table = twiddles_.emplace_back(length / 2);
    for (Index j = 0; j < length / 4; ++j) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(j) / static_cast<double>(length);
      table[2 * j] = static_cast<Real>(std::cos(angle));
      table[2 * j + 1] = static_cast<Real>(std::sin(angle));
    }
  }
  leaf_buffer_.resize((twiddles_.empty() ? 1 : 4) * leaf_length_);
}

template <class Real>
void ScrambledFft<Real>::measure(Index size) {
  for (const FftKind kind : {FftKind::forward, FftKind::backward})
    Fft<Real>::measure(kind, get_leaf_size(size));
}

template <class Real>
void ScrambledFft<Real>::forward(std::size_t depth, const Real* in, Real* out) {
  if (depth == twiddles_.size()) return leaf_forward_(in, out);
  const Index quarter = twiddles_[depth].size();
  Real* quarters = depth + 1 == twiddles_.size() ? leaf_buffer_.data() : out;  // FFTW works out of place
  apply_butterflies<false>(twiddles_[depth], in, quarters);
  for (Index first = 0; first < 4 * quarter; first += quarter)
    forward(depth + 1, quarters + first, out + first);
}

template <class Real>
void ScrambledFft<Real>::backward(std::size_t depth, const Real* in, Real* out) const {
  if (depth == twiddles_.size()) return leaf_backward_(in, out);
  const Index quarter = twiddles_[depth].size();
  for (Index first = 0; first < 4 * quarter; first += quarter) backward(depth + 1, in + first, out + first);
  apply_butterflies<true>(twiddles_[depth], out, out);
}

template <class Real>
void ScrambledFft<Real>::filter(std::size_t depth, Index first, const Real* in, Real* out,
                                const BlockModifier& modify) {
  if (depth == twiddles_.size()) {
    leaf_forward_(in, leaf_buffer_.data());
    modify(leaf_buffer_.data(), first, leaf_length_);
    return leaf_backward_(leaf_buffer_.data(), out);
  }
  const Index quarter = twiddles_[depth].size();
  apply_butterflies<false>(twiddles_[depth], in, out);
  for (Index at = 0; at < 4 * quarter; at += quarter)
    filter(depth + 1, first + at, out + at, out + at, modify);
  apply_butterflies<true>(twiddles_[depth], out, out);
}

template class ScrambledFft<float>;
template class ScrambledFft<double>;

}  // namespace haarvest
