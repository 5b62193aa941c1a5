// All that the adaptive `turbo` and `tap` do to a running iteration. The controller observes each iteration,
// and answers with a damping, a correction of the prior message, or a restart.
#pragma once

#include <optional>

#include "haarvest/decoders/message_passing/aitken_extrapolator.hpp"
#include "haarvest/decoders/stall_detector.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// Steps are squared, and like variances they are per input, for an x of power 1.
struct StepControllerOptions {
  /// After this many iterations without progress a trial has stalled, and its step size is halved. The limit
  /// is cut to a quarter of `iterations`, but not below `min_trend_length`.
  Index stall_iteration_limit = 16;
  /// Fewer iterations cannot tell a trend from an oscillation.
  Index min_trend_length = 8;
  /// Progress is a step below this fraction of the step at the last progress,
  double step_reduction = 0.5;
  /// or a step that rounding explains, below this fraction of the extrinsic variance, or a record low of the
  /// posterior variance.
  double rounding_step = 1e-9;
  /// The step size stays large enough for max(`iterations`, `min_iteration_budget`) iterations to add up to
  /// this many undamped steps.
  double min_undamped_steps = 12;
  Index min_iteration_budget = 200;
  /// Growing steps above this multiple of both the first step and the extrinsic variance cause a restart.
  double divergence_factor = 10;
  /// After a stall, an estimate with a larger step is discarded, so that the trial lasts until its restart.
  double max_step = 1e3;
  /// Undamped phase retrieval overshoots in the norm of x, and can lose its weak first estimate.
  double phase_retrieval_damping = 0.3;

  /// Without noise the tracked variance can fall faster than the MSE, and the denoiser then takes noise for
  /// entries. A step is about as large as the error that it corrects. So below this extrinsic variance, a
  /// step of more than `max_step_over_variance` times the prior variance inflates that variance by their
  /// ratio.
  bool inflates_variance = false;
  double max_inflated_variance = 1e-6;
  double max_step_over_variance = 4;

  /// An ill-conditioned H amplifies rounding, so that a noiseless estimate is never quite stable. It has
  /// converged after this many undamped steps without progress, within `rounding_margin` of the rounding.
  double rounding_stall_limit = 12;
  double rounding_margin = 1e5;
};

class StepController {
 public:
  struct Observation {
    double prior_variance = 1;  ///< before the iteration
    double extrinsic_variance = 1;
    double posterior_variance = 1;
    double posterior_mean_power = 0;  ///< needed only if `extrapolates_scale`
    double input_step = 0;            ///< of the prior mean, before damping
    double output_change = 0;         ///< as in MessageSummary, under a nonlinear channel
    bool noiseless = false;
    bool converging_slowly = false;
  };

  struct Decision {
    bool restart = false;
    bool discard_estimate = false;
    double variance_factor = 1;  ///< for the prior variance
    double power_factor = 1;     ///< for the power of x in all messages
  };

  StepController(const StepControllerOptions& options, const Model& model,
                 std::optional<double> initial_damping, double rounding_variance);

  void start() { trial_ = {.damping = initial_damping_, .window = Window(options_), .run = Run(options_)}; }
  [[nodiscard]] Decision update(const Observation& observation);

  double get_damping() const { return trial_.damping; }
  bool has_stalled() const { return trial_.stalled; }
  bool has_reached_rounding() const {
    return trial_.run.rounding.get_stalled_iterations() * (1 - trial_.damping) >=
           options_.rounding_stall_limit;
  }
  bool extrapolates_scale() const { return extrapolates_scale_; }

 private:
  /// Since the damping last changed.
  struct Window {
    explicit Window(const StepControllerOptions& options) : progress(options.step_reduction) {}
    StallDetector<> progress;
    double last_variance = infinity, last_step = infinity, last_variance_change = 0, min_variance = infinity;
    Index slow_iterations = 0, oscillations = 0;
  };
  /// Since the last restart.
  struct Run {
    explicit Run(const StepControllerOptions& options) : rounding(options.step_reduction) {}
    StallDetector<> rounding;
    AitkenExtrapolator extrapolator;
    bool first = true;
  };
  struct Trial {
    double damping = 0;
    bool stalled = false;
    Index iteration_count = 0;
    double first_step = 0;
    Window window;
    Run run;
  };

  bool can_halve_step() const;
  bool update_damping(const Observation& observation, double step);
  bool has_progress(const Observation& observation, double step);

  StepControllerOptions options_;
  Index max_iterations_;
  double initial_damping_, rounding_variance_;
  bool extrapolates_scale_;
  Trial trial_{.window = Window(options_), .run = Run(options_)};
};

}  // namespace haarvest
