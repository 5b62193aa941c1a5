#include "haarvest/inference/normalized_problem.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "haarvest/decoders/learning/em_parameters.hpp"
#include "haarvest/numeric/vector.hpp"
#include "haarvest/theory/large_system_limit.hpp"

namespace haarvest {
namespace {

/// sqrt(‖`values`‖² / `count`): the RMS of the rows of H or the entries of y. Throws unless it is finite.
double compute_rms(std::span<const double> values, Index count, std::string_view name) {
  const Eigen::Map<const Vector<double>> entries(values.data(), std::ssize(values));
  const double power = squared_norm(entries) / static_cast<double>(count);
  if (!std::isfinite(power)) throw InvalidInput(std::format("`{}` must be finite, and below 1e150", name));
  return std::sqrt(power);
}

/// The first nonzero matrix represents the batch in queries about the spectrum.
void add_matrix(const Measurements& data, Parameters& keys) {
  const Index length = data.outputs * data.inputs * get_dimensions(data.field);
  const Index first_nonzero =
      std::ranges::find_if(data.matrices, [](double entry) { return entry != 0; }) - data.matrices.begin();
  if (first_nonzero == std::ssize(data.matrices)) throw InvalidInput("`H` must not be all zeros");
  const auto first = data.matrices.subspan(first_nonzero / length * length, length);
  keys.arrays["H"] = std::make_shared<Array>(
      Array{{1, data.outputs, data.inputs}, {first.begin(), first.end()}, data.field});
  keys.values["matrix"] = "file";
  keys.values["matrix_file"] = "H";
}

/// Fills in the missing keys of the prior, and returns whether it must be learned.
bool complete_prior(Parameters& keys) {
  if (!keys.has("prior") && has_non_learning_decoder(keys)) {
    keys.values["prior"] = "gaussian";
    return true;
  }
  if (!keys.has("prior")) {
    // Four zero-mean Gaussians. Only the count matters, since EM chooses its own initial values.
    const Array table{{4, 4}, {1, 0, 0, 1, 1, 0, 0, 2, 1, 0, 0, 3, 1, 0, 0, 4}};
    keys.arrays["mixture"] = std::make_shared<Array>(table);
    keys.values["prior"] = "mixture";
    return true;
  }
  const Description* prior = find_component("prior", keys.get_string("prior"), keys);
  bool incomplete = false;
  for (const Key& key : prior != nullptr ? prior->keys : std::vector<Key>{}) {
    if (!key.required || keys.has(key.name) || key.kind != Key::Kind::real || has_non_learning_decoder(keys))
      continue;
    keys.values[key.name] = (key.low.value + key.high.value) / 2;
    incomplete = true;
  }
  return incomplete;
}

/// The RMS value of a prior table in the user's units; 1 for a named prior.
double compute_prior_scale(const Parameters& keys) {
  if (!refers_to_array("prior", keys.get_string("prior"), keys)) return 1;
  const std::vector<double>& table = keys.get_array("prior")->values;
  double weight = 0, power = 0;
  for (const auto row : table | std::views::chunk(4)) {
    weight += row[0];
    power += row[0] * (row[1] * row[1] + row[2] * row[2] + row[3]);
  }
  return std::sqrt(power / weight);
}

/// The user's values are the initial values for learning.
void set_initial_assumptions(const Parameters& user_parameters, Parameters& keys) {
  for (const Key& key : get_assumed_keys()) {
    if (user_parameters.has(key.base_key))
      keys.values.emplace(key.name, user_parameters.values.at(key.base_key));
  }
}

/// `ep` supports any matrix, at the cost of one factorisation per iteration. `turbo` is as accurate on a
/// large unstructured matrix.
std::string choose_decoder(const Parameters& keys) {
  const Model model = make_model(keys.with("decoder", "turbo"));
  const Index unknown_count = model.inputs * get_dimensions(model.field);
  if (model.channel->is_phase_invariant() || unknown_count > 2048) return "turbo";
  return unknown_count <= 128 || get_large_systems(model).systems.empty() ? "ep" : "turbo";
}

void check_keys_are_applicable(const Parameters& user_parameters, const Model& model) {
  for (const auto& [name, value] : user_parameters.values) {
    const Key* key = find_key(name);
    const bool is_common = std::ranges::contains(get_common_keys(), name, &Key::name);
    const bool is_signal_model_key = name == "prior" || name == "channel" || name == "field";
    if (key == nullptr || (is_common && !is_signal_model_key && key->role != Key::Role::decoding) ||
        !key->base_key.empty()) {
      const bool is_snr = name == "snr_db" || name == "ebn0_db";
      throw InvalidInput(std::format("`{}` does not apply to measurements{}", name,
                                     is_snr ? ": give `noise_variance`, in the units of y" : ""));
    }
    if (!model.parameters.has(name)) {
      throw InvalidInput(std::format("`{}` is not a key of this prior, channel or decoder (\"{}\")", name,
                                     model.decoder_name));
    }
  }
}

/// The largest cell width for which every y is a midpoint. The tolerance allows for single-precision y.
double find_cell_width(std::span<const double> y, std::int64_t bits) {
  const double positive_cell_count = std::exp2(bits - 1);
  const double min_magnitude =
      std::abs(std::ranges::min(y, {}, [](double value) { return std::abs(value); }));
  for (int cell = 0; cell < positive_cell_count && min_magnitude > 0; ++cell) {
    const double width = min_magnitude / (cell + 0.5);
    const auto is_midpoint = [&](double value) {
      const double abscissa = std::abs(value) / width;
      return abscissa < positive_cell_count && std::abs(abscissa - std::floor(abscissa) - 0.5) < 1e-3;
    };
    if (std::ranges::all_of(y, is_midpoint)) return width;
  }
  throw InvalidInput(
      std::format("`y` is not an output of a quantizer with `bits` = {}: each real and imaginary "
                  "part must be a cell midpoint, an odd multiple (up to {}) of half the cell width",
                  bits, to_string(2 * positive_cell_count - 1)));
}

/// Sets a quantizer's `step` from y. Throws InvalidInput if y is outside the range of the channel. `keys` are
/// those from which the model was made.
void fit_nonlinear_channel(const Measurements& data, const Parameters& keys, NormalizedProblem& normalized) {
  if (normalized.model.channel->is_awgn() || data.field != normalized.model.field) return;
  const double output_std =
      normalized.h_scale * normalized.x_scale * std::sqrt(1 + normalized.model.noise_variance);
  if (keys.get_string("channel") == "quantizer") {
    // `step` is relative to the power of H, which a few matrices estimate poorly, so derive it from y.
    const double step = find_cell_width(data.y, keys.get_integer("bits")) *
                        std::sqrt(get_dimensions(data.field)) / output_std;
    normalized.model = make_model(keys.with("step", step));
    return;
  }
  // Without noise, every other nonlinear channel is idempotent up to a scale factor.
  Vector<double> y = Eigen::Map<const Vector<double>>(data.y.data(), std::ssize(data.y)),
                 requantized(y.size());
  scale(y, 1 / output_std);
  Random unused_rng(Digest{}, 0);
  make_model(keys.with("snr_db", infinity))
      .channel->transmit(unused_rng, as_real_span(std::as_const(y)), as_real_span(requantized));
  if ((y.normalized() - requantized.normalized()).norm() < 1e-4) return;
  throw InvalidInput("`y` is not an output of `channel` = \"" + keys.get_string("channel") +
                     "\": signs must be +1 or -1, and magnitudes real and non-negative");
}

}  // namespace

bool has_non_learning_decoder(const Parameters& keys) {
  if (!keys.has("decoder")) return false;
  const Description* decoder = find_component("decoder", keys.get_string("decoder"));
  return decoder != nullptr && !std::ranges::contains(decoder->keys, make_learn_key().name, &Key::name);
}

NormalizedProblem normalize_problem(const Measurements& data, const Parameters& user_parameters) {
  if (data.batch_size < 1 || data.outputs < 1 || data.inputs < 1)
    throw InvalidInput("`H` and `y` must not be empty");
  if (data.noise_variance && (*data.noise_variance < 0 || !std::isfinite(*data.noise_variance))) {
    throw InvalidInput("`noise_variance` must be finite and non-negative, not " +
                       to_string(*data.noise_variance));
  }
  Parameters keys = user_parameters;
  add_matrix(data, keys);
  const bool learns_prior = complete_prior(keys);

  NormalizedProblem normalized;
  normalized.h_scale =
      compute_rms(data.matrices, std::ssize(data.matrices) / data.inputs / get_dimensions(data.field), "H");
  if (normalized.h_scale == 0) throw InvalidInput("`H` is too small: its entries must reach 1e-150");
  const double y_scale = compute_rms(data.y, data.batch_size * data.outputs, "y");
  const double y_power = y_scale * y_scale,
               signal_power = std::max(y_power - data.noise_variance.value_or(0), y_power / 100);
  const bool is_scale_observable =
      signal_power > 0 && (!keys.has("channel") || keys.get_string("channel") != "sign");
  normalized.x_scale = !learns_prior         ? compute_prior_scale(keys)
                       : is_scale_observable ? std::sqrt(signal_power) / normalized.h_scale
                                             : 1;

  const double output_scale = normalized.h_scale * normalized.x_scale;
  keys.values["snr_db"] =
      data.noise_variance
          ? std::max(10 * std::log10(output_scale * output_scale / *data.noise_variance), -200.0)
          : 20.0;
  if (!data.noise_variance) keys.values.emplace("arithmetic", "double");
  for (auto& [name, value] : keys.values) {
    const Key* key = find_key(name);
    if (key != nullptr && key->scales_with_data)
      value = keys.real(name) / (normalized.h_scale * output_scale);
  }

  const std::string learn = make_learn_key().name;
  if (user_parameters.has(learn)) {
    set_initial_assumptions(
        data.noise_variance ? user_parameters.with("snr_db", keys.real("snr_db")) : user_parameters, keys);
  } else if (!has_non_learning_decoder(keys)) {
    keys.values[learn] =
        data.noise_variance ? (learns_prior ? "prior" : "none") : (learns_prior ? "both" : "noise");
  }
  if (!data.noise_variance && keys.has(learn) && keys.get_string(learn) != "noise" &&
      keys.get_string(learn) != "both") {
    throw InvalidInput(
        std::format("`noise_variance` is required with `learn` = \"{}\"", keys.get_string(learn)));
  }
  if (!data.noise_variance && keys.has("channel") && keys.get_string("channel") != "awgn") {
    throw InvalidInput(
        R"(`noise_variance` is required, since it can be learned only with `channel` = "awgn")");
  }
  // An overparameterised mixture keeps shifting its weights long after the estimate has converged.
  if (learns_prior) keys.values.emplace("tolerance", 1e-4);
  if (!keys.has("decoder")) keys.values["decoder"] = choose_decoder(keys);

  normalized.model = make_model(keys);
  check_keys_are_applicable(user_parameters, normalized.model);
  fit_nonlinear_channel(data, keys, normalized);
  if (normalized.model.algorithm->traits.side_information == SideInformationKind::support) {
    throw InvalidInput(
        std::format("`decoder` = \"{}\" requires the true support of x, so it cannot decode measurements",
                    keys.get_string("decoder")));
  }
  return normalized;
}

}  // namespace haarvest
