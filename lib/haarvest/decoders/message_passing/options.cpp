#include "haarvest/decoders/message_passing/options.hpp"

#include <format>

#include "haarvest/channels/channel.hpp"

namespace haarvest {

Key make_start_key() {
  return {.name = "start",
          .kind = Key::Kind::string,
          .help = "the first estimate: the prior's mean, or the denoised matched filter",
          .fallback = "prior",
          .choices = {"prior", "matched_filter"}};
}

Key make_variant_key() {
  return {
      .name = "variant",
      .kind = Key::Kind::string,
      .help = "the algorithm as published, or with step control; by default published if `damping` is given",
      .choices = {"published", "adaptive"}};
}

Key make_damping_key(std::optional<Value> default_value) {
  return {.name = "damping",
          .help = default_value ? "the weight of the old message"
                                : "the weight of the old message; the adaptive variant starts from it",
          .fallback = std::move(default_value),
          .low = {0},
          .high = {1, false}};
}

bool selects_adaptive_variant(const Parameters& keys) {
  return keys.has("variant") ? keys.get_string("variant") == "adaptive" : !keys.has("damping");
}

MessagePassingOptions parse_message_passing_options(const Model& assumed) {
  const Parameters& keys = assumed.parameters;
  const MessagePassingOptions options{
      .adaptive = selects_adaptive_variant(keys),
      .damping = keys.has("damping") ? std::optional(keys.real("damping")) : std::nullopt,
      .matched_filter_start = keys.has("start") && keys.get_string("start") == "matched_filter",
      .learning = parse_learning_options(assumed)};
  if (options.matched_filter_start && assumed.channel->is_phase_invariant()) {
    throw InvalidInput(std::format(
        R"(`start` = "matched_filter" finds nothing under `channel` = "{}": leave `start` out for a spectral start)",
        assumed.channel_name));
  }
  return options;
}

std::function<DecoderPrediction(const Model&)> bind_prediction(DecoderPrediction (*predict)(const Model&,
                                                                                            ColumnScaling,
                                                                                            FixedDamping),
                                                               const MessagePassingOptions& options) {
  return [=](const Model& model) {
    return predict_with_learning(model, options.learning, [&](const Model& matched) {
      const DecoderPrediction prediction =
          predict(matched, options.get_column_scaling(), options.get_fixed_damping());
      const bool has_trace = options.damping.value_or(0) == 0 && !options.matched_filter_start &&
                             !matched.channel->is_phase_invariant();
      return has_trace ? prediction : remove_traces(prediction);
    });
  };
}

}  // namespace haarvest
