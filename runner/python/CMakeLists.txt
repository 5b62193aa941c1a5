# The Python package. Its figures need no compiled code, so `haarvest plot` works without the module.

# Debian's python3-* packages belong to the system's interpreter, which may not be the first on PATH.
function(has_xarray result candidate)
  execute_process(COMMAND ${candidate} -c "import importlib.util as u; raise SystemExit(not u.find_spec('xarray'))"
                  RESULT_VARIABLE exit_status ERROR_QUIET)
  if(exit_status)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
if(SKBUILD)
  set(HAARVEST_PYTHON ${Python_EXECUTABLE} CACHE FILEPATH "")
endif()
find_program(HAARVEST_PYTHON python3 VALIDATOR has_xarray DOC "The Python of the package and of `haarvest plot`")
find_program(HAARVEST_PYTHON python3)
set(interpreter python3)
if(HAARVEST_PYTHON)
  set(interpreter ${HAARVEST_PYTHON})
endif()
set_property(SOURCE ../commands/plot.cpp TARGET_DIRECTORY haarvest_runner
             PROPERTY COMPILE_DEFINITIONS "HAARVEST_PYTHON=\"${interpreter}\"")

# In the build tree the package is links to its sources, so an edit needs no build.
set(package_dir ${PROJECT_BINARY_DIR}/python/haarvest)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/haarvest haarvest/*.py haarvest/*.pyi)
file(MAKE_DIRECTORY ${package_dir})
foreach(entry IN LISTS entries ITEMS figures py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/haarvest/${entry} ${package_dir}/${entry} SYMBOLIC)
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(Python_EXECUTABLE ${HAARVEST_PYTHON})
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # pybind11 would turn it on, and double the time to build
  find_package(pybind11 2.10 QUIET CONFIG)
endif()

# Python finds the package here by itself if the prefix is ~/.local or an environment.
set(python_install_dir lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
if(SKBUILD)
  set(python_install_dir .)
elseif(NOT Python_FOUND)
  set(python_install_dir lib/python3/site-packages)
endif()
set(python_install_dir ${python_install_dir} CACHE INTERNAL "")
install(DIRECTORY haarvest DESTINATION ${python_install_dir} COMPONENT python PATTERN __pycache__ EXCLUDE)

if(NOT pybind11_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The module needs pybind11 and Python's headers (python3-dev on Debian)")
  endif()
  message(STATUS "No Python module will be built: that needs pybind11 and the headers of ${interpreter}")
  return()
endif()
pybind11_add_module(haarvest_python NO_EXTRAS bindings/module.cpp bindings/decoders.cpp bindings/inference.cpp
                    bindings/fftw_loader.cpp ../cpu_check.cpp)
target_link_libraries(haarvest_python PRIVATE haarvest_runner ${CMAKE_DL_LIBS})
target_compile_definitions(haarvest_python PRIVATE "HAARVEST_MPIRUN=\"${MPIEXEC_EXECUTABLE}\"")
# Instantiations of the standard library's templates are visible by default, so only the entry point is exported.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };")
target_link_options(haarvest_python PRIVATE ${private_runtime_options}
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
# Drops the dependency on FFTW, which fftw_loader.cpp must be the first to open.
target_link_options(haarvest_python PRIVATE LINKER:--as-needed)
set_target_properties(haarvest_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package_dir}
                                                 INSTALL_RPATH_USE_LINK_PATH ON)
cmake_path(SET module_install_dir NORMALIZE ${python_install_dir}/haarvest)
install(TARGETS haarvest_python DESTINATION ${module_install_dir} COMPONENT python)
