#include "haarvest/theory/prediction.hpp"

#include <cmath>

#include "haarvest/theory/replica.hpp"
#include "haarvest/theory/state_evolution.hpp"

namespace haarvest {
namespace {

std::string describe_missing_theory(const Model& model) {
  if (std::isnan(model.prior->mmse(1))) return "prior \"" + model.prior_name + "\" does not implement mmse()";
  if (std::isnan(model.channel->fisher_information(1)))
    return "channel \"" + model.channel_name + "\" does not implement fisher_information()";
  return "a component does not implement the theory of this MSE or BER";
}

/// The decoder's prediction, with a `reason` for any value that is NaN.
DecoderPrediction predict_decoder(const Model& model) {
  if (model.forecast == nullptr) return {.reason = "this decoder has no large-system prediction"};
  DecoderPrediction prediction = model.forecast(model);
  const bool has_reason = std::isnan(prediction.mse) && !prediction.reason.empty();
  if (!model.matched && !prediction.handles_mismatch && !has_reason) {
    return {.reason = "this decoder has no theory for a mismatched model"};
  }
  const bool is_incomplete =
      std::isnan(prediction.mse) || (model.prior->bits() > 0 && std::isnan(prediction.ber));
  if (is_incomplete && prediction.reason.empty()) prediction.reason = describe_missing_theory(model);
  if (prediction.reason.empty() && std::isnan(prediction.ser) && !model.prior->alphabet().empty()) {
    prediction.reason = "the symbol error rate is not known for this prior";
  }
  return prediction;
}

}  // namespace

Prediction predict(const Model& model) {
  double information = 0;
  const DecoderPrediction optimum =
      average_over_systems(model, ColumnScaling::measured, [&](const LargeSystem& system) {
        const ReplicaSolution replica = solve_replica(model, system);
        if (StateEvolution(model, system).resolves_lattice(replica.snr)) return DecoderPrediction{};
        information += system.weight * replica.mutual_information;
        return predict_scalar_channel(model, system, replica.snr);
      });
  const LargeSystem single_input{.powers = model.ensemble->get_column_powers()};
  return {
      .decoder = predict_decoder(model),
      .replica_mse = optimum.mse,
      .replica_ber = optimum.ber,
      .mutual_information = std::isnan(optimum.mse) ? quiet_nan : information,
      .scalar_ber = predict_symbol_errors(model, single_input, 1 / (model.beta * model.noise_variance)).ber};
}

}  // namespace haarvest
