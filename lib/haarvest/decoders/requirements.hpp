// What a decoder can require of a model. Each throws InvalidInput, naming the decoder, unless it is met.
#pragma once

#include "haarvest/registry/model.hpp"

namespace haarvest {

void require_additive_noise(const Model& model);
void require_observed_phase(const Model& model);
void require_discrete_prior(const Model& model);
/// A job of theory alone has no limit.
void require_inputs_up_to(const Model& model, Index max_inputs);

}  // namespace haarvest
