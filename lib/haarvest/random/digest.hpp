// A 128-bit hash, used as the key of a model's random streams and to identify input files.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace haarvest {

using Digest = std::array<std::uint32_t, 4>;

Digest digest(std::string_view bytes);
Digest digest(std::span<const double> values);
std::string to_hex(const Digest& value);

}  // namespace haarvest
