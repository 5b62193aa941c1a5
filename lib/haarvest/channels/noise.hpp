// The Gaussian noise that every built-in channel adds first.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "haarvest/numeric/simd.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

/// The floor on the noise deviation in likelihoods. It keeps rounding errors from excluding the true x, or
/// from favouring it among signals with the same Hx.
inline constexpr double min_deviation = 1e-10;

/// y = transform(z + noise), with standard deviation `deviation` per real dimension. y may alias z.
template <class Real>
void add_noise(Random& random, double deviation, std::span<const Real> z, std::span<Real> y, auto transform) {
  constexpr Index batch = 8 * Random::block_words;
  alignas(simd::pack_bytes) Real noise[batch];
  for (Index first = 0; first < std::ssize(z); first += batch) {
    const Index size = std::min(batch, std::ssize(z) - first);
    random.normal(std::span<Real>(noise, size));
    simd::for_each<Real>(size, [transform, in = z.data() + first, out = y.data() + first, samples = +noise,
                                scale = static_cast<Real>(deviation)](auto at) {
      at.store(out, transform(at.load(in) + scale * at.load(samples)));
    });
  }
}

}  // namespace haarvest
