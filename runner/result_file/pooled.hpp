// Pooling of results over seeds.
#pragma once

#include "runner/result_file/results.hpp"

namespace haarvest {

/// The results without the key `seed`, where each point has the trials of `seeds`, or of all seeds if that is
/// empty. Throws InvalidInput for a seed that `results` lacks.
Results pool_seeds(const Results& results, std::vector<std::int64_t> seeds = {});

/// Adds a point of `source` to a point of `target`. Their seeds must be disjoint.
void pool_point(const Results& source, std::size_t source_point, Results& target, std::size_t target_point);

}  // namespace haarvest
