#include "haarvest/theory/lasso_theory.hpp"

#include <algorithm>

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/numerical_methods/roots.hpp"
#include "haarvest/priors/nonzeros.hpp"
#include "haarvest/theory/large_system_limit.hpp"
#include "haarvest/theory/least_squares.hpp"
#include "haarvest/theory/linear_step.hpp"
#include "haarvest/theory/mismatched_prediction.hpp"
#include "haarvest/theory/soft_threshold.hpp"

namespace haarvest {
namespace {

/// Basis pursuit is the limit of a small penalty.
constexpr double min_penalty = 1e-20;

/// The minimiser in [low, high] of a smooth unimodal `function`, as the root of its slope.
double find_minimiser(const Function& function, double low, double high) {
  constexpr double step = 1e-3;
  const Function slope = [&](double abscissa) {
    const double log_ratio = std::log(function(abscissa + step) / function(abscissa - step));
    return std::abs(log_ratio) > 1e-9 ? log_ratio : 0;  // a slope at rounding level ends the search
  };
  const FunctionPoint left{low, slope(low)}, right{high, slope(high)};
  return left.value >= 0 ? low : right.value <= 0 ? high : find_root(slope, left, right);
}

class Lasso {
 public:
  Lasso(const Model& model, const LargeSystem& system)
      : system_(system),
        noise_variance_(model.noise_variance),
        threshold_(model.prior->components(), model.field) {}

  DecoderPrediction predict_errors(double penalty) {
    const auto compute_means = [&](DecoupledChannel input) {
      return threshold_.compute_means(penalty / input.precision, input.noise);
    };
    const auto shrinkage = [&](DecoupledChannel input) {
      const auto [slope, error, power] = compute_means(input);
      return Shrinkage{slope, error};
    };
    last_ = decouple(system_, noise_variance_, shrinkage, last_);
    const double mse = average_over_inputs(
        system_, [&](double power) { return compute_means(last_.unit.scale_to_power(power)).error; });
    const double estimate_power = average_over_inputs(
        system_, [&](double power) { return compute_means(last_.unit.scale_to_power(power)).power; });
    return {.mse = mse, .aligned_nmse = compute_aligned_nmse(mse, estimate_power)};
  }

