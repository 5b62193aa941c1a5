// Threefry-4x32 with 20 rounds: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3",
// 2011. It only adds, rotates and XORs, so `Word` may be a scalar or a pack.
#pragma once

#include <array>
#include <cstdint>

#include "haarvest/random/digest.hpp"

namespace haarvest {

/// Encrypts `count` counters, interleaved to hide the latency of the dependent rounds.
template <class Word, std::size_t count>
[[gnu::always_inline]] inline void threefry(std::array<Word, 4> (&counters)[count], const Digest& key) {
  constexpr int rotations[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                                   {6, 20},  {17, 11}, {25, 10}, {18, 20}};
  const std::uint32_t schedule[5] = {key[0], key[1], key[2], key[3],
                                     0x1BD11BDAU ^ key[0] ^ key[1] ^ key[2] ^ key[3]};
  const auto mix = [](Word& a, Word& b, int rotation) {
    a += b;
    b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
  };
#pragma GCC unroll 21
  for (int round = 0; round <= 20; ++round) {
#pragma GCC unroll 4
    for (std::array<Word, 4>& x : counters) {
      if (round % 4 == 0) {
        const std::uint32_t injection = round / 4;
        x[0] += schedule[injection % 5];
        x[1] += schedule[(injection + 1) % 5];
        x[2] += schedule[(injection + 2) % 5];
        x[3] += schedule[(injection + 3) % 5] + injection;
      }
      if (round == 20) continue;
      mix(x[0], x[round % 2 == 0 ? 1 : 3], rotations[round % 8][0]);
      mix(x[2], x[round % 2 == 0 ? 3 : 1], rotations[round % 8][1]);
    }
  }
}

}  // namespace haarvest
