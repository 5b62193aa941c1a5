#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <format>
#include <stdexcept>
#include <system_error>

#include "runner/commands/command.hpp"

namespace haarvest {

/// The directory of the Python package: absolute, or relative to that of the program. An installable program
/// has a second candidate. CMake defines this function for each program.
std::vector<const char*> get_python_directories();

namespace {

std::string get_environment_variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

void prepend_package_to_python_path() {
  const std::filesystem::path program_directory = std::filesystem::canonical("/proc/self/exe").parent_path();
  for (const char* directory : get_python_directories()) {
    if (std::error_code ignored;
        !std::filesystem::exists(program_directory / directory / "haarvest/figures", ignored))
      continue;
    const std::string previous = get_environment_variable("PYTHONPATH", "");
    setenv("PYTHONPATH",
           ((program_directory / directory).string() + (previous.empty() ? "" : ":") + previous).c_str(), 1);
    return;
  }
}

}  // namespace

int execute_plot(const PlotOptions& options) {
  prepend_package_to_python_path();
  // With -P, no file in the working directory can shadow a module.
  std::vector<std::string> arguments = {get_environment_variable("HAARVEST_PYTHON", HAARVEST_PYTHON), "-P",
                                        "-m", "haarvest", "plot"};
  arguments.insert(arguments.end(), options.arguments.begin(), options.arguments.end());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
  throw std::runtime_error(std::format(
      "plot cannot start {}: {}. Set HAARVEST_PYTHON to a Python with xarray, netCDF4 and Matplotlib",
      arguments.front(), std::generic_category().message(errno)));
}

}  // namespace haarvest
