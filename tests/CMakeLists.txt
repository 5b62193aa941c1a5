find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# One test program for each folder under tests/lib and tests/runner.
function(add_unit_tests group library)
  file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true ${group}/*)
  foreach(folder IN LISTS folders)
    cmake_path(GET folder FILENAME name)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(test_${name} ${sources})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(test_${name} PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
    target_compile_options(test_${name} PRIVATE -O1)
    target_link_libraries(test_${name} PRIVATE ${library} GTest::gmock GTest::gtest_main rapidcheck)
    gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
  endforeach()
endfunction()

add_unit_tests(lib haarvest::library)
if(HAARVEST_RUNNER)
  add_unit_tests(runner haarvest_runner)
endif()

if(HAARVEST_RUNNER)
  # Debian's python3-* packages belong to the system's interpreter, which may not be the first on PATH.
  function(imports_test_modules result candidate)
    execute_process(COMMAND ${candidate} -c "import pytest, xarray" RESULT_VARIABLE failed ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  find_program(Python3_EXECUTABLE python3 VALIDATOR imports_test_modules REQUIRED)

  # Tests of the built program. Each folder is one test, with its name as the label.
  foreach(suite end_to_end cluster package)
    add_test(NAME ${suite} COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/${suite}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${suite} PROPERTIES LABELS ${suite} ENVIRONMENT HAARVEST=$<TARGET_FILE:haarvest>)
  endforeach()
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/bench/CMakeLists.txt)
    add_subdirectory(bench)
  endif()
endif()
