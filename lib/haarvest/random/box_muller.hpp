// The Box-Muller transform from random words to pairs of standard normal floats.
#pragma once

#include <cstdint>
#include <numbers>

#include "haarvest/numeric/special.hpp"

namespace haarvest {

using Words = simd::Pack<std::uint32_t>;
using Floats = simd::Pack<float>;

/// sqrt(-2 ln u) for the uniform u whose 64 bits are `high` followed by `low`. The maximum is 9.4.
inline Floats compute_radius(Words high, Words low) {
  const Floats u = __builtin_convertvector(high, Floats) * 0x1p-32F +
                   (__builtin_convertvector(low, Floats) + 0.5F) * 0x1p-64F;
  // u can round to 1. A radius of exactly 0 would leave a direction undefined.
  return simd::sqrt(simd::max(-2 * simd::log(u), simd::broadcast(0x1p-25F)));
}

/// A uniform point on the unit circle. The top 30 bits give an angle within 45° of the real axis; the
/// other two swap and negate the coordinates.
inline simd::Pair<Floats> compute_direction(Words word) {
  const Floats a = __builtin_convertvector((simd::Pack<std::int32_t>)((word & ~3U) | 2U), Floats) *
                   (std::numbers::pi_v<float> * 0x1p-33F);
  const Floats a2 = a * a;
  const Floats sine = a * (1 + a2 * (-1.F / 6 + a2 * (1.F / 120 + a2 * (-1.F / 5040 + a2 * (1.F / 362880)))));
  const Floats abs_cosine = 1 + a2 * (-1.F / 2 + a2 * (1.F / 24 + a2 * (-1.F / 720 + a2 * (1.F / 40320))));
  const auto cosine = (Floats)((Words)abs_cosine | (word << 31));
  const auto swap = (word & 2U) != 0;
  return {swap ? sine : cosine, swap ? cosine : sine};
}

}  // namespace haarvest
