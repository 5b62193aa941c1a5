// Results as text.
#pragma once

#include <cstdio>
#include <string>

#include "runner/result_file/results.hpp"

namespace haarvest {

/// An aligned table of the points, one of the thresholds, and notes on missing theory and older revisions.
/// The columns of lowest priority are omitted until it fits the terminal. It ends with a newline.
std::string format_table(const Results& results);

/// The abscissa at which each curve along the axis `along` crosses `at`, such as "ber=1e-3". Seeds are
/// pooled. An empty `along` selects the axis of the theory curves. Throws InvalidInput for an unknown
/// variable or axis.
std::string format_crossings(const Results& results, const std::string& at, const std::string& along,
                             bool csv);

/// A header, then a row for each point with every variable but the traces, at full precision.
void print_csv(const Results& results, std::FILE* stream);

}  // namespace haarvest
