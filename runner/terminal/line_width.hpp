// Fitting text to a terminal.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace haarvest {

/// In columns; empty if `descriptor` is not a terminal.
std::optional<std::size_t> get_terminal_width(int descriptor);

/// Replaces spaces by line breaks where a line would exceed `width`.
std::string wrap_text(std::string text, std::size_t width);

}  // namespace haarvest
