#include "haarvest/theory/mismatch.hpp"

#include <algorithm>

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/numeric/vector.hpp"
#include "haarvest/theory/linear_step.hpp"
#include "haarvest/theory/mismatched_denoiser.hpp"
#include "haarvest/theory/mismatched_prediction.hpp"

namespace haarvest {
namespace {

/// The decoders' variance floor.
constexpr double variance_floor = rounding_variance<double>;

/// Integrals over the plane cost the product of the two numbers of components.
constexpr std::size_t max_planar_pairs = 256;

/// An unconverged trial with a larger MSE may count as diverged, and is then scored differently.
constexpr double divergence_mse = 2;

constexpr const char* quadrature_failure =
    "quadrature of the mismatched denoiser did not converge; lower assumed_snr_db";

enum class Method { turbo, amp };
enum class Status { converged, unconverged, invalid_variance, quadrature_failed };

/// One iteration applies the linear step and the denoiser. With unequal powers a², messages are about a x.
class Evolution {
 public:
  Evolution(const Model& model, const LargeSystem& system, const MismatchedDenoiser& denoiser, Method method)
      : model_(model),
        system_(system),
        coarse_powers_(condense_powers_coarsely(system.powers)),
        denoiser_(denoiser),
        method_(method),
        beta_(model.beta * system.nonzero_column_fraction),
        noise_variance_{std::max(model.noise_variance, variance_floor),
                        std::max(model.assumed.noise_variance, variance_floor)} {}

  /// The message that consists of the assumed prior's mean.
  Variances initialize() const {
    const Prior& assumed_prior = *model_.assumed.prior;
    const double power = average_over(system_.powers, std::identity{});
    return {power * compute_constant_mse(*model_.prior, assumed_prior.mean()),
            std::max(power * assumed_prior.variance(), variance_floor)};
  }

  Variances apply_linear_step(Variances message) const {
    if (method_ == Method::amp) {
      // AMP estimates the noise variance from the residual, so only its prior can be mismatched.
      const double noise = beta_ * (noise_variance_.actual + message.actual);
      return {noise, noise};
    }
    const LinearStep step = analyze_linear_step(*system_.spectrum, noise_variance_.assumed / message.assumed);
    return {step.compute_error(noise_variance_.actual, message.actual),
            message.assumed * step.traces.normalized_mse / step.traces.mean_gain};
  }

  struct Denoised {
    double mse;         ///< of the nonzero columns
    Variances message;  ///< NaN if the denoiser's mean slope exceeds 1
  };

  Denoised apply_denoiser(Variances extrinsic) const {
    double mse = 0, error = 0, slope = 0;
    for (const auto [power, weight] : coarse_powers_) {
      const MismatchedDenoiser::Response input =
          denoiser_.compute_response(scale_to_power(extrinsic, power), 1, get_tolerance());
      mse += weight * input.error;
      error += weight * power * input.error;
      slope += weight * input.slope;
    }
    if (method_ == Method::amp) return {mse, {error, error}};

    if (slope > 1 + 1e-6) return {mse, {quiet_nan, quiet_nan}};
    const double complement = std::max(1 - slope, 1e-9);
    return {mse,
            {std::max((error - slope * slope * extrinsic.actual) / (complement * complement), 0.0),
             std::max(extrinsic.assumed * slope / complement, variance_floor)}};
  }

  /// The factor by which one iteration multiplies the power of a small random perturbation of the message.
  /// Above 1 the estimate does not converge under any damping, even where its MSE does.
  double compute_perturbation_gain(Variances message) const {
    const Variances extrinsic = apply_linear_step(message);
    if (extrinsic.actual < 1e-18) return 0;  // the error has vanished
    const double square = average_over(coarse_powers_, [&](double power) {
      return denoiser_.compute_squared_slope(scale_to_power(extrinsic, power));
    });
    if (method_ == Method::amp) return beta_ * square;
    const double slope = average_over(coarse_powers_, [&](double power) {
      return denoiser_.compute_response(scale_to_power(extrinsic, power)).slope;
    });
    if (slope > 1 - 1e-3) return 0;  // the denoiser is nearly linear
    const double interference_gain =
        analyze_linear_step(*system_.spectrum, noise_variance_.assumed / message.assumed).interference_gain;
    return interference_gain * (square - slope * slope) / ((1 - slope) * (1 - slope));
  }

  /// The MSE of all inputs, given that of the nonzero columns.
  double compute_total_mse(double nonzero_mse) const {
    return std::lerp(compute_constant_mse(*model_.prior, model_.assumed.prior->mean()), nonzero_mse,
                     system_.nonzero_column_fraction);
  }

