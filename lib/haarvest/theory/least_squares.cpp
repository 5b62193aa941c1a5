#include "haarvest/theory/least_squares.hpp"

#include <algorithm>

#include "haarvest/numerical_methods/roots.hpp"
#include "haarvest/priors/nonzeros.hpp"
#include "haarvest/theory/linear_step.hpp"
#include "haarvest/theory/mismatched_prediction.hpp"

namespace haarvest {
namespace {

/// Replaces a noise variance of 0. At inputs = outputs, rounding would dominate a smaller value.
constexpr double min_noise_variance = 1e-18;

/// Finds the x > 0 at which a function crosses 0 upwards, or an end of a range of 200 decades. Each search is
/// warm-started from the previous root and slope.
class PositiveRootFinder {
 public:
  explicit PositiveRootFinder(double initial) : log_root_(std::clamp(std::log(initial), -max_log, max_log)) {}

  /// The last call of `increasing` is at the root.
  double operator()(const Function& increasing) {
    double last = quiet_nan;
    const Function log_domain = [&](double abscissa) { return increasing(std::exp(last = abscissa)); };
    const double root = search(log_domain);
    if (std::isnan(root)) return quiet_nan;
    if (root != last) log_domain(root);
    return std::exp(log_root_ = root);
  }

 private:
  static constexpr double max_log = 230;

  /// Secant steps while each reduces |value| by a factor of 4. Otherwise the step grows to bracket the root.
  double search(const Function& function) {
    FunctionPoint current{log_root_, function(log_root_)};
    double step = std::min(std::abs(current.value) / slope_, 1.0);
    while (std::abs(current.value) > 1e-13) {
      const double direction = current.value < 0 ? 1 : -1;
      if (current.abscissa * direction >= max_log) break;
      FunctionPoint trial{std::clamp(current.abscissa + direction * step, -max_log, max_log), 0};
      trial.value = function(trial.abscissa);
      if (std::isfinite(current.value) && std::abs(trial.value) < std::abs(current.value) / 4) {
        const double slope = (trial.value - current.value) / (trial.abscissa - current.abscissa);
        if (std::abs(current.value) > 1e-9) slope_ = slope;  // nearer to the root, rounding dominates
        step = std::abs(trial.value) / slope;
      } else if (trial.value * direction > 0) {
        return direction > 0 ? find_root(function, current, trial) : find_root(function, trial, current);
      } else {
        step *= 4;
      }
      current = trial;
    }
    return std::isnan(current.value) ? quiet_nan : current.abscissa;
  }

  double log_root_;
  double slope_ = 1;
};

/// The estimate is linear in r on the support, and exactly 0 elsewhere.
DecoderPrediction predict_linear(const Model& model, const NonzeroStatistics& truth,
                                 const NonzeroStatistics& assumed) {
  const double ridge = std::max(model.assumed.noise_variance, min_noise_variance) / assumed.variance;
  const auto compute_gain = [&](DecoupledChannel input) { return 1 / (1 + ridge / input.precision); };
  const auto distance = [&](DecoupledChannel input, std::complex<double> factor) {
    const double gain = compute_gain(input), complement = 1 / (1 + input.precision / ridge);
    const std::complex<double> gain_error = factor - 1.0 + complement;  // factor - gain
    return truth.fraction * (gain * gain * input.noise + std::norm(gain_error) * truth.variance +
                             std::norm(gain_error * truth.mean - complement * assumed.mean));
  };
  return average_with_mismatch(model, ColumnScaling::measured, [&](const LargeSystem& system) {
    const DecoupledChannel unit =
        decouple(system, model.noise_variance, [&](DecoupledChannel input) {
          return Shrinkage{truth.fraction * compute_gain(input), distance(input, 1)};
        }).unit;
    return predict_estimate_errors(model, system, unit.noise, [&](double power, std::complex<double> factor) {
      return distance(unit.scale_to_power(power), factor);
    });
  });
}

}  // namespace

// At the fixed point the denoiser's slope equals the mean gain c(ρ), and the precision is ρ c / (1 - c). That
// gives one ρ for each noise variance, and leaves one equation for the noise variance.
Optimum decouple(const LargeSystem& system, double noise_variance,
                 const std::function<Shrinkage(DecoupledChannel)>& shrinkage, Optimum initial) {
  PositiveRootFinder solve_regulariser(initial.regulariser), solve_noise(initial.unit.noise);
  double regulariser = 0;
  LmmseTraces traces{};
  double error = 0;  // these three are set by the last evaluation below
  const auto excess_slope = [&](double rho, double noise) {
    traces = system.spectrum->compute_traces(rho);
    const DecoupledChannel unit{rho * traces.mean_gain / traces.normalized_mse, noise};
    double slope = 1e-300;
    error = 0;
    for (const auto [power, weight] : system.powers) {
      const Shrinkage input = shrinkage(unit.scale_to_power(power));
      slope += weight * input.slope;
      error += weight * power * input.error;
    }
    return std::log(slope / traces.mean_gain);
  };
  const auto excess_noise = [&](double noise) {
    regulariser = solve_regulariser([&](double rho) { return excess_slope(rho, noise); });
    const LinearStep step = analyze_linear_step(*system.spectrum, regulariser);
    const double slope = step.traces.mean_gain, complement = step.traces.normalized_mse;
    const double extrinsic = std::max(error - slope * slope * noise, 0.0) / (complement * complement);
    return std::log(noise / (step.compute_error(noise_variance, extrinsic) + 1e-300));
  };
  const double noise = solve_noise(excess_noise);
  return {{regulariser * traces.mean_gain / traces.normalized_mse, noise}, regulariser};
}

DecoderPrediction predict_mismatched_lmmse(const Model& model) {
  const auto to_full_support = [](const Prior& prior) {
    return NonzeroStatistics{1, prior.mean(), std::max(prior.variance(), 0.0)};
  };
  return add_single_step_traces(
      predict_linear(model, to_full_support(*model.prior), to_full_support(*model.assumed.prior)));
}

DecoderPrediction predict_oracle(const Model& model) {
  if (model.prior->components().empty()) {
    return {.reason = "the oracle's theory needs the prior's components", .handles_mismatch = true};
  }
  DecoderPrediction prediction =
      predict_linear(model, describe_nonzeros(*model.prior), describe_nonzeros(*model.assumed.prior));
  prediction.ser = quiet_nan;  // the oracle does not decide on r
  return prediction;
}

}  // namespace haarvest
