// Builds a model in normalised units from a user's measurements and keys.
#pragma once

#include "haarvest/inference/inference.hpp"

namespace haarvest {

/// The user's H, x and y are the model's times `h_scale`, `x_scale` and their product.
struct NormalizedProblem {
  Model model;
  double h_scale = 1;
  double x_scale = 1;
};

/// Throws InvalidInput, also if a value is missing that the decoder cannot learn.
NormalizedProblem normalize_problem(const Measurements& data, const Parameters& user_parameters);

/// Whether `keys` select a decoder without the key `learn`.
bool has_non_learning_decoder(const Parameters& keys);

}  // namespace haarvest
