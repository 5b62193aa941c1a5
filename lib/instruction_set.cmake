# Turns HAARVEST_ARCH into:
#   arch_flags            for this build
#   installed_arch_flags  for projects that use the installed package
#   instruction_set       a description, for --version and result files
cmake_path(GET CMAKE_CXX_COMPILER FILENAME compiler_name)
if(HAARVEST_ARCH STREQUAL "native" AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(arch_flags -mcpu=native)
else()
  set(arch_flags -march=${HAARVEST_ARCH})
endif()
set(installed_arch_flags ${arch_flags})
set(instruction_set ${HAARVEST_ARCH})

execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${arch_flags} -dM -E -x c++ /dev/null
                OUTPUT_VARIABLE predefined_macros ERROR_VARIABLE error_output RESULT_VARIABLE exit_status)
if(exit_status)
  message(FATAL_ERROR "${compiler_name} does not accept HAARVEST_ARCH=${HAARVEST_ARCH}:\n${error_output}")
endif()

# "native" would mean something else to a project that is built on another machine. Vector widths and Eigen's
# alignment must match the library's, so that project is given the features by name.
if(arch_flags STREQUAL "-march=native")
  set(features "")
  foreach(feature sse4.2 avx avx2 fma avx512f avx512bw avx512dq avx512vl)
    string(MAKE_C_IDENTIFIER "__${feature}__" macro)
    string(TOUPPER ${macro} macro)
    if(predefined_macros MATCHES "#define ${macro} 1")
      list(APPEND features ${feature})
    endif()
  endforeach()
  list(TRANSFORM features PREPEND -m OUTPUT_VARIABLE installed_arch_flags)
  list(PREPEND installed_arch_flags -march=x86-64)
  list(JOIN features " " features)
  set(instruction_set "native (${features})")
endif()
