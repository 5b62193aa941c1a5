// Error variances and LLRs of a decoder's estimates. They can cost far more than decoding.
//
// `exact` and the linear detectors have no decision feedback, so their probabilities are calibrated. With any
// other decoder, a prior with bits gets the soft outputs of the posterior given H and y, independent of the
// decoder. A prior without bits gets the decoder's own posterior.
#pragma once

#include "haarvest/inference/inference.hpp"

namespace haarvest {

/// Both are NaN where unavailable.
struct SoftOutputs {
  /// The expected squared error of each entry of the estimate: (problems, inputs).
  std::vector<double> variance;
  /// ln P(0)/P(1) for each bit: (problems, inputs, bits), most significant bit of a label first.
  std::vector<double> llr;
};

/// Whether `compute_soft_outputs` reads the measurements again. If not, they may be empty.
bool needs_measurements(const InferenceResult& result);

/// `result` is that of `infer` for `data`. Throws StopRequested.
SoftOutputs compute_soft_outputs(Measurements data, const InferenceResult& result,
                                 const std::stop_token& stop = {});

}  // namespace haarvest
