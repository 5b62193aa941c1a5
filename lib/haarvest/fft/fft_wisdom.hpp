// FFTW's wisdom (its measured plans) for both precisions, serialised as one string.
#pragma once

#include <string>

namespace haarvest {

std::string export_wisdom();

/// Replaces all wisdom. Returns false, and leaves it empty, if `wisdom` is from another FFTW build.
bool import_wisdom(const std::string& wisdom);

}  // namespace haarvest
