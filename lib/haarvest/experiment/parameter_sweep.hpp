// The large-system models along one numeric key of a grid point, for curves and thresholds.
#pragma once

#include <optional>
#include <string>

#include "haarvest/theory/thresholds.hpp"

namespace haarvest {

/// Whether theory requires integer values of `key`, which must be in `parameters`. False for `inputs` and
/// `outputs`, since only their ratio matters.
bool is_integer_valued(const Parameters& parameters, const std::string& key);

/// The large-system model with `key` set to `value` and β not rounded. Empty if that model is invalid.
std::optional<Model> make_swept_model(const Parameters& parameters, const std::string& key, double value);

/// The transitions between the finite values `low` and `high` of `key`.
Transitions find_transitions(const Parameters& parameters, const std::string& key, double low, double high);

}  // namespace haarvest
