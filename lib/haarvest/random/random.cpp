#include "haarvest/random/random.hpp"

#include <algorithm>
#include <cstring>

#include "haarvest/random/box_muller.hpp"
#include "haarvest/random/threefry.hpp"

namespace haarvest {
namespace {

// A block is 16 consecutive counters. Word w of counter c has index 16 w + c at every SIMD width.
constexpr Index block_counters = Random::block_words / 4;
constexpr Index width = simd::lanes<std::uint32_t>;

// The counter bit that selects the 32 extension bits of a very small uniform variate.
constexpr std::uint64_t extension_flag = std::uint64_t{1} << 55;

/// The four words of each counter in a pack.
using WordBlock = std::array<Words, 4>;

WordBlock make_counters(std::int64_t trial, std::uint64_t first) {
  const auto low = [](std::uint64_t value) { return simd::broadcast(static_cast<std::uint32_t>(value)); };
  const Words lane = simd::generate<std::uint32_t>([](int i) { return i; });
  return {low(first) + lane, low(first >> 32), low(trial), low(trial >> 32)};
}

/// Fills `values` by calling `emit(block, counter, out)` for each pack of counters, and advances `counter`.
/// `emit` writes the value derived from word w to out[16 w].
template <class Value, class Emit>
[[gnu::flatten]] void fill(std::span<Value> values, const Digest key, std::int64_t trial,
                           std::uint64_t& counter, Emit emit) {
  const auto fill_blocks = [&]<int blocks>(Value* out) {
    constexpr Index packs = std::min<Index>(blocks * block_counters / width, 2);
    for (Index first = 0; first < blocks * block_counters; first += packs * width) {
      WordBlock block[packs];
#pragma GCC unroll 2
      for (Index p = 0; p < packs; ++p) block[p] = make_counters(trial, counter + first + p * width);
      threefry(block, key);
#pragma GCC unroll 2
      for (Index p = 0; p < packs; ++p) {
        const Index offset = first + p * width;
        emit(block[p], counter + offset,
             out + offset / block_counters * Random::block_words + offset % block_counters);
      }
    }
    counter += blocks * block_counters;
  };
  for (; values.size() >= 2 * Random::block_words; values = values.subspan(2 * Random::block_words)) {
    fill_blocks.template operator()<2>(values.data());
  }
  while (!values.empty()) {
    Value block[Random::block_words];
    fill_blocks.template operator()<1>(block);
    const std::size_t count = std::min<std::size_t>(values.size(), Random::block_words);
    std::copy_n(block, count, values.data());
    values = values.subspan(count);
  }
}

[[gnu::noinline]] WordBlock draw_extension_words(const Digest& key, std::int64_t trial,
                                                 std::uint64_t counter) {
  WordBlock extension[] = {make_counters(trial, counter | extension_flag)};
  threefry(extension, key);
  return extension[0];
}

}  // namespace

Random::Random(const Digest& key, std::int64_t trial, int purpose)
    : key_(key), trial_(trial), counter_(static_cast<std::uint64_t>(purpose) << 56) {}

void Random::bits(std::span<std::uint32_t> words) {
  fill(words, key_, trial_, counter_, [](const WordBlock& block, std::uint64_t, std::uint32_t* out) {
#pragma GCC unroll 4
    for (Index w = 0; w < 4; ++w) std::memcpy(out + w * block_counters, &block[w], sizeof(Words));
  });
}

template <class Real>
void Random::fill_normal(std::span<Real> values, double deviation) {
  const auto store = [scale = static_cast<Real>(deviation)](Real* out, Floats value) {
    using Wide [[gnu::vector_size(width * sizeof(Real))]] = Real;
    const Wide wide = scale * __builtin_convertvector(value, Wide);
    std::memcpy(out, &wide, sizeof(wide));
  };
  fill(values, key_, trial_, counter_, [&](const WordBlock& block, std::uint64_t counter, Real* out) {
    // A word below 2^16 has few significant bits, and such words determine the tail beyond 4.7σ.
    constexpr std::uint32_t small_word_limit = 1U << 16;
    Words low[2] = {simd::broadcast(1U << 31), simd::broadcast(1U << 31)};
    if (simd::sum(simd::min(block[0], block[2]) < small_word_limit) != 0) [[unlikely]] {
      const WordBlock extension = draw_extension_words(key_, trial_, counter);
      low[0] = block[0] < small_word_limit ? extension[0] : low[0];
      low[1] = block[2] < small_word_limit ? extension[1] : low[1];
    }
#pragma GCC unroll 2
    for (Index pair = 0; pair < 2; ++pair) {
      const Floats radius = compute_radius(block[2 * pair], low[pair]);
      const auto [cosine, sine] = compute_direction(block[2 * pair + 1]);
      store(out + 2 * pair * block_counters, radius * cosine);
      store(out + (2 * pair + 1) * block_counters, radius * sine);
    }
  });
}

void Random::normal(std::span<float> values, double deviation) { fill_normal(values, deviation); }
void Random::normal(std::span<double> values, double deviation) { fill_normal(values, deviation); }

void Random::refill() {
  bits(buffer_);
  buffered_count_ = block_words;
}

}  // namespace haarvest
