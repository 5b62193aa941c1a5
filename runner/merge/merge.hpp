// Merging of several results into one.
#pragma once

#include <string>
#include <vector>

#include "runner/result_file/results.hpp"

namespace haarvest {

struct MergeInput {
  std::string name;  ///< for messages
  Results results;
};

/// The smallest grid that contains every part's, with the tightest of their stop rules. Throws InvalidInput,
/// naming the key, if no single job could produce all the parts.
Job make_union_job(const std::vector<MergeInput>& parts);

/// The parts on their union grid. Where they overlap, the point with more trials is selected. Only the newest
/// revision of the theory is retained. Throws InvalidInput if the trials have different revisions.
Results join_results(std::vector<MergeInput> parts);

/// Pools over seeds. Throws InvalidInput if the parts differ in more than seeds and effort keys, or if a seed
/// would be counted twice.
Results pool_results(std::vector<MergeInput> parts);

}  // namespace haarvest
