// SIMD packs: one vector register of floats or doubles, with elementwise arithmetic, comparison and ?: (GNU
// vector extension). Used instead of std::simd, which lacks sqrt and exp2 in GCC 16.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__AVX__)
#include <immintrin.h>
#endif

#include "haarvest/numeric/types.hpp"

namespace haarvest::simd {

#if defined(__AVX512F__)
inline constexpr int pack_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int pack_bytes = 32;
#else
inline constexpr int pack_bytes = 16;
#endif

template <class T>
struct PackOf {
  using Type [[gnu::vector_size(pack_bytes)]] = T;
};
template <class T>
using Pack = PackOf<T>::Type;

template <class P>
using Lane = std::remove_cvref_t<decltype(std::declval<P>()[0])>;

/// The integer pack type that results from comparing two P.
template <class P>
using Mask = decltype(P{} < P{});

template <class T>
inline constexpr int lanes = pack_bytes / sizeof(T);

/// The pack whose lane i is `value(i)`.
template <class T, class Function>
inline Pack<T> generate(Function value) {
  return [&]<int... i>(std::integer_sequence<int, i...>) {
    return Pack<T>{static_cast<T>(value(i))...};
  }(std::make_integer_sequence<int, lanes<T>>{});
}

template <class T>
inline Pack<T> broadcast(T value) {
  return value - Pack<T>{};
}

/// One word per lane of a Pack<Real>, interpreted as a signed integer.
template <class Real>
inline auto load_words(const std::uint32_t* words) {
  using Narrow [[gnu::vector_size(lanes<Real> * sizeof(std::int32_t))]] = std::int32_t;
  Narrow narrow;
  std::memcpy(&narrow, words, sizeof(narrow));
  return __builtin_convertvector(narrow, Mask<Pack<Real>>);
}

template <class P>
inline P min(P a, P b) {
  return a < b ? a : b;
}

template <class P>
inline P max(P a, P b) {
  return a > b ? a : b;
}

template <class P>
inline P abs(P a) {
  return (P)((Mask<P>)a & ~(Mask<P>)(-P{}));
}

/// `magnitude`, which must not be negative, with the sign of `sign`.
template <class P>
inline P copy_sign(P magnitude, P sign) {
  return (P)((Mask<P>)magnitude | ((Mask<P>)sign & (Mask<P>)(-P{})));
}

template <class P>
inline P sqrt(P a) {
  for (int i = 0; i < lanes<Lane<P>>; ++i) a[i] = std::sqrt(a[i]);
  return a;
}

/// The sum of the lanes.
template <class P>
inline auto sum(P a) {
  if constexpr (sizeof(P) == 2 * sizeof(Lane<P>)) {
    return a[0] + a[1];
  } else {
    return [&]<int... i>(std::integer_sequence<int, i...>) {
      return sum(__builtin_shufflevector(a, a, i...) + __builtin_shufflevector(a, a, sizeof...(i) + i...));
    }(std::make_integer_sequence<int, sizeof(P) / sizeof(Lane<P>) / 2>{});
  }
}

/// The pack whose lane i is lane `source(i)` of `a`. `source` must be a captureless lambda.
template <class P, class Source>
inline P shuffle(P a, Source /*source*/) {
  return [&]<int... i>(std::integer_sequence<int, i...>) {
    return __builtin_shufflevector(a, a, Source{}(i)...);
  }(std::make_integer_sequence<int, lanes<Lane<P>>>{});
}

/// Maps each interleaved (re, im) pair to (-im, re).
template <class P>
inline P multiply_by_i(P z) {
  return shuffle(z, [](int i) { return i ^ 1; }) *
         generate<Lane<P>>([](int i) { return i % 2 == 0 ? -1 : 1; });
}

/// A pack of interleaved (re, im) pairs, prepared for repeated complex multiplication.
template <class P>
struct ComplexFactor {
  explicit ComplexFactor(P w)
      : re(shuffle(w, [](int i) { return i & ~1; })), im(shuffle(w, [](int i) { return i | 1; })) {}
  P multiply(P z) const { return re * z + im * multiply_by_i(z); }
  P multiply_conjugate(P z) const { return re * z - im * multiply_by_i(z); }
  P re, im;
};

/// Complex numbers, one in each lane.
template <class P>
struct Pair {
  P re, im;
};

/// Splits two consecutive packs into their even and odd lanes.
template <class P>
inline Pair<P> deinterleave(P low, P high) {
  return [&]<int... i>(std::integer_sequence<int, i...>) {
    return Pair<P>{__builtin_shufflevector(low, high, 2 * i...),
                   __builtin_shufflevector(low, high, 2 * i + 1 ...)};
  }(std::make_integer_sequence<int, lanes<Lane<P>>>{});
}

/// The inverse of `deinterleave`.
template <class P>
inline std::pair<P, P> interleave(Pair<P> z) {
  constexpr int n = lanes<Lane<P>>;
  return [&]<int... i>(std::integer_sequence<int, i...>) {
    return std::pair<P, P>{__builtin_shufflevector(z.re, z.im, i / 2 + i % 2 * n...),
                           __builtin_shufflevector(z.re, z.im, (i + n) / 2 + i % 2 * n...)};
  }(std::make_integer_sequence<int, n>{});
}

/// The position of a loop iteration in its arrays. Only the last one can have `full_width` false: its lanes
/// past the end load as 0 and are neither stored nor summed.
template <class Real, bool full_width>
struct Step {
  using P = Pack<Real>;
  Index first;
  int count;

