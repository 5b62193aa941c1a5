# Checks the toolchain, for this build and for projects that use the installed package. Defines haarvest::libstdcxx,
# which lets a binary find its compiler's libstdc++ at run time, where the system's may be older.
if(CMAKE_VERSION VERSION_LESS 4.4)
  message(FATAL_ERROR "haarvest requires CMake 4.4 or later, but ${CMAKE_COMMAND} is ${CMAKE_VERSION}")
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "haarvest requires GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
          "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer g++ and configure again with --fresh. In a clone of "
          "haarvest, `eval \"$(./bootstrap env)\"` installs one and sets CXX.")
endif()

if(NOT TARGET haarvest::libstdcxx)
  block()
    add_library(haarvest::libstdcxx INTERFACE IMPORTED GLOBAL)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so
                    OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(IS_ABSOLUTE "${library}")
      get_filename_component(library "${library}" REALPATH)
      cmake_path(GET library PARENT_PATH directory)
      if(NOT directory MATCHES "^(/usr)?/lib(64|/[^/]+-linux-gnu)?$")
        target_link_options(haarvest::libstdcxx INTERFACE "LINKER:-rpath,${directory}")
      endif()
    endif()
  endblock()
endif()
