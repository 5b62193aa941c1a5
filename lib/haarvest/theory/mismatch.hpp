// State evolution of message passing with a mismatched prior or noise variance.
//
// The actual and the assumed error variance of a message then differ, so both are tracked (Fletcher and
// Schniter, 2016). The true and the assumed channel must be additive Gaussian.
#pragma once

#include "haarvest/theory/decoder_prediction.hpp"

namespace haarvest {

// The predictions of decoder_prediction.hpp for a mismatched model. `damping` determines whether the decoder
// reaches its fixed point.

DecoderPrediction predict_mismatched_vamp(const Model& model, ColumnScaling scaling, FixedDamping damping);
DecoderPrediction predict_mismatched_standard_turbo(const Model& model, ColumnScaling scaling);
DecoderPrediction predict_mismatched_tap(const Model& model, ColumnScaling scaling, FixedDamping damping);
/// The caller checks that the entries of H are independent.
DecoderPrediction predict_mismatched_amp(const Model& model, ColumnScaling scaling, FixedDamping damping);

}  // namespace haarvest
