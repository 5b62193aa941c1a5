// The public part of a result: the root's variables and attributes, and the groups `curves` and `pooled`. In
// a file, all of it is derived from the group `state`.
#pragma once

#include "runner/result_file/dataset_writer.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

void write_layout(const Results& results, DatasetWriter& root);

/// UTC, ISO 8601.
std::string format_current_time();

}  // namespace haarvest
