// Parses the program's arguments into a command.
#pragma once

#include <functional>
#include <string>

namespace haarvest {

struct Invocation {
  std::function<int()> command;  ///< empty if there is only text to print
  std::string text;              ///< the help, the version, or a usage error
  int status = 0;                ///< the exit status if `command` is empty
};

Invocation parse_command_line(int argc, const char* const* argv);

}  // namespace haarvest
