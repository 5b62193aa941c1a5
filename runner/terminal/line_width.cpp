#include "runner/terminal/line_width.hpp"

#include <sys/ioctl.h>

namespace haarvest {

std::optional<std::size_t> get_terminal_width(int descriptor) {
  winsize window{};
  if (ioctl(descriptor, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) return {};
  return window.ws_col;
}

std::string wrap_text(std::string text, std::size_t width) {
  for (std::size_t start = 0; text.size() - start > width;) {
    const std::size_t space = text.rfind(' ', start + width);
    if (space == std::string::npos || space < start) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text;
}

}  // namespace haarvest
