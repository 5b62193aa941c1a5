#include "haarvest/theory/decoder_prediction.hpp"

#include <algorithm>
#include <cmath>

#include "haarvest/theory/large_system_limit.hpp"
#include "haarvest/theory/least_squares.hpp"
#include "haarvest/theory/mismatch.hpp"
#include "haarvest/theory/replica.hpp"
#include "haarvest/theory/state_evolution.hpp"

namespace haarvest {
namespace {

/// The mean of `error(power · snr)` over the inputs.
double average_error(const LargeSystem& system, double snr, auto error) {
  if (std::isnan(snr)) return quiet_nan;
  const double mean =
      average_over(system.powers, [&](double power) { return error(power > 0 ? power * snr : 0); });
  return system.nonzero_column_fraction == 1 ? mean
                                             : std::lerp(error(0), mean, system.nonzero_column_fraction);
}

double average_mmse(const Model& model, const LargeSystem& system, double snr) {
  return average_error(system, snr, [&](double input_snr) { return model.prior->mmse(input_snr); });
}

double average_ber(const Model& model, const LargeSystem& system, double snr) {
  if (model.prior->bits() == 0) return quiet_nan;
  return average_error(system, snr, [&](double input_snr) { return model.prior->compute_ber(input_snr); });
}

/// sum += weight · trace, where the shorter one is extended with its last value.
void add_trace(std::vector<double>& sum, double weight, const std::vector<double>& trace) {
  if (sum.empty() || trace.empty()) return sum.clear();
  sum.resize(std::max(sum.size(), trace.size()), sum.back());
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weight * trace[std::min(i, trace.size() - 1)];
}

/// The errors at a fixed point, unless the channel resolves the lattice on which Hx lies.
DecoderPrediction predict_fixed_point(const Model& model, const LargeSystem& system, double snr) {
  if (StateEvolution(model, system).resolves_lattice(snr)) {
    return {.reason = "Hx lies on a lattice that is coarser than the noise"};
  }
  return predict_scalar_channel(model, system, snr);
}

/// Whether the fourth moment of a received input is above a Gaussian's, or is not known.
bool has_heavy_tails(const Model& model, const LargeSystem& system) {
  const double gaussian = 1 + 2.0 / get_dimensions(model.field);
  double moment = 0;
  for (const MixtureComponent& component : model.prior->components()) {
    const double offset = std::norm(component.mean()), variance = component.variance;
    moment += component.weight * (offset * offset + gaussian * variance * (2 * offset + variance));
  }
  moment *= average_over(system.powers, [](double power) { return power * power; }) /
            system.nonzero_column_fraction;
  return moment == 0 || moment > 1.05 * gaussian;
}

double find_first_fixed_point(const StateEvolution& evolution) {
  const std::vector<double> points = evolution.find_fixed_points();
  return points.empty() ? quiet_nan : points.front();
}

/// The fixed point, and the trajectory from `snr`. `next` maps the denoiser's output to the next SNR.
DecoderPrediction predict_iterations(const Model& model, const LargeSystem& system,
                                     const StateEvolution& evolution, double snr, auto next) {
  const double limit = find_first_fixed_point(evolution);
  DecoderPrediction prediction = predict_fixed_point(model, system, limit);
  // At an uninformative fixed point the decoder uses another initialization, which has no predicted trace.
  if (std::isnan(prediction.mse) || evolution.has_uninformative_start()) return prediction;

  for (std::int64_t remaining = model.options.max_iterations; remaining > 0; --remaining) {
    prediction.mse_trace.push_back(average_mmse(model, system, snr));
    if (!std::isnan(prediction.ber)) prediction.ber_trace.push_back(average_ber(model, system, snr));
    if (remaining == 1 || !(snr < limit * (1 - 1e-10))) break;
    snr = next(evolution.denoise(snr));
  }
  return prediction;
}

}  // namespace

DecoderPrediction average_over_systems(const Model& model, ColumnScaling scaling,
                                       const SystemPredictor& predict_system) {
  const auto [systems, reason] = get_large_systems(model, scaling);
  if (systems.empty()) return {.reason = reason};
  if (systems.size() == 1) return predict_system(systems.front());

  DecoderPrediction mean{.mse = 0,
                         .ber = 0,
                         .mse_trace = {0},
                         .ber_trace = {0},
                         .ser = 0,
                         .aligned_nmse = 0,
                         .handles_mismatch = true};
  for (const LargeSystem& system : systems) {
    const DecoderPrediction term = predict_system(system);
    for (const auto error : {&DecoderPrediction::mse, &DecoderPrediction::ber, &DecoderPrediction::ser,
                             &DecoderPrediction::aligned_nmse}) {
      mean.*error += system.weight * term.*error;
    }
    add_trace(mean.mse_trace, system.weight, term.mse_trace);
    add_trace(mean.ber_trace, system.weight, term.ber_trace);
    if (mean.reason.empty()) mean.reason = term.reason;
    mean.handles_mismatch = mean.handles_mismatch && term.handles_mismatch;
  }
  return mean;
}

DecoderPrediction predict_scalar_channel(const Model& model, const LargeSystem& system, double snr) {
  DecoderPrediction prediction = predict_symbol_errors(model, system, snr);
  // No multiple of a posterior mean is better than the mean itself.
  prediction.mse = prediction.aligned_nmse = average_mmse(model, system, snr);
  return prediction;
}

DecoderPrediction predict_symbol_errors(const Model& model, const LargeSystem& system, double snr) {
  const auto compute_ser = [&](double input_snr) { return model.prior->compute_ser(input_snr); };
  return {.ber = average_ber(model, system, snr), .ser = average_error(system, snr, compute_ser)};
}

DecoderPrediction remove_traces(DecoderPrediction prediction) {
  prediction.mse_trace.clear();
  prediction.ber_trace.clear();
  return prediction;
}

DecoderPrediction add_single_step_traces(DecoderPrediction prediction) {
  if (!std::isnan(prediction.mse)) prediction.mse_trace = {prediction.mse};
  if (!std::isnan(prediction.ber)) prediction.ber_trace = {prediction.ber};
  return prediction;
}

DecoderPrediction predict_vamp(const Model& model, ColumnScaling scaling, FixedDamping damping) {
  if (!model.matched) return predict_mismatched_vamp(model, scaling, damping);
  return average_over_systems(model, scaling, [&](const LargeSystem& system) {
    const StateEvolution evolution(model, system);
    Messages messages = evolution.initialize();
    return predict_iterations(model, system, evolution, messages.snr, [&](const Denoised& denoised) {
      messages = evolution.advance(denoised.precision, messages.output_variance);
      return messages.snr;
    });
  });
}

DecoderPrediction predict_standard_turbo(const Model& model, ColumnScaling scaling) {
  if (!model.matched) return predict_mismatched_standard_turbo(model, scaling);
  return add_single_step_traces(average_over_systems(model, scaling, [&](const LargeSystem& system) {
    return predict_scalar_channel(model, system, StateEvolution(model, system).initialize().snr);
  }));
}

DecoderPrediction predict_tap(const Model& model, ColumnScaling scaling, FixedDamping damping) {
  if (!model.matched) return predict_mismatched_tap(model, scaling, damping);
  return average_over_systems(model, scaling, [&](const LargeSystem& system) {
    return predict_fixed_point(model, system, find_first_fixed_point(StateEvolution(model, system)));
  });
}

DecoderPrediction predict_amp(const Model& model, ColumnScaling scaling, FixedDamping damping) {
  if (!model.ensemble->independent_entries())
    return {.reason = "the theory of amp needs independent entries"};
  if (!model.matched) return predict_mismatched_amp(model, scaling, damping);
  const auto compute_snr = [&](double mse) {
    return std::isnan(mse) ? quiet_nan : model.channel->fisher_information(std::min(mse, 1.0)) / model.beta;
  };
  return average_over_systems(model, scaling, [&](const LargeSystem& system) {
    // The power of the estimate then oscillates at any size, and many trials lose their initial overlap.
    if (model.channel->is_phase_invariant() && has_heavy_tails(model, system)) {
      return DecoderPrediction{
          .reason = "amp phase retrieval may fail for an x with heavier tails than a Gaussian"};
    }
    return predict_iterations(model, system, StateEvolution(model, system),
                              compute_snr(model.prior->variance()),
                              [&](const Denoised& denoised) { return compute_snr(denoised.mse); });
  });
}

DecoderPrediction predict_lmmse(const Model& model) {
  if (!model.matched) return predict_mismatched_lmmse(model);
  const double variance = model.prior->variance();
  DecoderPrediction prediction =
      average_over_systems(model, ColumnScaling::measured, [&](const LargeSystem& system) {
        const double snr = StateEvolution(model, system).compute_linear_snr();
        DecoderPrediction errors = predict_symbol_errors(model, system, snr);
        errors.mse = errors.aligned_nmse =
            average_error(system, snr, [&](double input_snr) { return 1 / (1 / variance + input_snr); });
        return errors;
      });
  // Under additive noise the MSE needs only the eigenvalues of H, whatever its singular vectors and its size.
  if (model.channel->is_awgn() && model.power_spread_db == 0) {
    if (const auto spectrum = model.ensemble->spectrum()) {
      prediction.mse = variance * spectrum->compute_traces(model.noise_variance / variance).normalized_mse;
    }
  }
  return add_single_step_traces(prediction);
}

DecoderPrediction predict_bayes_optimal(const Model& model) {
  DecoderPrediction prediction = add_single_step_traces(
      average_over_systems(model, ColumnScaling::measured, [&](const LargeSystem& system) {
        return predict_fixed_point(model, system, solve_replica(model, system).snr);
      }));
  const std::vector<Symbol> symbols = model.prior->alphabet();
  if (std::ranges::adjacent_find(symbols, std::not_equal_to{}, &Symbol::probability) != symbols.end()) {
    prediction.ser = quiet_nan;
    if (prediction.reason.empty())
      prediction.reason = "the SER is unknown for MAP decisions on non-equiprobable symbols";
  }
  return prediction;
}

}  // namespace haarvest
