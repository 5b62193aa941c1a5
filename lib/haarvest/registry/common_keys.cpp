#include "haarvest/registry/key.hpp"

namespace haarvest {

const std::vector<Key>& get_common_keys() {
  using enum Key::Kind;
  using enum Key::Role;
  constexpr double max_vector_length = 1 << 28;
  // clang-format off
  static const std::vector<Key> keys = {
      {.name = "matrix", .kind = string, .help = "the ensemble that H is drawn from", .required = true},
      {.name = "prior", .kind = string, .help = "the distribution of each input", .required = true},
      {.name = "channel", .kind = string, .help = "what happens to Hx + noise", .fallback = "awgn"},
      {.name = "field", .kind = string, .help = "the number field; by default complex if a component or input needs it",
       .choices = {"real", "complex"}, .is_setting = true},
      {.name = "inputs", .kind = integer, .help = "the length of x", .low = {1}, .high = {max_vector_length}},
      {.name = "beta", .help = "inputs over outputs", .low = {0, false}},
      {.name = "ratio", .help = "outputs over inputs, M/N", .low = {0, false}},
      {.name = "outputs", .kind = integer, .help = "the length of y", .low = {1}, .high = {max_vector_length}},
      {.name = "size", .kind = string, .help = "outputs, then inputs, such as \"64x16\"; replaces `inputs` and the load"},
      {.name = "power_spread_db", .help = "the inputs' received powers are uniform in dB over this range, and known",
       .fallback = 0.0, .low = {0}, .high = {100}, .units = "dB", .legacy_default = 0.0},
      {.name = "csi_error", .help = "the share of the channel's power that the decoder does not know",
       .fallback = 0.0, .low = {0}, .high = {1, false}, .legacy_default = 0.0},
      {.name = "snr_db", .help = "signal over noise power at each output; inf is noiseless",
       .low = {-200}, .high = {infinity}, .units = "dB"},
      {.name = "ebn0_db", .help = "energy per bit over noise density; inf is noiseless",
       .low = {-200}, .high = {infinity}, .units = "dB"},
      {.name = "seed", .kind = integer, .help = "selects the random streams", .fallback = std::int64_t{1}},
      {.name = "decoder", .kind = string, .help = "the algorithm that estimates x", .fallback = "turbo",
       .role = decoding},
      {.name = "iterations", .kind = integer, .help = "the most iterations", .fallback = std::int64_t{200},
       .low = {1}, .high = {1e6}, .is_setting = true, .role = decoding},
      {.name = "tolerance", .help = "a trial ends once the squared change of its estimate is below this share of "
       "the posterior variance; 0 never ends early", .fallback = 1e-7, .low = {0}, .high = {1}, .is_setting = true,
       .role = decoding},
      {.name = "trials", .kind = integer, .help = "trials per point, or the most if a stop rule is set; 0 computes "
       "theory only. By default 100, or 10 million with a stop rule", .low = {0}, .high = {1e12}, .is_setting = true,
       .role = budget},
      {.name = "stop_at_errors", .kind = integer, .help = "end a point after this many trials with a bit error",
       .low = {1}, .is_setting = true, .role = budget},
      {.name = "stop_at_precision", .help = "end a point when the 95% interval of BER (MSE without bits) is within "
       "this share of its value", .low = {0, false}, .high = {1, false}, .is_setting = true, .role = budget},
      {.name = "stop_below", .help = "end a point once its BER is safely under this",
       .low = {0, false}, .high = {1, false}, .is_setting = true, .role = budget},
      {.name = "success_mse", .help = "the MSE up to which a trial counts in `success_rate`", .fallback = 1e-4,
       .low = {0}, .is_setting = true, .role = decoding, .legacy_default = 1e-4},
      {.name = "keep_trials", .kind = string, .help = "store the outcome of each trial, for a point's first million",
       .fallback = "false", .choices = {"false", "true"}, .is_setting = true, .role = budget, .legacy_default = "false"},
      {.name = "thresholds", .kind = string, .help = "the numeric axis along which to find phase transitions",
       .is_setting = true, .role = budget},
      {.name = "sampling", .kind = string, .help = "whether a large H is drawn only as far as it is used, or built",
       .fallback = "lazy", .choices = {"lazy", "dense"}, .is_setting = true},
      {.name = "arithmetic", .kind = string, .help = "the precision of trials; auto is single unless rounding would show",
       .fallback = "auto", .choices = {"auto", "single", "double"}, .is_setting = true, .role = decoding},
  };
  // clang-format on
  return keys;
}

}  // namespace haarvest
