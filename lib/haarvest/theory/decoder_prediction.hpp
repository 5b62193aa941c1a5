// The predicted errors of each decoder in the large-system limit.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "haarvest/matrices/large_system.hpp"
#include "haarvest/numeric/types.hpp"

namespace haarvest {

struct Model;

/// Stored in result files, whose theory is recomputed if older. Increment it whenever a prediction changes.
inline constexpr int theory_revision = 4;

struct DecoderPrediction {
  double mse = quiet_nan;  ///< in the limit of many iterations
  double ber = quiet_nan;
  /// After each iteration; the last value extends to later iterations. Empty if unknown.
  std::vector<double> mse_trace = {};
  std::vector<double> ber_trace = {};
  double ser = quiet_nan;
  double aligned_nmse = quiet_nan;  ///< the MSE after the best scalar multiple of the estimate
  std::string reason = {};          ///< why the MSE or the BER is NaN
  /// Whether it accounts for a mismatched model. If not, `predict` discards it for such a model.
  bool handles_mismatch = false;
};

using SystemPredictor = std::function<DecoderPrediction(const LargeSystem&)>;

/// The weighted mean of `predict_system` over the large systems of the model's matrix, for a decoder that
/// applies `scaling`. Where the theory does not hold, all values are NaN and `reason` is set.
DecoderPrediction average_over_systems(const Model& model, ColumnScaling scaling,
                                       const SystemPredictor& predict_system);

/// The errors of the posterior mean of x + noise, averaged over the inputs, without traces. An input of power
/// 1 has the noise variance 1/snr.
DecoderPrediction predict_scalar_channel(const Model& model, const LargeSystem& system, double snr);
/// The same, but only the BER and the SER.
DecoderPrediction predict_symbol_errors(const Model& model, const LargeSystem& system, double snr);

/// For a non-iterative decoder: sets each trace to the final value.
DecoderPrediction add_single_step_traces(DecoderPrediction prediction);

/// For a decoder with the predicted fixed point but a different trajectory.
DecoderPrediction remove_traces(DecoderPrediction prediction);

/// Empty for an adaptive variant.
using FixedDamping = std::optional<double>;

// The next four are for a decoder that works on Operator::normalize_columns(scaling).

/// State evolution, undamped and from the prior's mean.
DecoderPrediction predict_vamp(const Model& model, ColumnScaling scaling, FixedDamping damping);
/// The first iteration of turbo.
DecoderPrediction predict_standard_turbo(const Model& model, ColumnScaling scaling);
/// The fixed point of turbo, without traces.
DecoderPrediction predict_tap(const Model& model, ColumnScaling scaling, FixedDamping damping);
/// As for turbo, with a slower recursion. Known only for matrices with independent entries.
DecoderPrediction predict_amp(const Model& model, ColumnScaling scaling, FixedDamping damping);

/// The best linear estimate under additive Gaussian noise. Its BER is that of the unbiased estimate.
DecoderPrediction predict_lmmse(const Model& model);
/// Zero forcing. For independent Gaussian entries it is exact at every size.
DecoderPrediction predict_zf(const Model& model);
/// The replica solution.
DecoderPrediction predict_bayes_optimal(const Model& model);

}  // namespace haarvest
