// The large systems that a model's theory averages over, if that theory holds.
#pragma once

#include "haarvest/matrices/large_system.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// For a decoder that applies `scaling`. The Bayes-optimal decoder knows all column scales.
LargeSystems get_large_systems(const Model& model, ColumnScaling scaling = ColumnScaling::measured);

}  // namespace haarvest
