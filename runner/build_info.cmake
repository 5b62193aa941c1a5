# Run on every build. The output is rewritten only when it differs, so only a new commit costs a compilation.
set(commit "")
if(EXISTS "${source}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY "${source}"
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()
configure_file("${source}/runner/build_info.cpp.in" "${output}" @ONLY)
