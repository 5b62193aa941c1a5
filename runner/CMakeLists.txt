set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Boost REQUIRED CONFIG COMPONENTS mpi serialization)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C HL)
if(HDF5_VERSION VERSION_EQUAL 1.12.0)
  message(FATAL_ERROR "HDF5 1.12.0 lacks H5Pset_file_locking: use 1.10.7 or later, but not this version")
endif()
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HAARVEST_FORMATS REQUIRED IMPORTED_TARGET GLOBAL libzip)
include(${PROJECT_SOURCE_DIR}/runner/matio.cmake)

# The module may be loaded into, and the program started from, a process environment whose libstdc++ is too old for
# C++23. So both link a private copy, and export no symbol of a static library: the system's libstdc++, which Boost and
# toml++ use, and other modules' Eigen are never mixed with it. The unwinder stays in libgcc_s, to handle the
# exceptions that cross between them. The sanitizers intercept functions of the shared libstdc++, so they keep that.
set(private_runtime_options LINKER:--exclude-libs,ALL)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
                OUTPUT_VARIABLE static_libstdcxx OUTPUT_STRIP_TRAILING_WHITESPACE)
if(IS_ABSOLUTE "${static_libstdcxx}" AND NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  list(APPEND private_runtime_options -static-libstdc++)
  # libstdc++ calls conversions of bfloat16 that an older libgcc_s lacks. This order takes them from libgcc.a.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -l:libstdc++.a -lgcc")
elseif(PROJECT_IS_TOP_LEVEL AND NOT IS_ABSOLUTE "${static_libstdcxx}")
  message(WARNING "${CMAKE_CXX_COMPILER} has no libstdc++.a, so the Python module will fail to import into an "
                  "interpreter that has loaded an older libstdc++")
endif()

set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
add_custom_target(haarvest_build_info BYPRODUCTS ${build_info} VERBATIM COMMENT "Looking up the commit"
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Doutput=${build_info} -Dversion=${PROJECT_VERSION}
          "-Dcompiler=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-Dinstruction_set=${instruction_set}" -P ${CMAKE_CURRENT_SOURCE_DIR}/build_info.cmake)

# All of the runner but main, so that tests can link it.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(haarvest_runner STATIC ${sources} ${build_info})
haarvest_precompile(haarvest_runner)
add_dependencies(haarvest_runner haarvest_build_info)
target_include_directories(haarvest_runner PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(haarvest_runner PUBLIC haarvest::library Boost::mpi Boost::serialization MPI::MPI_CXX
                      hdf5::hdf5 hdf5::hdf5_hl tomlplusplus::tomlplusplus PkgConfig::HAARVEST_FORMATS
                      matio::matio)
add_subdirectory(python)

# A program that links this and defines only its own components has every command.
add_library(haarvest_main STATIC main.cpp command_line.cpp cpu_check.cpp)
target_link_libraries(haarvest_main PUBLIC haarvest_runner PRIVATE CLI11::CLI11)
# Nothing refers to the check of the CPU, so the linker must be told to keep it.
add_library(haarvest_program INTERFACE)
target_link_libraries(haarvest_program INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_NAME:haarvest_main>>")
set_target_properties(haarvest_program PROPERTIES EXPORT_NAME runner)
add_library(haarvest::runner ALIAS haarvest_program)

# Each program embeds the Python package's path. haarvest-config.cmake does the same for an installed one.
set(python_directories "\"${PROJECT_BINARY_DIR}/python\"")
configure_file(python/python_directories.cpp.in python_directories_of_build.cpp)
target_sources(haarvest_program INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/python_directories_of_build.cpp>)

if(PROJECT_IS_TOP_LEVEL)
  cmake_path(RELATIVE_PATH python_install_dir BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
             OUTPUT_VARIABLE python_relative_path)
  set(python_directories "\"python\", \"${python_relative_path}\"")
  configure_file(python/python_directories.cpp.in python_directories.cpp)
  add_executable(haarvest $<TARGET_OBJECTS:haarvest_main> ${CMAKE_CURRENT_BINARY_DIR}/python_directories.cpp)
  target_link_libraries(haarvest PRIVATE haarvest_runner CLI11::CLI11)
  target_link_options(haarvest PRIVATE ${private_runtime_options})
  set_target_properties(haarvest PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                            INSTALL_RPATH_USE_LINK_PATH ON)
  if(SKBUILD)
    install(TARGETS haarvest DESTINATION haarvest/bin COMPONENT python)
  endif()
endif()
