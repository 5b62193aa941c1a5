# Gives the components in a user's project their revisions, declared in haarvest/registry/source_revision.hpp.
#
# Once the project is configured, each program that links haarvest gets one more source file. Every build runs
# source_digests.cmake, which writes that file from the user's own sources.
include_guard(GLOBAL)
cmake_policy(VERSION 4.4)

# Sets `result` to `program` and the project's own targets that it links, or to nothing if none links haarvest.
function(haarvest_find_project_targets result program)
  set(links_haarvest FALSE)
  set(visited "")
  set(pending ${program})
  while(pending)
    list(POP_FRONT pending target)
    if(target MATCHES "^haarvest(::.*|_science|_library|_runner|_main|_program)$")
      set(links_haarvest TRUE)
    elseif(TARGET ${target})
      get_target_property(imported ${target} IMPORTED)
      if(NOT imported AND NOT target IN_LIST visited)
        list(APPEND visited ${target})
        foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES SOURCES)
          # Targets may be named inside generator expressions, such as $<TARGET_OBJECTS:helpers>.
          get_property(text TARGET ${target} PROPERTY ${property})
          if(property STREQUAL "SOURCES")
            list(FILTER text INCLUDE REGEX "TARGET_OBJECTS")
          endif()
          string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" names "${text}")
          list(APPEND pending ${names})
        endforeach()
      endif()
    endif()
  endwhile()
  if(NOT links_haarvest)
    set(visited "")
  endif()
  set(${result} ${visited} PARENT_SCOPE)
endfunction()

function(haarvest_add_revision_source program)
  haarvest_find_project_targets(targets ${program})
  if(NOT targets)
    return()
  endif()

  # The input of source_digests.cmake. Generator expressions in it are evaluated as it is written.
  set(manifest "set(roots [==[${CMAKE_BINARY_DIR};${CMAKE_SOURCE_DIR}]==])\n")
  foreach(target IN LISTS targets)
    get_target_property(directory ${target} SOURCE_DIR)
    foreach(property SOURCES INTERFACE_SOURCES INCLUDE_DIRECTORIES INTERFACE_INCLUDE_DIRECTORIES
                     COMPILE_DEFINITIONS INTERFACE_COMPILE_DEFINITIONS)
      get_property(${property} TARGET ${target} PROPERTY ${property})
    endforeach()
    list(FILTER SOURCES EXCLUDE REGEX "TARGET_OBJECTS|_revisions\\.cpp$")
    foreach(source IN LISTS SOURCES)
      get_source_file_property(generated "${source}" TARGET_DIRECTORY ${target} GENERATED)
      if(generated)
        # It may be out of date when the digests are computed. The digest of the whole program is used instead.
        return()
      endif()
    endforeach()
    get_property(directory_definitions DIRECTORY ${directory} PROPERTY COMPILE_DEFINITIONS)
    string(APPEND manifest
      "add_sources([==[${directory}]==] [==[${SOURCES};${INTERFACE_SOURCES}]==])\n"
      "list(APPEND include_directories [==[${INCLUDE_DIRECTORIES};${INTERFACE_INCLUDE_DIRECTORIES}]==])\n"
      "list(APPEND definitions [==[${directory_definitions};${COMPILE_DEFINITIONS};${INTERFACE_COMPILE_DEFINITIONS}]==])\n")
  endforeach()

  set(stem ${CMAKE_BINARY_DIR}/CMakeFiles/haarvest/${program})
  file(GENERATE OUTPUT ${stem}_$<CONFIG>.cmake CONTENT "${manifest}" TARGET ${program}
       CONDITION $<COMPILE_LANGUAGE:CXX>)
  add_custom_target(${program}_revisions BYPRODUCTS ${stem}_revisions.cpp VERBATIM
    COMMENT "Computing the source digests of ${program}"
    COMMAND ${CMAKE_COMMAND} -Dmanifest=${stem}_$<CONFIG>.cmake -Doutput=${stem}_revisions.cpp
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/source_digests.cmake)
  add_dependencies(${program} ${program}_revisions)
  target_sources(${program} PRIVATE ${stem}_revisions.cpp)
endfunction()

function(haarvest_add_revision_sources directory)
  get_property(targets DIRECTORY ${directory} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY")
      haarvest_add_revision_source(${target})
    endif()
  endforeach()
  get_property(subdirectories DIRECTORY ${directory} PROPERTY SUBDIRECTORIES)
  list(REMOVE_ITEM subdirectories "${haarvest_SOURCE_DIR}")
  foreach(subdirectory IN LISTS subdirectories)
    haarvest_add_revision_sources(${subdirectory})
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL haarvest_add_revision_sources ${CMAKE_SOURCE_DIR})