  double compute_ber(Variances extrinsic) const {
    return predict_symbol_errors(model_, system_, 1 / extrinsic.actual).ber;
  }

  DecoderPrediction predict_errors(Variances extrinsic) const {
    DecoderPrediction prediction = predict_estimate_errors(
        model_, system_, extrinsic.actual, [&](double power, std::complex<double> factor) {
          return denoiser_.compute_response(scale_to_power(extrinsic, power), factor).error;
        });
    if (std::isnan(prediction.mse)) prediction.reason = quadrature_failure;
    return prediction;
  }

 private:
  /// With unequal powers, the small errors of the strong inputs need not be accurate.
  double get_tolerance() const { return coarse_powers_.size() > 1 ? 1e-6 : 0; }

  static Variances scale_to_power(Variances extrinsic, double power) {
    return {extrinsic.actual / power, extrinsic.assumed / power};
  }

  const Model& model_;
  const LargeSystem& system_;
  DiscreteDistribution coarse_powers_;  // accurate enough for the messages
  const MismatchedDenoiser& denoiser_;
  Method method_;
  double beta_;
  Variances noise_variance_;
};

/// The trajectory of state evolution from the prior's mean.
struct Trajectory {
  Status status = Status::unconverged;
  Variances message = {};  ///< the last one
  std::vector<double> mse = {}, ber = {};
};

/// Distinguishes a persistent oscillation from slow convergence.
class OscillationDetector {
 public:
  void add(double step) {
    if (std::abs(step) < min_step_ / 2) {
      min_step_ = std::abs(step);
      sign_changes_ = 0;
    }
    if (step * last_ < 0) ++sign_changes_;
    last_ = step;
  }
  bool is_persistent() const { return sign_changes_ > 20; }

