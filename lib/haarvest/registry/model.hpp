// One grid point, validated and converted to sizes and components. See make_model in experiment/model.hpp.
#pragma once

#include <memory>

#include "haarvest/registry/registry.hpp"

namespace haarvest {

struct DecoderPrediction;

/// The distributions of x and of y given Hx. A Model has two: the true one and the decoder's assumed one.
struct SignalModel {
  std::shared_ptr<const Prior> prior;
  std::shared_ptr<const Channel> channel;
  double noise_variance = quiet_nan;
  std::string prior_name, channel_name;  ///< as written in the job, for messages
};

/// The settings among the common keys. make_model parses them, so no other code reads them by name.
struct TrialOptions {
  std::int64_t seed = 0;
  bool theory_only = false;  ///< `trials` is 0, so no limit on the size applies
  Index max_iterations = 0;
  double tolerance = 0;
  double success_mse = 0;
  bool keep_trials = false;
  bool dense_sampling = false;
  std::optional<Precision> precision;  ///< empty for `arithmetic` = "auto"
};

/// The base class is the true model. Decoders get a copy with the assumed one, from make_assumed_model.
struct Model : SignalModel {
  Parameters parameters;  ///< with defaults, and without the keys of components that are not in use
  TrialOptions options;
  std::string matrix_name, decoder_name;
  Field field = Field::real;
  Index inputs = 0;
  Index outputs = 0;
  double beta = quiet_nan;
  std::shared_ptr<const Ensemble> ensemble;
  std::shared_ptr<const Algorithm> algorithm;

  double power_spread_db = 0;

  /// The fraction ε of the channel power that is unknown to the decoder. The true SignalModel is then the
  /// effective one, normalised to the known part of H: its noise variance is (σ² + ε)/(1 - ε).
  double csi_error = 0;
  /// The channel applied to the total signal, with the noise variance σ² only.
  std::shared_ptr<const Channel> physical_channel;

  SignalModel assumed;
  bool matched = true;  ///< the assumed model equals the true one
  /// The large-system prediction for the decoder, or null if none is known.
  std::function<DecoderPrediction(const Model&)> forecast;
};

/// The decoder's model: the assumed SignalModel replaces the true one, and each `assumed_KEY` replaces KEY.
Model make_assumed_model(const Model& model);

}  // namespace haarvest
