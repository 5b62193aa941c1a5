// The job keys of the message-passing decoders, and the options that they are parsed into.
#pragma once

#include "haarvest/decoders/algorithm.hpp"
#include "haarvest/decoders/learning/em_parameters.hpp"
#include "haarvest/decoders/message_passing/step_controller.hpp"

namespace haarvest {

struct MessagePassingOptions {
  bool adaptive = false;
  /// The weight of the old message. An adaptive variant starts from it, and has its own default.
  std::optional<double> damping = {};
  bool matched_filter_start = false;
  LearningOptions learning = {};
  StepControllerOptions step_control = {};

  FixedDamping get_fixed_damping() const {
    return adaptive ? std::nullopt : std::optional(damping.value_or(0));
  }
  /// The published algorithms know the powers of `power_spread_db`, but do not measure the columns of H.
  ColumnScaling get_column_scaling() const {
    return adaptive ? ColumnScaling::measured : ColumnScaling::drawn;
  }
};

Key make_start_key();
Key make_variant_key();
Key make_damping_key(std::optional<Value> default_value = {});

/// A decoder without the key `variant` has a default for `damping`, and so is always the published one.
bool selects_adaptive_variant(const Parameters& keys);

MessagePassingOptions parse_message_passing_options(const Model& assumed);

/// Makes `predict` the prediction of a decoder with these options. State evolution gives a trace only without
/// damping and learning, and from the prior mean.
std::function<DecoderPrediction(const Model&)> bind_prediction(DecoderPrediction (*predict)(const Model&,
                                                                                            ColumnScaling,
                                                                                            FixedDamping),
                                                               const MessagePassingOptions& options);

}  // namespace haarvest
