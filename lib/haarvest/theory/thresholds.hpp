// The search for phase transitions in a family of models.
#pragma once

#include <functional>
#include <optional>

#include "haarvest/registry/model.hpp"
#include "haarvest/theory/transitions.hpp"

namespace haarvest {

/// Models that differ in one numeric key.
struct ModelFamily {
  std::function<std::optional<Model>(double)> at;  ///< empty where there is no such model
  bool integer_valued = false;
};

/// Searches the finite range [low, high], to 1e-6 (relative below 1). For an integer-valued family, a
/// threshold is the nearest integer on the side of the lower error.
Transitions find_transitions(const ModelFamily& family, double low, double high);

}  // namespace haarvest
