// Converts user input to values of a key's declared kind. The conversions throw InvalidInput.
#pragma once

#include <string_view>
#include <vector>

#include "haarvest/registry/key.hpp"

namespace haarvest {

bool is_numeric(const Key& key);

/// An integer or a real as a double; NaN for a string.
double to_double(const Value& value);

/// Looks `name` up after normalization. The error for an unknown name suggests the nearest key.
const Key& get_key(std::string_view name);

/// Accepts 1e6 or "6" for an integer and 6 for a real, and gives a known string its registered spelling.
/// Bounds are not checked: they depend on the component that reads the key.
Value to_value(const Key& key, const Value& input);

/// The values of "from:step:to" or "from:to".
std::vector<double> parse_range(std::string_view text);

}  // namespace haarvest