 private:
  const LargeSystem& system_;
  double noise_variance_;
  SoftThreshold threshold_;
  Optimum last_;  // at the last penalty; warm-starts the next
};

/// Scans down from a penalty that gives x̂ = 0, then refines the best one. The full scan is needed because a
/// few large singular values give the MSE a local maximum above 1.
double find_best_penalty(const Model& model, std::span<const LargeSystem> systems) {
  std::vector<Lasso> lassos;
  double largest = 0;
  for (const LargeSystem& system : systems) {
    lassos.emplace_back(model, system);
    constexpr double large_regulariser = 1e30;  // the linear step is then the matched filter
    const LinearStep filter = analyze_linear_step(*system.spectrum, large_regulariser);
    const double deviation =
        std::sqrt(filter.compute_error(model.noise_variance, 1) * system.powers.back().value);
    largest = std::max(largest, 8 * (deviation + 0.1) * large_regulariser * filter.traces.mean_gain);
  }
  const Function mse = [&](double log_penalty) {
    double sum = 0;
    for (std::size_t i = 0; i < systems.size(); ++i)
      sum += systems[i].weight * lassos[i].predict_errors(std::exp(log_penalty)).mse;
    return sum;
  };

  constexpr double stride = 1.5;
  const double last = std::log(1e-3 * std::min({model.noise_variance, largest, 1.0}));
  FunctionPoint best{std::log(largest), mse(std::log(largest))};
  for (int step = 1; std::log(largest) - step * stride > last; ++step) {
    const double abscissa = std::log(largest) - step * stride, value = mse(abscissa);
    if (value < best.value * (1 - 1e-9)) best = {abscissa, value};
  }
  const double abscissa = find_minimiser(mse, best.abscissa - stride, best.abscissa + stride);
  return std::exp(mse(abscissa) < best.value ? abscissa : best.abscissa);
}

/// The minimum rank of H per input at which basis pursuit succeeds. For equal powers and z standard normal,
/// it is the minimum over t of s (1 + t²) + (1 - s) E(|z| - t)₊².
double compute_min_rank(double sparsity, Field field, const DiscreteDistribution& powers) {
  const SoftThreshold zero_input({{1, 0, 0, 0}}, field);
  const Function rank = [&](double log_threshold) {
    return average_over(powers, [&](double power) {
      const double t = std::exp(log_threshold) / std::sqrt(power);
      return sparsity * (1 + t * t) + (1 - sparsity) * zero_input.compute_means(t, 1).error;
    });
  };
  const double min_log_gain = std::log(powers.front().value) / 2,
               max_log_gain = std::log(powers.back().value) / 2;
  const double high = std::min(max_log_gain + 2.5, min_log_gain + 12);
  double low = high;
  while (low > min_log_gain - 20 && rank(low - 1) < rank(low)) --low;
  return rank(find_minimiser(rank, low - 1, low + 1));
}

/// The rank per input minus that minimum, or NaN where it is undefined.
double compute_rank_margin(const std::optional<Model>& model) {
  const double sparsity = model ? describe_nonzeros(*model->prior).fraction : 1;
  if (sparsity == 1) return quiet_nan;
  const auto predict_margin = [&](const LargeSystem& system) -> DecoderPrediction {
    if (system.nonzero_column_fraction < 1) return {};  // some inputs are never recovered
    const LmmseTraces traces = system.spectrum->compute_traces(0);
    const double margin = traces.mean_gain - compute_min_rank(sparsity, model->field, system.powers);
    return {.mse = traces.normalized_mse < 1e-12 ? std::max(margin, 1e-12) : margin};  // full rank suffices
  };
  return average_with_mismatch(*model, ColumnScaling::measured, predict_margin).mse;
}

/// Bisects to the boundary of the domain of `function`, between `inside` and `outside`, where it is NaN.
FunctionPoint find_domain_boundary(const Function& function, FunctionPoint inside, double outside) {
  for (int halving = 0; halving < 16; ++halving) {
    const double abscissa = (inside.abscissa + outside) / 2, value = function(abscissa);
    if (std::isnan(value)) {
      outside = abscissa;
    } else {
      inside = {abscissa, value};
    }
  }
  return inside;
}

}  // namespace

double select_lasso_penalty(const Model& model) {
  const Model assumed = make_assumed_model(model);
  if (assumed.noise_variance == 0) return 0;
  if (assumed.prior->components().empty()) {
    // The universal threshold of Donoho and Johnstone, which depends only on the noise variance.
    return std::sqrt(2 * std::log(static_cast<double>(model.inputs) + 1) * assumed.noise_variance /
                     model.beta);
  }
  std::vector<LargeSystem> systems = get_large_systems(assumed, ColumnScaling::measured).systems;
  if (systems.empty()) {
    const auto spectrum = model.ensemble->spectrum();
    const bool usable = spectrum && spectrum->compute_traces(1).mean_gain > 0;
    systems.push_back({.spectrum = usable ? spectrum : marchenko_pastur_spectrum(model.beta)});
  }
  for (LargeSystem& system : systems) system.powers = condense_powers_coarsely(std::move(system.powers));
  return find_best_penalty(assumed, systems);
}

DecoderPrediction predict_lasso(const Model& model, std::optional<double> penalty) {
  return average_with_mismatch(
      model, ColumnScaling::measured, [&](const LargeSystem& system) -> DecoderPrediction {
        if (model.prior->components().empty())
          return {.reason = "the LASSO's theory needs the prior's components"};
        if (!penalty) penalty = select_lasso_penalty(model);
        const DecoderPrediction errors = Lasso(model, system).predict_errors(std::max(*penalty, min_penalty));
        return {.mse = flush_rounding_error(model, errors.mse),
                .aligned_nmse = flush_rounding_error(model, errors.aligned_nmse)};
      });
}

double find_l1_threshold(const ModelFamily& family, double low, double high) {
  if (family.integer_valued || !(low < high)) return quiet_nan;
  const Function margin = [&](double value) { return compute_rank_margin(family.at(value)); };
  constexpr int intervals = 16;
  FunctionPoint left{low, margin(low)};
  for (int i = 1; i <= intervals; ++i) {
    const double abscissa = std::lerp(low, high, static_cast<double>(i) / intervals);
    const FunctionPoint right{abscissa, margin(abscissa)};
    FunctionPoint from = left, to = right;
    if (std::isnan(left.value) && !std::isnan(right.value))
      from = find_domain_boundary(margin, right, left.abscissa);
    if (std::isnan(right.value) && !std::isnan(left.value))
      to = find_domain_boundary(margin, left, right.abscissa);
    if (from.value * to.value < 0) return find_root(margin, from, to);
    left = right;
  }
  return quiet_nan;
}

}  // namespace haarvest
