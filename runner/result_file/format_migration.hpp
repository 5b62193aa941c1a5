// Supplies the values that the files of earlier releases lack.
#pragma once

#include "runner/hdf5/hdf5.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

/// Sets each key that is newer than the stored job to its legacy default.
void add_legacy_defaults(Job& job);

/// Derives what format 1 did not store, where possible. `results` must include the traces.
void migrate_format_1(hid_t file, Results& results);

}  // namespace haarvest
