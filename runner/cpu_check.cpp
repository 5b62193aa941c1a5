// Clusters mix CPU types. On one that lacks the build's instructions, print an error instead of crashing.
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "runner/process/exit_status.hpp"

namespace {

#ifdef __x86_64__
#define HAARVEST_ANY_CPU [[gnu::target("arch=x86-64")]]
#else
#define HAARVEST_ANY_CPU
#endif

[[noreturn]] HAARVEST_ANY_CPU void exit_with_missing_feature(const char* feature) {
  const char* const parts[] = {
      // NOLINT(*-avoid-c-arrays): std::array's members use the build's instructions
      "haarvest: this CPU lacks ", feature,
      ", which this build uses. Build on this machine, or for the oldest CPU that will run it, such as with "
      "cmake -DHAARVEST_ARCH=x86-64-v3 (or x86-64-v2, or armv8-a).\n"};
  for (const char* part : parts) {
    if (write(STDERR_FILENO, part, std::strlen(part)) < 0) break;
  }
  _exit(haarvest::exit_failure);
}

// The compiler defines a feature's macro as 1 if it may use the feature. Otherwise the name is not expanded.
#define HAARVEST_STRINGIFY(macro) #macro
#define HAARVEST_REQUIRE_FEATURE(macro, feature)                               \
  if (HAARVEST_STRINGIFY(macro)[0] == '1' && !__builtin_cpu_supports(feature)) \
  exit_with_missing_feature(feature)

// Priority 101 runs before every static initialiser of the program.
[[gnu::constructor(101)]] HAARVEST_ANY_CPU void check_cpu() {
#ifdef __x86_64__
  __builtin_cpu_init();
  HAARVEST_REQUIRE_FEATURE(__SSE4_2__, "sse4.2");
  HAARVEST_REQUIRE_FEATURE(__AVX__, "avx");
  HAARVEST_REQUIRE_FEATURE(__AVX2__, "avx2");
  HAARVEST_REQUIRE_FEATURE(__FMA__, "fma");
  HAARVEST_REQUIRE_FEATURE(__FMA4__, "fma4");
  HAARVEST_REQUIRE_FEATURE(__BMI__, "bmi");
  HAARVEST_REQUIRE_FEATURE(__BMI2__, "bmi2");
  HAARVEST_REQUIRE_FEATURE(__AVX512F__, "avx512f");
  HAARVEST_REQUIRE_FEATURE(__AVX512BW__, "avx512bw");
  HAARVEST_REQUIRE_FEATURE(__AVX512DQ__, "avx512dq");
  HAARVEST_REQUIRE_FEATURE(__AVX512VL__, "avx512vl");
  HAARVEST_REQUIRE_FEATURE(__AVX512VBMI__, "avx512vbmi");
  HAARVEST_REQUIRE_FEATURE(__AVX512VBMI2__, "avx512vbmi2");
  HAARVEST_REQUIRE_FEATURE(__AVX512VNNI__, "avx512vnni");
  HAARVEST_REQUIRE_FEATURE(__AVX512BITALG__, "avx512bitalg");
  HAARVEST_REQUIRE_FEATURE(__AVX512VPOPCNTDQ__, "avx512vpopcntdq");
  HAARVEST_REQUIRE_FEATURE(__GFNI__, "gfni");
#endif
  // Other features and architectures are detected at the first illegal instruction.
  (void)std::signal(SIGILL, [](int) { exit_with_missing_feature("an instruction"); });
}

}  // namespace
