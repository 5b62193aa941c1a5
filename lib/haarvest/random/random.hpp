// Keyed, counter-based random streams. The output depends only on the key, trial, purpose and call sequence,
// not on the SIMD width, the precision or the standard library.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "haarvest/random/digest.hpp"

namespace haarvest {

class Random {
 public:
  Random() = default;
  Random(const Digest& key, std::int64_t trial, int purpose = 0);

  /// A new stream of the same key and trial, for a `purpose` from 0 to 255.
  Random stream(int purpose) const { return {key_, trial_, purpose}; }

  std::int64_t trial() const { return trial_; }

  // Array draws. Each call starts a new block of 64 words.
  void bits(std::span<std::uint32_t> words);
  /// Independent N(0, deviation²), with 24 significant bits and accurate tails beyond 8σ.
  void normal(std::span<float> values, double deviation = 1);
  void normal(std::span<double> values, double deviation = 1);

  // Buffered scalar draws.
  std::uint32_t next_word() {
    if (buffered_count_ == 0) refill();
    return buffer_[--buffered_count_];
  }
  /// Uniform on 0 to bound - 1, without bias.
  std::uint32_t below(std::uint32_t bound) {
    // Lemire, "Fast random integer generation in an interval", 2019.
    std::uint64_t product = std::uint64_t{next_word()} * bound;
    while (static_cast<std::uint32_t>(product) < bound &&
           static_cast<std::uint32_t>(product) < -bound % bound) {
      product = std::uint64_t{next_word()} * bound;
    }
    return product >> 32;
  }
  /// Uniform on the open interval from 0 to 1, in steps of 2^-32.
  double uniform() { return (next_word() + 0.5) * 0x1p-32; }

  static constexpr int block_words = 64;

 private:
  void refill();
  template <class Real>
  void fill_normal(std::span<Real> values, double deviation);

  Digest key_{};
  std::int64_t trial_ = 0;
  std::uint64_t counter_ = 0;  // the purpose in the top 8 bits
  std::array<std::uint32_t, block_words> buffer_;
  int buffered_count_ = 0;
};

}  // namespace haarvest
