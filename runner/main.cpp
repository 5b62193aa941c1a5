#include <cstdio>
#include <exception>
#include <new>

#include "haarvest/registry/parameters.hpp"
#include "runner/command_line.hpp"
#include "runner/commands/command.hpp"
#include "runner/mpi/launcher.hpp"

namespace haarvest {
namespace {

int print_on_root(const Invocation& invocation) {
  const bool failed = invocation.status != exit_complete;
  if (find_launch().rank == 0) {
    (void)std::fputs(invocation.text.c_str(), failed ? stderr : stdout);
  } else if (failed) {
    wait_for_root_report();
  }
  return invocation.status;
}

int report_error(const char* message, int status) {
  (void)std::fprintf(stderr, "haarvest: %s\n", message);
  return status;
}

}  // namespace
}  // namespace haarvest

int main(int argc, char** argv) {
  using namespace haarvest;
  try {
    const Invocation invocation = parse_command_line(argc, argv);
    const int status = invocation.command ? invocation.command() : print_on_root(invocation);
    const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    return written ? status : report_error("cannot write to standard output", exit_failure);
  } catch (const InvalidInput& error) {
    return report_error(error.what(), exit_invalid);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory", exit_failure);
  } catch (const std::exception& error) {
    return report_error(error.what(), exit_failure);
  }
}
