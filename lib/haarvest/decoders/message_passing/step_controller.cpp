#include "haarvest/decoders/message_passing/step_controller.hpp"

#include <algorithm>
#include <utility>

#include "haarvest/channels/channel.hpp"

namespace haarvest {

StepController::StepController(const StepControllerOptions& options, const Model& model,
                               std::optional<double> initial_damping, double rounding_variance)
    : options_(options),
      max_iterations_(model.options.max_iterations),
      initial_damping_(initial_damping.value_or(
          model.channel->is_phase_invariant() ? options.phase_retrieval_damping : 0)),
      rounding_variance_(rounding_variance),
      extrapolates_scale_(!model.channel->is_awgn() && !model.channel->is_phase_invariant()) {
  options_.stall_iteration_limit =
      std::max(std::min(options.stall_iteration_limit, max_iterations_ / 4), options.min_trend_length);
  start();
}

StepController::Decision StepController::update(const Observation& observation) {
  const double step = observation.input_step, step_over_variance = step / observation.prior_variance;
  Run& run = trial_.run;
  Decision decision{.discard_estimate = trial_.stalled && can_halve_step() && step > options_.max_step};
  if (!std::exchange(run.first, false) && options_.inflates_variance &&
      observation.extrinsic_variance < options_.max_inflated_variance &&
      step_over_variance > options_.max_step_over_variance) {
    decision.variance_factor = step_over_variance;
  }
  if (observation.noiseless &&
      std::max(observation.extrinsic_variance, step) < options_.rounding_margin * rounding_variance_) {
    run.rounding.update(step);
  }
  if (extrapolates_scale_)
    decision.power_factor =
        run.extrapolator.update(observation.posterior_mean_power + observation.posterior_variance);
  // Under a Gaussian prior only the message from the outputs ever changes.
  decision.restart =
      update_damping(observation, std::max(step, observation.output_change * observation.extrinsic_variance));
  if (decision.restart) run = Run(options_);
  return decision;
}

bool StepController::can_halve_step() const {
  const auto budget = static_cast<double>(std::max(max_iterations_, options_.min_iteration_budget));
  return (1 - trial_.damping) / 2 * budget >= options_.min_undamped_steps;
}

/// Returns whether the trial must restart.
bool StepController::update_damping(const Observation& observation, double step) {
  Window& window = trial_.window;
  if (trial_.iteration_count++ == 0) trial_.first_step = step;

  window.slow_iterations = observation.converging_slowly ? window.slow_iterations + 1 : 0;
  if (!trial_.stalled && window.slow_iterations == options_.min_trend_length) {
    window = Window(options_);
    return trial_.stalled = true;
  }

  const bool diverging =
      window.last_step > options_.divergence_factor * (1 + trial_.first_step) &&
      step > std::max(window.last_step, options_.divergence_factor * observation.extrinsic_variance);
  window.progress.update(step, has_progress(observation, step));
  if (!diverging &&
      window.progress.get_stalled_iterations() < static_cast<double>(options_.stall_iteration_limit))
    return false;

  window = Window(options_);
  if (!can_halve_step()) return false;
  trial_.stalled = true;
  trial_.damping = (1 + trial_.damping) / 2;
  // A step above the extrinsic variance shows that the variances are too low. Damping does not correct that.
  // A restart does, if at least half of the iterations are left.
  return diverging ||
         (step > observation.extrinsic_variance && 2 * trial_.iteration_count <= max_iterations_);
}

/// Progress other than a smaller step. In a bottleneck the steps grow while the posterior variance falls.
/// That does not count if the variance oscillates, or if the size of the step contradicts it.
bool StepController::has_progress(const Observation& observation, double step) {
  Window& window = trial_.window;
  const double change = observation.posterior_variance - window.last_variance;
  const bool turns = (change < 0) != (window.last_variance_change < 0);
  window.oscillations = turns ? window.oscillations + 1 : 0;
  const double variance = std::max(observation.posterior_variance, window.last_variance);
  const bool record = variance < window.min_variance && window.oscillations < options_.min_trend_length;
  window.min_variance = std::min(variance, window.min_variance);
  window.last_variance = observation.posterior_variance;
  window.last_variance_change = change;
  window.last_step = step;
  return (record && step < observation.extrinsic_variance) ||
         step <= options_.rounding_step * observation.extrinsic_variance;
}

}  // namespace haarvest