  P load(const Real* array) const { return read(array + first, count); }
  void store(Real* array, P value) const { write(array + first, count, value); }

  /// For arrays of interleaved real and imaginary parts, in a loop over the complex entries.
  Pair<P> load_pair(const Real* array) const {
    const Real* at = array + 2 * first;
    return deinterleave(read(at, get_low_count()), read(at + get_low_count(), 2 * count - get_low_count()));
  }
  void store_pair(Real* array, Pair<P> value) const {
    Real* at = array + 2 * first;
    const auto [low, high] = interleave(value);
    write(at, get_low_count(), low);
    write(at + get_low_count(), 2 * count - get_low_count(), high);
  }

  /// `value` with the lanes past the end set to 0.
  P mask_tail(P value) const {
    if constexpr (full_width) return value;
    return generate<Real>([](int i) { return i; }) < static_cast<Real>(count) ? value : P{};
  }

 private:
  int get_low_count() const { return full_width || 2 * count > lanes<Real> ? lanes<Real> : 2 * count; }

  static P read(const Real* at, int length) {
#if defined(__AVX512F__)
    if constexpr (!full_width) return (P)_mm512_maskz_loadu_ps(make_word_mask(length), at);
#elif defined(__AVX2__)
    if constexpr (!full_width)
      return (P)_mm256_maskload_ps(reinterpret_cast<const float*>(at), make_word_mask(length));
#endif
    P value{};
    std::memcpy(&value, at, full_width ? sizeof(P) : length * sizeof(Real));
    return value;
  }
  static void write(Real* at, int length, P value) {
#if defined(__AVX512F__)
    if constexpr (!full_width) return _mm512_mask_storeu_ps(at, make_word_mask(length), (__m512)value);
#elif defined(__AVX2__)
    if constexpr (!full_width)
      return _mm256_maskstore_ps(reinterpret_cast<float*>(at), make_word_mask(length), (__m256)value);
#endif
    // Unlike memcpy, a typed store cannot alias the kernel's captured pointers.
    using Unaligned [[gnu::vector_size(pack_bytes), gnu::aligned(alignof(Real))]] = Real;
    if constexpr (full_width) {
      *reinterpret_cast<Unaligned*>(at) = value;
    } else {
      std::memcpy(at, &value, length * sizeof(Real));
    }
  }

  // The mask of the 32-bit words that `length` values occupy.
#if defined(__AVX512F__)
  static std::uint16_t make_word_mask(int length) { return (1U << (length * sizeof(Real) / 4)) - 1; }
#elif defined(__AVX2__)
  static __m256i make_word_mask(int length) {
    return (__m256i)(generate<int>([](int i) { return i; }) < length * int{sizeof(Real) / 4});
  }
#endif
};

/// Calls `kernel(step)` over `size` entries. Capture by value, so that constants stay in registers.
template <class Real, class Kernel>
[[gnu::flatten]] inline void for_each(Index size, Kernel kernel) {
  constexpr int n = lanes<Real>;
  Index first = 0;
  for (; first + n <= size; first += n) kernel(Step<Real, true>{first, n});
  if (first < size) kernel(Step<Real, false>{first, static_cast<int>(size - first)});
}

/// Like for_each, but sums the packs that `kernel` returns. Partial sums are flushed to a double every 64
/// steps, so the rounding error does not grow with `size`.
template <class Real, class Kernel>
[[gnu::flatten]] inline double sum_over(Index size, Kernel kernel) {
  constexpr int n = lanes<Real>;
  double total = 0;
  Index first = 0;
  while (first + n <= size) {
    Pack<Real> partial{};
    const Index last = size - n < first + 63 * n ? size - n : first + 63 * n;
    for (; first <= last; first += n) partial += kernel(Step<Real, true>{first, n});
    total += sum(partial);
  }
  if (first == size) return total;
  const Step<Real, false> step{first, static_cast<int>(size - first)};
  return total + sum(step.mask_tail(kernel(step)));
}

}  // namespace haarvest::simd
