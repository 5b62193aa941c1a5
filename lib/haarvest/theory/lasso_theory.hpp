// The LASSO, which minimises ½‖y - Hx‖² + penalty ‖x‖₁, in a large system.
#pragma once

#include "haarvest/theory/decoder_prediction.hpp"
#include "haarvest/theory/thresholds.hpp"

namespace haarvest {

/// The default `penalty`: 0 without noise, or the penalty of minimum predicted MSE. Where
/// the theory does not hold, it assumes Haar singular vectors. Reads only the assumed model.
double select_lasso_penalty(const Model& model);

DecoderPrediction predict_lasso(const Model& model, std::optional<double> penalty);

/// The Donoho-Tanner transition of noiseless basis pursuit in [low, high], or NaN if there is none.
double find_l1_threshold(const ModelFamily& family, double low, double high);

}  // namespace haarvest
