#include "haarvest/registry/source_revision.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <ranges>
#include <set>

#include "haarvest/random/digest.hpp"

namespace haarvest {
namespace {

/// Keyed by the base name, because compilers and compiler caches rewrite the directories in a source path.
std::map<std::string, std::set<std::string>>& get_source_digests() {
  static std::map<std::string, std::set<std::string>> digests;
  return digests;
}

/// The contents of the executable or Python module that contains this code.
std::string read_current_binary() {
  Dl_info symbol{};
  void* map = nullptr;
  dladdr1(&get_source_digests(), &symbol, &map, RTLD_DL_LINKMAP);
  const std::string library = map != nullptr ? static_cast<const link_map*>(map)->l_name : "";
  std::ifstream binary(library.empty() ? "/proc/self/exe" : library, std::ios::binary);
  return {std::istreambuf_iterator<char>(binary), {}};
}

}  // namespace

std::string compute_source_revision(const std::string& source_file) {
  const auto it = get_source_digests().find(std::filesystem::path(source_file).filename());
  if (it == get_source_digests().end()) {
    static const std::string program_revision = "program-" + to_hex(digest(read_current_binary()));
    return program_revision;
  }
  return "source-" + to_hex(digest(it->second | std::views::join | std::ranges::to<std::string>()));
}

bool register_source_digest(const char* file_name, const char* source_digest) {
  get_source_digests()[file_name].insert(source_digest);
  return true;
}

}  // namespace haarvest
