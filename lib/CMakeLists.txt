find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Boost REQUIRED CONFIG)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HAARVEST_FFTW REQUIRED IMPORTED_TARGET GLOBAL fftw3 fftw3f)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(haarvest_science STATIC ${sources})
haarvest_precompile(haarvest_science)
target_compile_features(haarvest_science PUBLIC cxx_std_23)
target_include_directories(haarvest_science PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_options(haarvest_science PUBLIC "$<BUILD_INTERFACE:${arch_flags}>"
                       "$<INSTALL_INTERFACE:${installed_arch_flags}>" -fno-math-errno -ffp-contract=fast)
# A project that chose no build type gets optimised code, for the library and for its own components.
target_compile_options(haarvest_science PUBLIC "$<$<CONFIG:>:-O2;-DNDEBUG>")
target_link_libraries(haarvest_science PUBLIC Eigen3::Eigen Boost::headers PkgConfig::HAARVEST_FFTW
                      INTERFACE haarvest::libstdcxx PRIVATE ${CMAKE_DL_LIBS})

# Components register themselves, so nothing refers to them and the linker must be told to keep them.
add_library(haarvest_library INTERFACE)
target_link_libraries(haarvest_library INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_NAME:haarvest_science>>")
set_target_properties(haarvest_library PROPERTIES EXPORT_NAME library)
add_library(haarvest::library ALIAS haarvest_library)

# Inside its QR, Eigen 3.4 reads a complex float as one double, which is harmless but misaligned.
set_source_files_properties(haarvest/matrices/dense/dense_haar.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-sanitize=alignment SKIP_PRECOMPILE_HEADERS ON)
