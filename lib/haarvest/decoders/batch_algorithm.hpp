// A decoder that takes a batch of trials as plain arrays, as a Python decoder does.
#pragma once

#include <span>

#include "haarvest/decoders/algorithm.hpp"

namespace haarvest {

class BatchAlgorithm : public Algorithm {
 public:
  BatchAlgorithm()
      : Algorithm({.iterative = false, .reads_entries = true, .min_float_noise_variance = infinity}) {}

  /// `matrices` has the shape (trials, outputs, inputs), and `y` (trials, outputs). Writes an estimate for
  /// each trial, in the layout of Array::values. `first_trial` is for error messages.
  virtual void decode(const Model& assumed, const Array& matrices, const Array& y, double noise_variance,
                      std::int64_t first_trial, std::span<double> estimates) const = 0;
};

}  // namespace haarvest
