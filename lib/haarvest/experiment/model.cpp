#include "haarvest/experiment/model.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>
#include <sstream>

#include "haarvest/matrices/ensembles/power_spread.hpp"
#include "haarvest/text/join.hpp"

namespace haarvest {
namespace {

/// The `inputs` of a theory-only job that sets only β. Every ensemble supports powers of two.
constexpr Index unsized_inputs = 1 << 24;

const Key& get_common_key(std::string_view name) {
  return *std::ranges::find(get_common_keys(), name, &Key::name);
}

/// Validates `keys` and copies them from `user_keys`, or their defaults, to `target`.
void copy_keys(const std::vector<Key>& keys, const Parameters& user_keys, Parameters& target) {
  for (const Key& key : keys) {
    if (const auto it = user_keys.values.find(key.name); it != user_keys.values.end()) {
      key.check(it->second);
      target.values.insert(*it);
    } else if (key.fallback) {
      target.values.emplace(key.name, *key.fallback);
    } else if (key.required) {
      throw InvalidInput(std::format("`{}` is required: {}", key.name, key.help));
    }
  }
}

std::string_view require_one_of(const Parameters& parameters, std::initializer_list<std::string_view> keys) {
  const auto is_set = [&](std::string_view key) { return parameters.has(key); };
  const auto present = keys | std::views::filter(is_set) | std::ranges::to<std::vector>();
  if (present.size() == 1) return present.front();
  if (present.empty()) throw InvalidInput(std::format("one of `{}` is required", join(keys, "`, `")));
  throw InvalidInput(std::format("`{}` set the same quantity: keep one", join(present, "` and `")));
}

TrialOptions parse_trial_options(const Parameters& keys) {
  const std::string& arithmetic = keys.get_string("arithmetic");
  const Precision precision = arithmetic == "double" ? Precision::float64 : Precision::float32;
  return {.seed = keys.get_integer("seed"),
          .theory_only = keys.has("trials") && keys.get_integer("trials") == 0,
          .max_iterations = keys.get_integer("iterations"),
          .tolerance = keys.real("tolerance"),
          .success_mse = keys.real("success_mse"),
          .keep_trials = keys.get_string("keep_trials") == "true",
          .dense_sampling = keys.get_string("sampling") == "dense",
          .precision = arithmetic == "auto" ? std::nullopt : std::optional(precision)};
}

Field choose_field(const Parameters& user_keys) {
  if (user_keys.has("field"))
    return user_keys.get_string("field") == "complex" ? Field::complex : Field::real;
  const auto is_complex = [&](const auto& key) {
    return needs_complex_field(key.first, key.second, user_keys);
  };
  return std::ranges::any_of(user_keys.values, is_complex) ? Field::complex : Field::real;
}

/// The size keys of the job, with `size` expanded and missing values taken from the matrix file.
Parameters parse_sizes(const Parameters& user_keys, bool theory_only) {
  Parameters sizes;
  for (const char* key : {"inputs", "beta", "ratio", "outputs"}) {
    if (user_keys.has(key)) sizes.values[key] = user_keys.values.at(key);
  }
  if (user_keys.has("size")) {
    if (!sizes.values.empty()) {
      throw InvalidInput(std::format("`size` replaces `{}`: keep one", sizes.values.begin()->first));
    }
    std::istringstream text(user_keys.get_string("size"));
    std::int64_t outputs = 0, inputs = 0;
    char separator = 0;
    if (!(text >> outputs >> separator >> inputs) || separator != 'x' || !text.eof() || outputs < 1 ||
        inputs < 1) {
      throw InvalidInput(
          std::format(R"(`size` must be outputs, then inputs, such as "64x16", not "{}")", text.str()));
    }
    sizes.values = {{"outputs", outputs}, {"inputs", inputs}};
    get_common_key("inputs").check(sizes.values.at("inputs"));
  }
  if (const Description* matrix = find_component("matrix", user_keys.get_string("matrix"))) {
    for (const Key& key : matrix->keys) {
      if (key.kind != Key::Kind::matrix_file || !user_keys.has(key.name)) continue;
      const std::vector<Index>& shape = user_keys.get_array(key.name)->shape;
      sizes.values.emplace("inputs", shape[2]);
      if (sizes.values.size() == 1) sizes.values.emplace("outputs", shape[1]);
    }
  }

  if (!sizes.has("inputs") && (!theory_only || sizes.has("outputs"))) {
    throw InvalidInput("`inputs` is required: the length of x. Or give `size`");
  }
  return sizes;
}

void set_sizes(const Parameters& user_keys, Model& model, Load load) {
  const Parameters sizes = parse_sizes(user_keys, model.options.theory_only);
  const std::string_view key = require_one_of(sizes, {"beta", "ratio", "outputs"});
  const double value = sizes.real(key);
  if (!sizes.has("inputs")) {
    model.inputs = unsized_inputs;
    model.beta = key == "beta" ? value : 1 / value;
    model.outputs = static_cast<Index>(std::clamp(std::ceil(unsized_inputs / model.beta), 1.0, 0x1p53));
    return;
  }
  model.inputs = sizes.get_integer("inputs");
  const auto inputs = static_cast<double>(model.inputs);
  const double exact = key == "beta" ? inputs / value : key == "ratio" ? inputs * value : value;
  // The factor rounds halves up even if a decimal such as 0.35 is stored slightly low.
  const double outputs = std::round(exact * (1 + 1e-14));
  if (const double max_outputs = get_common_key("outputs").high.value; outputs < 1 || outputs > max_outputs) {
    throw InvalidInput(std::format("`{}` = {} with `inputs` = {} gives {} outputs; it must give 1 to {}", key,
                                   to_string(value), model.inputs, to_string(outputs),
                                   to_string(max_outputs)));
  }
  model.outputs = static_cast<Index>(outputs);
  model.beta = inputs / (load == Load::rounded ? outputs : exact);
}

double compute_noise_variance(const Parameters& parameters, const Model& model) {
  const std::string_view key = require_one_of(parameters, {"snr_db", "ebn0_db"});
  const double inverse_snr = std::pow(10.0, -parameters.real(key) / 10);
  if (key == "snr_db") return inverse_snr;
  if (model.prior->bits() == 0) {
    throw InvalidInput(std::format(
        "`ebn0_db` needs a prior that carries bits, and \"{}\" has none: use `snr_db`", model.prior_name));
  }
  return inverse_snr / (model.beta * model.prior->bits()) * get_dimensions(model.field) / 2;
}

/// Finds the component that `key` selects, and copies that component's keys to `model`.
template <class Component>
const Entry<Component>& resolve_component(const char* key, const Parameters& user_keys, Model& model) {
  std::string& name = std::is_same_v<Component, Ensemble>  ? model.matrix_name
                      : std::is_same_v<Component, Prior>   ? model.prior_name
                      : std::is_same_v<Component, Channel> ? model.channel_name
                                                           : model.decoder_name;
  name = model.parameters.get_string(key);
  const auto* entry = static_cast<const Entry<Component>*>(find_component(key, name, user_keys));
  if (entry == nullptr) {
    const auto names =
        get_components(key) | std::views::transform(&Description::name) | std::ranges::to<std::vector>();
    throw InvalidInput(std::format("`{}` must be one of {}, not \"{}\"", key, join(names, ", "), name));
  }
  if (entry->field && entry->field != model.field) {
    const bool real = entry->field == Field::real;
    throw InvalidInput(
        std::format("`{0}` = \"{1}\" is {2}, but the job's `field` is {3}: choose a {3} {0}, or "
                    "make `field` and the other components {2}",
                    key, name, real ? "real" : "complex", real ? "complex" : "real"));
  }
  if (entry->name != table_prior_name) name = entry->name;
  model.parameters.values[key] = name;
  copy_keys(entry->keys, user_keys, model.parameters);
  return *entry;
}

template <class Component>
std::shared_ptr<const Component> make_component(const char* key, const Parameters& user_keys, Model& model) {
  return resolve_component<Component>(key, user_keys, model).make(model);
}

/// The unknown part of the channel acts as additional noise.
double add_csi_error(double noise_variance, double error) { return (noise_variance + error) / (1 - error); }

void set_channel(const Parameters& user_keys, Model& model) {
  model.channel = model.physical_channel = make_component<Channel>("channel", user_keys, model);
  model.csi_error = model.parameters.real("csi_error");
  if (model.csi_error == 0) return;
  model.noise_variance = add_csi_error(model.noise_variance, model.csi_error);
  model.channel = make_component<Channel>("channel", user_keys, model);
}

/// Builds the assumed prior and channel from the `assumed_` keys.
void set_assumed_model(const Parameters& user_keys, Model& model) {
  model.assumed = model;
  copy_keys(get_assumed_keys(), user_keys, model.parameters);
  Parameters assumed = apply_assumed_keys(model.parameters);
  if (assumed.values == model.parameters.values) return;  // the model is matched
  // A key of the job may belong only to an assumed component.
  for (const auto& entry : user_keys.values) {
    if (entry.first != "snr_db" && entry.first != "ebn0_db") assumed.values.insert(entry);
  }

  Model assumed_model = model;
  assumed_model.parameters = assumed;
  try {
    assumed_model.prior = make_component<Prior>("prior", assumed, assumed_model);
    if (user_keys.has("assumed_snr_db") || user_keys.has("assumed_ebn0_db")) {
      // Eb/N0 uses the bit count of the true prior.
      assumed_model.noise_variance = add_csi_error(compute_noise_variance(assumed, model), model.csi_error);
    }
    assumed_model.channel = make_component<Channel>("channel", assumed, assumed_model);
  } catch (const InvalidInput& error) {
    throw InvalidInput(std::format("under the `assumed_` keys, {}", error.what()));
  }
  model.assumed = assumed_model;
  model.matched = false;
}

/// The decoder is built for the assumed model. Size limits do not apply to a theory-only job without sizes.
std::shared_ptr<const Algorithm> make_algorithm(const Entry<Algorithm>& decoder, const Model& model) {
  const bool has_size =
      model.inputs != unsized_inputs || model.parameters.has("inputs") || model.parameters.has("size");
  if (has_size && model.matched) return decoder.make(model);
  Model assumed_model = make_assumed_model(model);
  if (!has_size) {
    assumed_model.inputs = 2;
    assumed_model.outputs = static_cast<Index>(std::clamp(2 / model.beta, 1.0, 2.0));
  }
  return decoder.make(assumed_model);
}

}  // namespace

Model make_model(const Parameters& parameters, Load load) {
  Model model;
  model.parameters.arrays = parameters.arrays;
  copy_keys(get_common_keys(), parameters, model.parameters);
  model.options = parse_trial_options(model.parameters);
  model.field = choose_field(parameters);
  set_sizes(parameters, model, load);
  model.prior = make_component<Prior>("prior", parameters, model);
  model.noise_variance = compute_noise_variance(model.parameters, model);
  model.power_spread_db = model.parameters.real("power_spread_db");
  model.ensemble = make_component<Ensemble>("matrix", parameters, model);
  if (model.power_spread_db > 0) model.ensemble = make_power_spread_ensemble(model);
  set_channel(parameters, model);
  set_assumed_model(parameters, model);

  const auto& decoder = resolve_component<Algorithm>("decoder", parameters, model);
  model.algorithm = make_algorithm(decoder, model);
  model.forecast = model.algorithm->traits.forecast;
  return model;
}

}  // namespace haarvest
