#include "haarvest/random/digest.hpp"

#include <algorithm>
#include <cstring>
#include <format>

#include "haarvest/random/threefry.hpp"

namespace haarvest {

// The Davies-Meyer construction on Threefry, with the input length as initial state.
Digest digest(std::string_view bytes) {
  Digest state{static_cast<std::uint32_t>(bytes.size()), static_cast<std::uint32_t>(bytes.size() >> 32)};
  for (std::size_t first = 0; first < bytes.size(); first += sizeof(Digest)) {
    Digest block{};
    std::memcpy(block.data(), bytes.data() + first, std::min(sizeof(Digest), bytes.size() - first));
    Digest encrypted[] = {state};
    threefry(encrypted, block);
    for (std::size_t i = 0; i < state.size(); ++i) state[i] ^= encrypted[0][i];
  }
  return state;
}

Digest digest(std::span<const double> values) {
  return digest(std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
}

std::string to_hex(const Digest& value) {
  return std::format("{:08x}{:08x}{:08x}{:08x}", value[0], value[1], value[2], value[3]);
}

}  // namespace haarvest
