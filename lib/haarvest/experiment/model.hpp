// Builds the model of one grid point from its keys.
#pragma once

#include <optional>
#include <string>

#include "haarvest/channels/channel.hpp"
#include "haarvest/decoders/algorithm.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/priors/prior.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// Whether β is computed from the rounded sizes, as at a grid point, or used as given, as along a curve.
enum class Load { rounded, continuous };

/// Throws InvalidInput, naming the key, if `parameters` are invalid. Cheap.
Model make_model(const Parameters& parameters, Load load = Load::rounded);

}  // namespace haarvest