 private:
  double min_step_ = infinity, last_ = 0;
  int sign_changes_ = 0;
};

/// Records the errors of the first `trace_length` iterations, and tolerates oscillation for `min_steps`. With
/// `damping` > 0 an invalid variance resets the message to the prior, as in the decoders.
Trajectory run_state_evolution(const Evolution& evolution, double damping, std::size_t trace_length = 0,
                               std::size_t min_steps = 0) {
  constexpr std::size_t max_steps = 5000;
  Trajectory trajectory{.message = evolution.initialize()};
  Variances extrinsic = evolution.apply_linear_step(trajectory.message);
  OscillationDetector oscillation;
  for (std::size_t step = 0; step < min_steps || (step < max_steps && !oscillation.is_persistent()); ++step) {
    auto [mse, undamped] = evolution.apply_denoiser(extrinsic);
    if (step < trace_length) {
      trajectory.mse.push_back(evolution.compute_total_mse(mse));
      if (const double ber = evolution.compute_ber(extrinsic); !std::isnan(ber))
        trajectory.ber.push_back(ber);
    }
    const bool invalid = !std::isfinite(undamped.actual + undamped.assumed);
    if (std::isnan(mse) || (invalid && damping == 0)) {
      trajectory.status = std::isnan(mse) ? Status::quadrature_failed : Status::invalid_variance;
      break;
    }
    if (invalid) undamped = evolution.initialize();
    trajectory.message = {std::lerp(undamped.actual, trajectory.message.actual, damping),
                          std::lerp(undamped.assumed, trajectory.message.assumed, damping)};

    const Variances previous = std::exchange(extrinsic, evolution.apply_linear_step(trajectory.message));
    const double change = std::log(extrinsic.actual / previous.actual);
    const double assumed_change = std::log(extrinsic.assumed / previous.assumed);
    const double tolerance = 1e-8 + 1e-14 / std::sqrt(extrinsic.actual);  // second term: quadrature rounding
    if (std::max(std::abs(change), std::abs(assumed_change)) <= tolerance) {
      trajectory.status = invalid ? Status::invalid_variance : Status::converged;
      break;
    }
    oscillation.add(assumed_change);
  }
  return trajectory;
}

/// The errors at the fixed point, if the decoder reaches it. An undamped decoder follows state evolution even
/// if its estimate does not converge. A damped one then mixes different messages, which is not modelled.
DecoderPrediction predict_limit(const Evolution& evolution, const Trajectory& trajectory,
                                bool allow_unstable) {
  if (trajectory.status == Status::quadrature_failed) return {.reason = quadrature_failure};
  if (trajectory.status == Status::invalid_variance)
    return {.reason = "the mismatched model gives a negative extrinsic variance"};
  if (trajectory.status == Status::converged) {
    DecoderPrediction errors = evolution.predict_errors(evolution.apply_linear_step(trajectory.message));
    if ((allow_unstable && errors.mse < divergence_mse) ||
        evolution.compute_perturbation_gain(trajectory.message) < 1) {
      return errors;
    }
  }
  return {.reason = "the decoder does not converge with the mismatched model"};
}

/// Terminates the traces of a trajectory without a limit by NaN, from where they no longer describe trials.
void truncate_traces(Trajectory& trajectory, std::size_t iterations) {
  std::size_t valid_count = trajectory.mse.size();
  while (valid_count > 0 && trajectory.mse[valid_count - 1] >= divergence_mse) --valid_count;
  const bool aborted =
      trajectory.status == Status::invalid_variance || trajectory.status == Status::quadrature_failed;
  if (valid_count == trajectory.mse.size() && (!aborted || valid_count == iterations)) return;
  for (std::vector<double>* trace : {&trajectory.mse, &trajectory.ber}) {
    if (trace->empty()) continue;
    trace->resize(valid_count);
    trace->push_back(quiet_nan);
  }
}

DecoderPrediction predict_damped_limit(const Evolution& evolution, FixedDamping damping) {
  Trajectory trajectory = run_state_evolution(evolution, damping.value_or(0.5));
  if (!damping && trajectory.status == Status::unconverged) trajectory = run_state_evolution(evolution, 0.8);
  return predict_limit(evolution, trajectory, false);
}

DecoderPrediction predict_iterations(const Model& model, const Evolution& evolution, FixedDamping damping) {
  if (damping > 0) return predict_damped_limit(evolution, damping);

  const auto iterations = static_cast<std::size_t>(model.options.max_iterations);
  Trajectory trajectory = run_state_evolution(evolution, 0, iterations, damping ? iterations : 0);
  if (!damping && trajectory.status != Status::converged) return predict_damped_limit(evolution, damping);
  DecoderPrediction prediction = predict_limit(evolution, trajectory, damping.has_value());
  if (std::isnan(prediction.mse)) {
    if (!damping) return prediction;
    truncate_traces(trajectory, iterations);
  }
  prediction.mse_trace = std::move(trajectory.mse);
  prediction.ber_trace = std::move(trajectory.ber);
  return prediction;
}

DecoderPrediction predict_mismatched(const Model& model, ColumnScaling scaling, Method method,
                                     const auto& predict_evolution) {
  return average_with_mismatch(model, scaling, [&](const LargeSystem& system) -> DecoderPrediction {
    const std::size_t components = model.prior->components().size();
    if (components == 0) return {.reason = "the theory of a mismatched model needs the prior's components"};
    const MismatchedDenoiser denoiser(*model.prior, *model.assumed.prior, model.field);
    if (denoiser.needs_planar_integral() &&
        components * model.assumed.prior->components().size() > max_planar_pairs) {
      return {.reason = "the true and assumed complex priors have more than 256 pairs of components"};
    }
    return predict_evolution(Evolution(model, system, denoiser, method));
  });
}

}  // namespace

DecoderPrediction predict_mismatched_vamp(const Model& model, ColumnScaling scaling, FixedDamping damping) {
  return predict_mismatched(model, scaling, Method::turbo, [&](const Evolution& evolution) {
    return predict_iterations(model, evolution, damping);
  });
}

DecoderPrediction predict_mismatched_standard_turbo(const Model& model, ColumnScaling scaling) {
  return predict_mismatched(model, scaling, Method::turbo, [](const Evolution& evolution) {
    return add_single_step_traces(
        evolution.predict_errors(evolution.apply_linear_step(evolution.initialize())));
  });
}

DecoderPrediction predict_mismatched_tap(const Model& model, ColumnScaling scaling, FixedDamping damping) {
  // Its Onsager terms use the assumed variance, whose error makes it unstable on a wide spectrum.
  if (model.ensemble->get_condition_number() > 1) {
    return {.reason = "with a mismatched model, tap may not converge on an ill-conditioned matrix"};
  }
  return predict_mismatched(model, scaling, Method::turbo, [&](const Evolution& evolution) {
    const Trajectory trajectory = run_state_evolution(evolution, damping.value_or(0));
    const bool adapts_damping = !damping && trajectory.status != Status::converged;
    return adapts_damping ? predict_damped_limit(evolution, damping)
                          : predict_limit(evolution, trajectory, false);
  });
}

DecoderPrediction predict_mismatched_amp(const Model& model, ColumnScaling scaling, FixedDamping damping) {
  return predict_mismatched(model, scaling, Method::amp, [&](const Evolution& evolution) {
    return predict_iterations(model, evolution, damping);
  });
}

}  // namespace haarvest
