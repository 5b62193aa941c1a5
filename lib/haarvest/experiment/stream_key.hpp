// The identity of a trial: the key of its random streams, and the revisions of the code that runs it.
#pragma once

#include <string>
#include <vector>

#include "haarvest/registry/model.hpp"

namespace haarvest {

/// The key of the random streams of `model`: a digest of the seed and the distribution of H, x and y. It
/// excludes the decoder, the `assumed_` keys, the settings, and the spelling of sizes and file paths.
Digest compute_stream_key(const Model& model);

/// The revision of one piece of code on which a trial's results depend.
struct Revision {
  std::string part;  ///< such as "decoder"
  std::string name;  ///< such as "turbo"
  std::string revision;

  auto operator<=>(const Revision&) const = default;
};

inline constexpr const char* adaptive_variant_part = "adaptive variant";

/// One for each component of `model`, then one for each optional part that it uses. In files of format 1,
/// each of the four components has the revision "1", and there are no optional parts.
std::vector<Revision> get_revisions(const Model& model);

}  // namespace haarvest
