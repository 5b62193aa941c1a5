// Random models over all components. To cover a new component, add a line to its list.
//
// In the lists, "a|b|c" is one of these values, "1~9" a number in that range, and "1^9" one that is uniform
// in its logarithm. A later assignment overrides an earlier one. Invalid combinations are resampled.
#pragma once

#include <algorithm>
#include <format>

#include "tests/support/channels.hpp"

namespace haarvest::testing {

struct Option {
  double weight;
  std::string overrides;
  Index max_inputs = 16384;  ///< bounds the run time of a trial
};

using Options = std::vector<Option>;

inline const Options matrix_options = {
    {4, "matrix=gaussian", 1024},
    {2, "matrix=wbes", 1024},
    {3, "matrix=haar condition=1^10", 1024},
    {1, "matrix=haar condition=10^1000", 1024},
    {2, "matrix=dft"},
    {2, "matrix=dct"},
    {1, "matrix=hadamard"},
    {1, "matrix=binary", 256},
    {1, "matrix=kronecker output_correlation=0~0.9", 256},
    {1, "matrix=kronecker input_correlation=0~0.9 output_correlation=0~0.9", 128},
    {3, "matrix=file matrix_file=rayleigh|near_far|weak_user|blocked|rays", 256}};

inline const Options prior_options = {
    {7, "prior=bpsk|pam4|qpsk|psk8|qam16|qam64|qam256"},
    {1, "prior=gaussian"},
    {4, "prior=bernoulli_gaussian sparsity=0.02^0.6 support=random|random|fixed"},
    {2, "prior=ternary|bumps|heavy_tails"}};

inline const Options channel_options = {{12, "channel=awgn"},
                                        {2, "channel=sign"},
                                        {2, "channel=quantizer bits=2|3|4|6"},
                                        {1, "channel=magnitude ratio=1^6", 512}};

inline const Options noise_options = {{6, "snr_db=-5~25"}, {3, "snr_db=25~55"}, {1, "snr_db=inf"}};

inline const Options impairment_options = {
    {6, ""}, {2, "power_spread_db=0~25", 2048}, {1, "csi_error=0.001^0.2"}};

inline const Options field_options = {{1, "field=real"}, {1, "field=complex"}};

/// Users often pick a square H, which is the hardest shape for some decoders.
inline const Options shape_options = {{8, "ratio=0.25^3"}, {1, "ratio=1"}, {1, "ratio=0.9~1.1"}};

/// Decoders that are compared with baselines, at any size.
inline const Options small_decoder_options = {{2, "decoder=turbo"}, {1, "decoder=ep", 32}};

/// Decoders that are compared with their theory, in large systems.
inline const Options large_decoder_options = {
    {8, "decoder=turbo"},
    {1, "decoder=turbo damping=0.3~0.6"},
    {4, "decoder=tap"},
    {2, "decoder=amp matrix=gaussian", 1024},
    {1.5, "decoder=standard_turbo|lmmse"},
    {0.5, "decoder=zf", 256},
    {0.3, "decoder=ep", 128},
    {2, "decoder=lasso|lasso|oracle"},
    {0.3, "decoder=omp", 512},
    {3, "decoder=turbo|turbo|amp learn=noise|prior|both"},
    {1, "decoder=turbo|amp|lmmse assumed_snr_db=0~30"},
    {1, "decoder=turbo|amp assumed_prior=bernoulli_gaussian assumed_sparsity=0.05^0.8"}};

/// Systems with at least this many inputs are compared with theory.
inline constexpr Index min_large_system_inputs = 256;

struct RandomModel {
  std::string overrides = {};  ///< all keys except the dimensions
  Index inputs = 0;
  Index max_inputs = 0;
  double ratio = 0;

  /// The job with outputs = `factor` · `ratio` · `inputs`.
  std::string format_job(double factor = 1) const {
    const auto outputs = std::max<Index>(std::lround(static_cast<double>(inputs) * ratio * factor), 1);
    return std::format("{}inputs={} outputs={} matrices={}", overrides, inputs, outputs,
                       std::max<Index>(2, 512 / inputs));
  }
};

/// Samples one value from `text`, which has the syntax described above.
inline std::string draw_value(std::string_view text, Random& random) {
  if (const std::size_t separator = text.find_first_of("~^"); separator != std::string_view::npos) {
    const double low = std::stod(std::string(text.substr(0, separator))),
                 high = std::stod(std::string(text.substr(separator + 1)));
    const double fraction = random.uniform();
    return std::format("{:#.3g}", text[separator] == '~' ? low + fraction * (high - low)
                                                         : low * std::pow(high / low, fraction));
  }
  for (auto skipped = random.below(std::ranges::count(text, '|') + 1); skipped > 0; --skipped) {
    text.remove_prefix(text.find('|') + 1);
  }
  return std::string(text.substr(0, text.find('|')));
}

inline void append_random_option(const Options& options, Random& random, RandomModel& model) {
  double total = 0;
  for (const Option& option : options) total += option.weight;
  double remaining_weight = total * random.uniform();
  const Option* chosen = options.data();
  while (chosen != &options.back() && (remaining_weight -= chosen->weight) > 0) ++chosen;

  model.max_inputs = std::min(model.max_inputs, chosen->max_inputs);
  std::istringstream overrides(chosen->overrides);
  for (std::string assignment; overrides >> assignment;) {
    const std::string key = assignment.substr(0, assignment.find('=')),
                      value = draw_value(assignment.substr(key.size() + 1), random);
    if (key == "ratio") {
      model.ratio = std::stod(value);
    } else {
      model.overrides += std::format("{}={} ", key, value);
    }
  }
}

inline RandomModel draw_random_model(std::int64_t model_index) {
  Random random(digest("sweep"), model_index);
  const auto target_inputs = static_cast<Index>(std::stod(draw_value("4^16385", random)));
  while (true) {
    RandomModel model{.max_inputs = 16384};
    for (const Options* options :
         {&shape_options, &matrix_options, &prior_options, &channel_options, &noise_options,
          &impairment_options, &field_options,
          target_inputs < min_large_system_inputs ? &small_decoder_options : &large_decoder_options}) {
      append_random_option(*options, random, model);
    }
    model.inputs = std::min(target_inputs, model.max_inputs);
    if (model.overrides.contains("hadamard"))
      model.inputs = Index{1} << std::ilogb(static_cast<double>(model.inputs));
    try {
      parse_model_with_arrays(model.format_job());
      return model;
    } catch (const InvalidInput&) {
      continue;
    }
  }
}

}  // namespace haarvest::testing
