// The three parts of a message-passing decoder, and the messages between them:
//
//     InputDenoiser  -- prior -->     Operator  -- prediction -->  OutputDenoiser
//                   <-- extrinsic --           <-- a message that each Iteration defines
//
// The operator is H₀ of H = H₀ diag(gains), so x here is the scaled input of separable_denoiser.hpp.
#pragma once

#include "haarvest/decoders/learning/em_parameters.hpp"
#include "haarvest/decoders/message_passing/input_denoiser.hpp"
#include "haarvest/decoders/output_denoiser.hpp"
#include "haarvest/matrices/operator.hpp"

namespace haarvest {

template <class Scalar>
struct FactorGraph {
  FactorGraph(const Model& assumed, const LearningOptions& learning)
      : model(assumed),
        parameters(assumed, learning),
        output_denoiser(assumed),
        prior(assumed.inputs),
        extrinsic(assumed.inputs),
        prediction(assumed.outputs) {}

  /// Returns the posterior variance.
  double denoise_inputs() {
    extrinsic.variance = std::max(extrinsic.variance, variance_floor / 4);
    return input_denoiser->denoise(extrinsic);
  }

  /// Damps `prior` towards gain · posterior mean + (1 - gain) · extrinsic mean, of the given variance, in its
  /// first `size` entries. Returns the undamped squared step per entry.
  double update_prior(double gain, double variance, Index size);

  /// Damps `message` towards `target`, with this weight of the old message. Returns the undamped squared step
  /// of Hx over `variance`, where a step of 1 in the message is one of `scale` in Hx.
  double update_output_message(Vector<Scalar>& message, const Vector<Scalar>& target, double weight,
                               double variance, double scale = 1) const;

  /// See EmParameters.
  void update_noise_variance(double residual_power, double residual_fraction) {
    parameters.update_noise_variance(residual_power, residual_fraction);
    output_denoiser.set_noise_variance(std::max(parameters.get_noise_variance(), variance_floor));
  }

  const Model& model;
  EmParameters parameters;
  InputDenoiser<Scalar>* input_denoiser = nullptr;
  Operator<Scalar>* h = nullptr;
  OutputDenoiser<Scalar> output_denoiser;
  const Vector<Scalar>* y = nullptr;
  GaussianMessage<Scalar> prior, extrinsic, prediction;

  double beta = 1;            ///< counts only the non-zero columns of H
  double variance_floor = 0;  ///< the level of rounding, which also keeps noiseless trials finite
  double damping = 0;         ///< the weight of the old message in this iteration
  bool first = true;          ///< the first iteration since Iteration::start
  bool in_place = false;      ///< the last iteration overwrote the mean of `extrinsic`
};

/// The default counts as divergence.
struct MessageSummary {
  double posterior_variance = quiet_nan;
  double input_step = 0;     ///< from update_prior
  double output_change = 0;  ///< from update_output_message
  bool transient = false;    ///< not converged, however stable the estimate is
  bool converging_slowly = false;
};

/// The equations of one algorithm.
template <class Scalar>
class Iteration {
 public:
  virtual ~Iteration() = default;

  /// Initialises its own messages, once `graph.prior` holds the first estimate.
  virtual void start(FactorGraph<Scalar>& /*graph*/) {}
  virtual MessageSummary iterate(FactorGraph<Scalar>& graph) = 0;
  virtual int get_required_stable_iterations(const FactorGraph<Scalar>& /*graph*/) const { return 2; }

  // Only a StepController calls for these.
  /// Replaces `iterate` once a trial has stalled.
  virtual MessageSummary iterate_after_stall(FactorGraph<Scalar>& graph) { return iterate(graph); }
  /// Changes its own messages to those for an x that is `factor` times as large.
  virtual void rescale(FactorGraph<Scalar>& /*graph*/, double /*factor*/) {}
};

}  // namespace haarvest
