// A decoder as the driver sees it: a Detector, or a Decoder in a SerialKernel.
#pragma once

#include "haarvest/decoders/driver/layout.hpp"
#include "haarvest/priors/prior.hpp"
#include "haarvest/statistics/trial_result.hpp"

namespace haarvest {

/// What one iteration reports to the TerminationMonitor. A decoder without iterations returns the default.
template <class Simd>
struct IterationSummary {
  Simd variance{};                  ///< the posterior variance, summed over x. NaN counts as divergence
  Simd squared_step{};              ///< the squared change of the estimate
  Simd rounding_step{};             ///< the `squared_step` that rounding errors alone can cause
  Simd step_size = splat<Simd>(1);  ///< 1 - damping
  Simd message_change{};            ///< the relative squared change of the other messages, before damping
  int required_stable_iterations = 1;
  LaneMask finished = 0;          ///< lanes that have converged by the decoder's own test
  LaneMask budget_exhausted = 0;  ///< lanes in which a decoder without iterations ended its search early
};

/// decoder.hpp defines each of these outputs.
template <class Layout>
class DecoderKernel {
 public:
  virtual ~DecoderKernel() = default;

  virtual IterationSummary<typename Layout::Simd> iterate() = 0;
  virtual std::span<const typename Layout::Real> get_estimate() const = 0;
  virtual std::span<const typename Layout::Real> get_decision_statistic() const = 0;

  /// One variance for each real number of x; NaN if unknown.
  virtual void write_decision_variances(int lane, std::span<double> variances) const = 0;
  virtual std::vector<double> get_symbol_probabilities(int /*lane*/) const { return {}; }
  virtual std::vector<MixtureComponent> get_learned_prior(int /*lane*/) const { return {}; }
  virtual void report(int /*lane*/, std::vector<Diagnostic>& /*diagnostics*/) const {}
};

}  // namespace haarvest
