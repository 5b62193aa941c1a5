// The components and stop rules that a job uses.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "haarvest/registry/registry.hpp"
#include "runner/job/job.hpp"

namespace haarvest {

/// The settings that can terminate a point before `get_trial_pool` is reached.
inline constexpr std::array<std::string_view, 3> stop_rule_keys = {"stop_at_errors", "stop_below",
                                                                   "stop_at_precision"};

/// The distinct components that `job` lists, true or assumed.
std::vector<const Description*> list_components(const Job& job);

}  // namespace haarvest
