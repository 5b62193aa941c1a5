// Selects the precision, matrix representation and batching for the trials of a model.
#pragma once

#include "haarvest/experiment/model.hpp"

namespace haarvest {

Usage make_usage(const Model& model);

/// Up to 32 inputs and 256 outputs, H is always dense, so that all decoders get identical trials.
bool is_small_system(const Model& model);

/// Whether the trials are drawn `group_size` at a time. That does not depend on the decoder.
bool is_drawn_in_groups(const Model& model);

/// Whether the decoder runs one trial per SIMD lane.
bool runs_in_lanes(const Model& model);

/// The maximum number of trials in one call of a batch decoder.
std::int64_t get_max_batch_size(const Model& model);

}  // namespace haarvest
