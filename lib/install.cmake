# What `cmake --install` and CPack deliver. No installed file names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/haarvest)
set(data_dir ${CMAKE_INSTALL_DATADIR}/haarvest)

install(TARGETS haarvest_science haarvest_library EXPORT library)
install(EXPORT library NAMESPACE haarvest:: DESTINATION ${package_dir})
install(DIRECTORY lib/haarvest DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

if(HAARVEST_RUNNER)
  install(TARGETS haarvest)
  install(TARGETS haarvest_runner haarvest_main haarvest_program EXPORT runner)
  install(FILES runner/matio.cmake DESTINATION ${package_dir})
  install(EXPORT runner NAMESPACE haarvest:: DESTINATION ${package_dir})
  install(DIRECTORY jobs slurm DESTINATION ${data_dir} USE_SOURCE_PERMISSIONS)
  install(FILES runner/python/python_directories.cpp.in DESTINATION ${package_dir})
  cmake_path(RELATIVE_PATH python_install_dir BASE_DIRECTORY ${package_dir} OUTPUT_VARIABLE python_relative_path)
endif()

configure_file(lib/haarvest-config.cmake.in haarvest-config.cmake @ONLY)
write_basic_package_version_file(haarvest-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/haarvest-config.cmake ${PROJECT_BINARY_DIR}/haarvest-config-version.cmake
              lib/toolchain.cmake lib/source_revisions.cmake lib/source_digests.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME haarvest-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
