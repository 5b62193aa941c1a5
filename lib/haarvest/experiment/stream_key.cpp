#include "haarvest/experiment/stream_key.hpp"

#include <format>

#include "haarvest/experiment/operator_options.hpp"
#include "haarvest/registry/source_revision.hpp"

namespace haarvest {
namespace {

const Description& get_component(const Parameters& parameters, std::string_view key) {
  return *find_component(key, parameters.get_string(key), parameters);
}

std::string format_fingerprint(const Parameters& parameters, std::string_view key) {
  return to_hex(parameters.get_array(key)->get_fingerprint());
}

/// Returns " key=value", or nothing if `key` is unset or at its legacy default.
std::string format_assignment(const Parameters& parameters, const Key& key) {
  const auto it = parameters.values.find(key.name);
  if (it == parameters.values.end() ||
      (key.legacy_default && to_string(it->second) == to_string(*key.legacy_default)))
    return {};
  return " " + key.name + "=" +
         (key.is_file_path() ? format_fingerprint(parameters, key.name) : to_string(it->second));
}

}  // namespace

Digest compute_stream_key(const Model& model) {
  const Parameters& parameters = model.parameters;
  std::string text = std::format("{} {} {} {} {:.11e}", model.options.seed, get_dimensions(model.field),
                                 model.inputs, model.outputs, model.noise_variance);
  for (const char* role : {"matrix", "prior", "channel"}) {
    const Description& component = get_component(parameters, role);
    text += component.name == table_prior_name ? format_fingerprint(parameters, role) : ";" + component.name;
    for (const Key& key : component.keys) text += format_assignment(parameters, key);
  }
  // The original common keys are covered by the values above. Later ones have a legacy default.
  for (const Key& key : get_common_keys()) {
    if (key.role == Key::Role::draw && key.legacy_default) text += format_assignment(parameters, key);
  }
  return digest(text);
}

std::vector<Revision> get_revisions(const Model& model) {
  std::vector<Revision> revisions;
  for (const char* part : {"matrix", "prior", "channel", "decoder", "assumed_prior", "assumed_channel"}) {
    if (!model.parameters.has(part)) continue;
    const Description& component = get_component(model.parameters, part);
    revisions.push_back(
        {part, component.name,
         component.revision.empty() ? compute_source_revision(component.source_file) : component.revision});
  }
  if (const auto revision = model.algorithm->traits.adaptive_revision) {
    revisions.push_back({adaptive_variant_part, model.decoder_name, std::to_string(*revision)});
  }
  if (is_drawn_in_groups(model) || (is_small_system(model) && !model.options.dense_sampling)) {
    revisions.push_back({"draw", "small systems", "1"});
  }
  return revisions;
}

}  // namespace haarvest
