// The errors of the x that minimises ½‖y - Hx‖² plus a separable convex penalty.
//
// That optimum is the unique fixed point of `turbo` with the penalty's proximal map as denoiser, so
// mismatched state evolution describes it on any spectrum (Gerbelot, Abbara and Krzakala, 2020).
#pragma once

#include "haarvest/theory/decoder_prediction.hpp"

namespace haarvest {

/// Each input is estimated as the minimum of ½ `precision` |x - r|² plus its penalty, where r = x + noise.
struct DecoupledChannel {
  double precision;
  double noise;

  /// For an input whose column has this power.
  DecoupledChannel scale_to_power(double power) const { return {precision * power, noise / power}; }
};

/// Means over x and the noise, for the map from r to the estimate.
struct Shrinkage {
  double slope;
  double error;
};

struct Optimum {
  DecoupledChannel unit = {1, 1};  ///< the scalar problem of an input of power 1
  double regulariser = 1;          ///< of the linear step
};

/// `initial` initializes the search, and does not affect the result.
Optimum decouple(const LargeSystem& system, double noise_variance,
                 const std::function<Shrinkage(DecoupledChannel)>& shrinkage, Optimum initial = {});

/// The LMMSE estimate under the assumed model.
DecoderPrediction predict_mismatched_lmmse(const Model& model);

/// The same on the support of x.
DecoderPrediction predict_oracle(const Model& model);

}  // namespace haarvest
