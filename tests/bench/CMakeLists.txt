find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
add_executable(bench_kernels ${sources})
target_include_directories(bench_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_kernels PRIVATE haarvest_runner benchmark::benchmark_main)

add_custom_target(bench
  COMMAND ${HAARVEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/speed.py ${PROJECT_BINARY_DIR}
  DEPENDS haarvest bench_kernels
  USES_TERMINAL)
