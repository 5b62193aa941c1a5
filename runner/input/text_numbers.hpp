// Parses the numbers in a text or CSV file.
#pragma once

#include <string_view>

#include "runner/input/layout.hpp"

namespace haarvest {

/// Returns an array of shape (rows, columns), without header and row labels. Throws InvalidInput, with the
/// line number, for a non-numeric cell and for ambiguous input.
Array parse_numbers(std::string_view text, Layout layout);

}  // namespace haarvest
