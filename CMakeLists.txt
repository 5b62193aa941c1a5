cmake_minimum_required(VERSION 4.4)
project(haarvest VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Monte Carlo experiments on random linear channels, over MPI")

option(HAARVEST_RUNNER "Build the program, which needs MPI and HDF5" ON)
option(HAARVEST_TESTS "Build the tests and benchmarks" OFF)
option(HAARVEST_PRECOMPILE "Precompile the libraries' headers: faster, but it hides a missing #include" OFF)
set(HAARVEST_ARCH native CACHE STRING "The instruction set, as -march spells it, such as x86-64-v3")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
# The hot loops are vectorised by hand, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The libraries also go into the Python module. Nothing replaces their functions there, so inlining stays.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -fno-semantic-interposition)

include(GNUInstallDirs)
include(lib/toolchain.cmake)
include(lib/instruction_set.cmake)

# Further arguments are headers beyond those that most sources include.
function(haarvest_precompile target)
  if(HAARVEST_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE <algorithm> <filesystem> <functional> <map> <memory> <mutex>
                              <optional> <ranges> <variant> <format> <Eigen/Core> ${ARGN})
  endif()
endfunction()

add_subdirectory(lib)
if(HAARVEST_RUNNER)
  add_subdirectory(runner)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(lib/install.cmake)
else()
  include(lib/source_revisions.cmake)
endif()
if(HAARVEST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
