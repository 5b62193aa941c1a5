// The result of one trial.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace haarvest {

/// A parameter that a decoder learned or selected. `name` is that of its result variable.
struct Diagnostic {
  std::string name;
  double value;
};

struct TrialResult {
  /// One entry per iteration, so never empty. The last entries are the trial's result.
  std::vector<double> mse;
  std::vector<std::int64_t> bit_errors;  ///< all 0 for a prior without bits
  bool diverged = false;
  bool unconverged = false;  ///< reached the iteration limit without converging

  // Values at the last iteration.
  std::int64_t symbol_errors = 0;  ///< 0 unless the prior is discrete
  double signal_power = 1;         ///< ‖x‖²/n, which can be 0 for a sparse prior
  double aligned_mse = 0;          ///< the MSE of the best scalar multiple of the estimate
  std::vector<Diagnostic> diagnostics = {};
};

}  // namespace haarvest
