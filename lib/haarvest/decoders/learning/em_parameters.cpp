#include "haarvest/decoders/learning/em_parameters.hpp"

#include <algorithm>
#include <format>
#include <numbers>

#include "haarvest/channels/channel.hpp"

namespace haarvest {
namespace {

using Components = std::vector<MixtureComponent>;

bool is_point(const MixtureComponent& component) { return component.variance == 0; }
bool is_centred(const MixtureComponent& component) { return component.mean() == 0.0; }

/// A point mass at zero and one Gaussian of mean zero.
bool is_spike_and_slab(const Components& components) {
  return components.size() == 2 && std::ranges::all_of(components, is_centred) &&
         std::ranges::count_if(components, is_point) == 1;
}

/// Whether `assumed_` keys give the parameters of the prior: a whole table, or a key of a named prior.
bool is_prior_given(const Model& model) {
  const Parameters& keys = model.parameters;
  const std::vector<Key>& prior_keys = find_component("prior", model.prior_name, keys)->keys;
  if (prior_keys.empty()) return keys.has("assumed_prior");
  return std::ranges::any_of(prior_keys, [&](const Key& key) { return keys.has("assumed_" + key.name); });
}

/// The initial guess has equal weights. Zero-mean components get variances a decade apart, and others get
/// means that cover a line or a disc evenly. Of `structure` it uses only the numbers of point masses and
/// Gaussians, and whether all means are 0.
Components guess_components(const Components& structure, const Model& model) {
  if (is_spike_and_slab(structure)) {
    // About the largest sparsity that the outputs can identify.
    const double sparsity = std::min(0.5 / model.beta, 0.5);
    return {{sparsity, 0, 0, 1}, {1 - sparsity, 0, 0, 0}};
  }
  const bool centred = std::ranges::all_of(structure, is_centred);
  const auto size = static_cast<double>(structure.size());
  const auto point_count = static_cast<double>(std::ranges::count_if(structure, is_point));
  Components guess;
  for (std::size_t index = 0; index < structure.size(); ++index) {
    const auto k = static_cast<double>(index);
    // Successive means rotate by the golden angle, or alternate in sign. Point masses come first.
    const std::complex<double> mean =
        model.field == Field::complex
            ? std::polar(std::sqrt(k + 0.5), 2 * std::numbers::pi * k / std::numbers::phi)
            : std::pow(-1, k) * (k + (index + structure.size() + 1) % 2) / 2;
    const double variance = centred ? std::pow(10, k * std::min(1.0, 6 / size)) : 0.25;
    guess.push_back(
        {1 / size, centred ? 0 : mean.real(), centred ? 0 : mean.imag(), k < point_count ? 0 : variance});
  }
  return guess;
}

/// Why EM may not converge to the true model; empty if it does.
std::string explain_learning_bias(const Model& model, const LearningOptions& options) {
  const Components truth = model.prior->components(), assumed = model.assumed.prior->components();
  if (!options.noise && model.assumed.noise_variance != model.noise_variance) {
    return "the decoder learns under a mismatched noise variance";
  }
  if (!model.channel->is_awgn() || !model.assumed.channel->is_awgn()) {
    return "learning has theory only under awgn";
  }
  if (!options.prior) {
    const bool matched = model.assumed.prior == model.prior || (!truth.empty() && truth == assumed);
    return matched ? "" : "the decoder learns under a mismatched prior";
  }
  if (!is_spike_and_slab(assumed)) return "a learned prior has theory only if it is Bernoulli-Gaussian";
  return is_spike_and_slab(truth) ? "" : "the decoder cannot learn the true prior";
}

}  // namespace

Key make_learn_key() {
  return {.name = "learn",
          .kind = Key::Kind::string,
          .help = "what the decoder learns in each trial, starting from the assumed values or from a guess",
          .fallback = "none",
          .choices = {"none", "noise", "prior", "both"},
          .legacy_default = "none"};
}

LearningOptions parse_learning_options(const Model& assumed) {
  const Parameters& keys = assumed.parameters;
  if (!keys.has("learn")) return {};
  const std::string& learn = keys.get_string("learn");
  const LearningOptions options{
      .noise = learn == "noise" || learn == "both",
      .prior = learn == "prior" || learn == "both",
      .initial_noise_given = keys.has("assumed_snr_db") || keys.has("assumed_ebn0_db"),
      .initial_prior_given = learn != "none" && is_prior_given(assumed)};
  const auto reject = [&](const std::string& reason) {
    throw InvalidInput(std::format(R"(`learn` = "{}" {})", learn, reason));
  };
  if (options.noise && !assumed.channel->is_awgn()) {
    reject(std::format(R"(needs `channel` = "awgn", not "{}", to learn the noise: use "prior")",
                       assumed.channel_name));
  }
  if (!options.prior) return options;
  const std::size_t component_count = assumed.prior->components().size();
  if (component_count == 0 || assumed.prior->bits() > 0) {
    reject(std::format(
        R"(finds nothing to learn in `prior` = "{}": use "noise", or give a table as `assumed_prior`)",
        assumed.prior_name));
  }
  if (component_count > max_learned_components) {
    reject(std::format("takes a prior of at most {} components, and `priors.{}` has {}",
                       max_learned_components, assumed.prior_name, component_count));
  }
  return options;
}

DecoderPrediction predict_with_learning(
    const Model& model, const LearningOptions& options,
    const std::function<DecoderPrediction(const Model&)>& predict_without_learning) {
  if (!options.noise && !options.prior) return predict_without_learning(model);
  DecoderPrediction prediction{.reason = explain_learning_bias(model, options)};
  if (prediction.reason.empty()) {
    Model matched = model;
    matched.assumed = model;
    matched.matched = true;
    prediction = remove_traces(predict_without_learning(matched));
    // Above this MSE, the recovered part of x looks Gaussian, as the noise does.
    if (options.prior && prediction.mse > 0.5)
      prediction = {.reason = "too little of x is recovered to learn its prior"};
  }
  prediction.handles_mismatch = true;
  return prediction;
}

EmParameters::EmParameters(const Model& assumed, const LearningOptions& learning)
    : options(learning), model_(assumed), noise_variance_(assumed.noise_variance) {
  if (!options.prior) return;
  const Components given = assumed.prior->components();
  initial_components_ = options.initial_prior_given ? given : guess_components(given, assumed);
}

void EmParameters::start(double output_power, double matrix_power) {
  const double power = output_power > 0 ? output_power : 1;  // y = 0 has no scale
  min_noise_variance_ = 1e-30 * power;
  // EM changes the powers of noise and signal multiplicatively, so neither may start near 0.
  const double initial =
      options.initial_noise_given ? std::clamp(model_.noise_variance, 1e-6 * power, power / 2) : power / 10;
  noise_variance_ = options.noise ? initial : model_.noise_variance;
  if (!options.prior) return;
  mixture_.emplace(model_.field, initial_components_);
  mixture_->set_power(std::max(power - noise_variance_, power / 10) / matrix_power);
  constrain_power();
}

/// A nonlinear channel assumes that Hx has the power 1, and most cannot identify any other.
void EmParameters::constrain_power() {
  if (!model_.channel->is_awgn()) mixture_->set_power(1);
}

void EmParameters::report(std::vector<Diagnostic>& diagnostics) const {
  if (options.noise)
    diagnostics.push_back({"learned_snr_db", 10 * std::log10(get_power() / noise_variance_)});
  if (!mixture_) return;
  diagnostics.push_back({"learned_power", get_power()});
  Components components = mixture_->components();
  std::ranges::sort(components, {},
                    [](const MixtureComponent& c) { return std::tuple(c.re, c.im, c.variance); });
  if (is_spike_and_slab(initial_components_))
    return diagnostics.push_back({"learned_sparsity", components.back().weight});
  if (components.size() == 1 && mixture_->has_zero_means()) return;
  for (std::size_t k = 0; k < components.size(); ++k) {
    diagnostics.push_back({std::format("learned_weights_{}", k), components[k].weight});
    diagnostics.push_back({std::format("learned_variances_{}", k), components[k].variance});
    if (mixture_->has_zero_means()) continue;
    diagnostics.push_back({std::format("learned_means_{}", k), components[k].re});
    if (model_.field == Field::complex)
      diagnostics.push_back({std::format("learned_means_imag_{}", k), components[k].im});
  }
}

}  // namespace haarvest
