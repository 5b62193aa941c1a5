# Run by every build of a user's program; see source_revisions.cmake. It writes `output`, a source file that gives
# a revision to each file that can register a component. The revision covers:
#   - that source, and the user's headers that it includes;
#   - the sources that register nothing, since any component may call them;
#   - the sources of other components that share a header with these, since that header may declare their functions;
#   - the project's own compile definitions.
# It covers no path and nothing of haarvest, so it stays when the project is moved or haarvest is upgraded.
cmake_minimum_required(VERSION 4.4)

function(add_sources directory names)
  foreach(name IN LISTS names)
    file(REAL_PATH "${name}" path BASE_DIRECTORY "${directory}")
    if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}" AND NOT path MATCHES "\\.(h|hh|hpp|hxx)$")
      list(APPEND sources "${path}")
    endif()
  endforeach()
  return(PROPAGATE sources)
endfunction()

# Sets `files` to `source` and the user's files that it includes, directly or not.
function(find_included_files source)
  set(files "")
  set(pending "${source}")
  while(pending)
    list(POP_FRONT pending file)
    if(file IN_LIST files)
      continue()
    endif()
    list(APPEND files "${file}")
    cmake_path(GET file PARENT_PATH parent_directory)
    file(READ "${file}" text)
    string(REGEX MATCHALL "#[ \t]*include[ \t]*[<\"][^>\"\n]+" lines "${text}")
    list(TRANSFORM lines REPLACE ".*[<\"]" "")
    list(FILTER lines EXCLUDE REGEX "^haarvest/")
    foreach(name IN LISTS lines)
      foreach(directory IN LISTS parent_directory include_directories)
        file(REAL_PATH "${name}" path BASE_DIRECTORY "${directory}")
        if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
          list(APPEND pending "${path}")
        endif()
      endforeach()
    endforeach()
  endwhile()
  return(PROPAGATE files)
endfunction()

include("${manifest}")
list(REMOVE_ITEM include_directories "")
list(REMOVE_ITEM definitions "")
foreach(root IN LISTS roots)
  string(REPLACE "${root}" "" definitions "${definitions}")
endforeach()

# files_of_N lists what the Nth source reads.
set(components "")
set(helper_files "")
foreach(source IN LISTS sources)
  find_included_files("${source}")
  list(FIND sources "${source}" index)
  set(files_of_${index} "${files}")
  foreach(file IN LISTS files)
    file(READ "${file}" text)
    if(text MATCHES "Registration[ \t\n]*<")
      list(APPEND components ${index})
    endif()
  endforeach()
  if(NOT index IN_LIST components)
    list(APPEND helper_files ${files})
  endif()
endforeach()
list(REMOVE_DUPLICATES components)

set(calls "")
foreach(component IN LISTS components)
  set(covered ${files_of_${component}} ${helper_files})
  # Each pass may bring in a header that ties a further component to this one.
  foreach(pass IN LISTS components)
    foreach(other IN LISTS components)
      set(uncovered ${files_of_${other}})
      list(REMOVE_ITEM uncovered ${covered})
      if(NOT "${uncovered}" STREQUAL "${files_of_${other}}")
        list(APPEND covered ${uncovered})
      endif()
    endforeach()
  endforeach()

  set(digests ${definitions})
  foreach(file IN LISTS covered)
    file(SHA256 "${file}" digest)
    list(APPEND digests ${digest})
  endforeach()
  list(REMOVE_DUPLICATES digests)
  list(SORT digests)
  string(SHA256 digest "${digests}")
  foreach(file IN LISTS files_of_${component})
    cmake_path(GET file FILENAME name)
    string(APPEND calls "    haarvest::register_source_digest(R\"(${name})\", \"${digest}\") &&\n")
  endforeach()
endforeach()

file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [=[
// Written by haarvest's build.
namespace haarvest {
bool register_source_digest(const char* file_name, const char* source_digest);
}

[[maybe_unused]] static const bool recorded =
@calls@    true;
]=])
