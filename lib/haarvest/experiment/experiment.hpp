// The trials of one model: draw H, x and y, decode, and score.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "haarvest/experiment/model.hpp"
#include "haarvest/statistics/trial_result.hpp"

namespace haarvest {

/// One trial in full. H has the shape (outputs, inputs).
struct Replay {
  Array matrix, x, y, estimate;
  TrialResult outcome;
  double noise_variance = quiet_nan;  ///< that the decoder takes y to have
};

/// Consecutive trials as arrays. With `csi_error` ε, H is the part that the decoder knows, of power 1 - ε.
struct TrialBatch {
  Array matrices;                     ///< (trials, outputs, inputs)
  Array x, y;                         ///< (trials, inputs) and (trials, outputs)
  double noise_variance = quiet_nan;  ///< that the decoder takes y to have
};

/// Holds the workspaces, so keep one for as many trials as possible.
class Experiment {
 public:
  virtual ~Experiment() = default;

  /// Runs the trials from `first` on: at least one, at most `max_count`, and as many as suit the vector
  /// lanes. An outcome depends only on the model and the trial's number. The results are valid until the next
  /// call.
  virtual std::span<const TrialResult> run_block(std::int64_t first, std::int64_t max_count) = 0;

  const TrialResult& run(std::int64_t trial) { return run_block(trial, 1).front(); }

  /// The same trial, with its matrix completed consistently with the products that were taken.
  virtual Replay replay(std::int64_t trial) = 0;
};

std::unique_ptr<Experiment> make_experiment(const Model& model);

/// The very trials that an experiment on `model` scores.
TrialBatch draw_batch(const Model& model, std::int64_t first, Index count);

/// The most bytes that an experiment on `model` will hold. Cheap.
double estimate_memory(const Model& model);

/// Measures FFT plans for `model`, if it needs any and there are `trials` to run. Plans
/// decide rounding: call this on one process and share the result through numeric/fft_wisdom.hpp.
/// Experiments never measure: they use what is known, or else a plan that is the same on every run.
void tune_fft_plans(const Model& model, double trials);

}  // namespace haarvest
