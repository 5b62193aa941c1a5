// The revision of a user-defined component, derived from its source.
#pragma once

#include <string>

namespace haarvest {

/// A string that changes whenever the code of the component registered in `source_file` does. In a program
/// built without haarvest's CMake package, it changes whenever any part of the binary does.
std::string compute_source_revision(const std::string& source_file);

/// Called before main, by the source file that lib/source_digests.cmake writes. Returns true.
bool register_source_digest(const char* file_name, const char* source_digest);

}  // namespace haarvest
