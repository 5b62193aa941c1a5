#include "haarvest/experiment/parameter_sweep.hpp"

#include <bit>
#include <cmath>

#include "haarvest/experiment/model.hpp"

namespace haarvest {
namespace {

bool is_size_key(const std::string& key) { return key == "inputs" || key == "outputs"; }

Parameters set_swept_key(const Parameters& parameters, const std::string& key, double value) {
  if (key == "seed" || (key == "inputs" && !parameters.has("outputs"))) return parameters;
  if (is_integer_valued(parameters, key)) return parameters.with(key, std::int64_t{std::llround(value)});
  if (!is_size_key(key)) return parameters.with(key, value);

  // Throws if a matrix file fixes the other size, in which case no neighbouring model exists.
  const double ratio =
      key == "outputs" ? value / parameters.real("inputs") : parameters.real("outputs") / value;
  Parameters swept = parameters.with("ratio", ratio);
  swept.values.erase("outputs");
  // Every ensemble supports powers of two.
  if (key == "inputs") swept.values[key] = static_cast<std::int64_t>(std::bit_ceil(std::uint64_t(value)));
  return swept;
}

}  // namespace

bool is_integer_valued(const Parameters& parameters, const std::string& key) {
  return !is_size_key(key) && std::holds_alternative<std::int64_t>(parameters.values.at(key));
}

std::optional<Model> make_swept_model(const Parameters& parameters, const std::string& key, double value) {
  try {
    return make_model(set_swept_key(parameters, key, value), Load::continuous);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

Transitions find_transitions(const Parameters& parameters, const std::string& key, double low, double high) {
  // Thresholds do not depend on the decoder, so use `turbo`, which supports every model.
  const Parameters turbo_parameters = parameters.with("decoder", "turbo");
  const auto make_model_for = [&](double value) { return make_swept_model(turbo_parameters, key, value); };
  return find_transitions({make_model_for, is_integer_valued(parameters, key)}, low, high);
}

}  // namespace haarvest
