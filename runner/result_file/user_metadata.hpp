// Attributes, datasets and groups that users add to a result file, for example with h5py.
#pragma once

#include <filesystem>

#include "runner/hdf5/hdf5.hpp"

namespace haarvest {

/// Copies each object and attribute that haarvest did not write from the result file at `path` into `file`,
/// unless its name exists there. Read errors are ignored, since metadata must never prevent a save.
void copy_user_metadata(const std::filesystem::path& path, hid_t file);

}  // namespace haarvest
