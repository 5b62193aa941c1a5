#include "haarvest/registry/registry.hpp"

#include <algorithm>
#include <ranges>

#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

constexpr std::string_view assumed_prefix = "assumed_";

template <class Component>
std::vector<const Description*> get_descriptions() {
  const auto get_address = [](const Description& entry) { return &entry; };
  return get_registry<Component>() | std::views::transform(get_address) | std::ranges::to<std::vector>();
}

/// Returns KEY for `assumed_KEY`, and any other `key` unchanged.
std::string_view strip_assumed_prefix(std::string_view key) {
  return key.starts_with(assumed_prefix) ? key.substr(assumed_prefix.size()) : key;
}

/// Components may share a key only with the same kind, and may not redeclare a common key.
void check_key_conflicts(const Description& description) {
  for (const Key& key : description.keys) {
    const Key* existing = find_key(key.name);
    const bool is_common = std::ranges::contains(get_common_keys(), key.name, &Key::name);
    if (is_common || (existing != nullptr && existing->kind != key.kind)) {
      throw std::logic_error("duplicate key `" + key.name + "`: rename it in \"" + description.name + "\"");
    }
  }
}

void add_assumed_key(const Key& key, std::vector<Key>& assumed) {
  if (std::ranges::contains(assumed, key.name, &Key::base_key)) return;
  assumed.push_back({.name = std::string(assumed_prefix) + key.name,
                     .kind = key.kind,
                     .help = "the `" + key.name + "` that the decoder is told; by default the true one",
                     .low = key.low,
                     .high = key.high,
                     .choices = key.choices,
                     .units = key.units,
                     .role = Key::Role::decoding,
                     .base_key = key.name});
}

/// Each registration of a prior or channel appends its keys.
std::vector<Key>& get_mutable_assumed_keys() {
  static std::vector<Key> assumed = [] {
    std::vector<Key> keys;
    for (const char* name : {"prior", "channel", "snr_db", "ebn0_db"}) {
      add_assumed_key(*std::ranges::find(get_common_keys(), name, &Key::name), keys);
    }
    return keys;
  }();
  return assumed;
}

}  // namespace

template <class Component>
std::vector<Entry<Component>>& get_registry() {
  static std::vector<Entry<Component>> entries;
  return entries;
}

template <class Component>
Registration<Component>::Registration(Description description, decltype(Entry<Component>::make) make,
                                      std::source_location location) {
  auto& entries = get_registry<Component>();
  const auto next = std::ranges::lower_bound(entries, description.name, {}, &Description::name);
  if (next != entries.end() && next->name == description.name) {
    throw std::logic_error("\"" + description.name + "\" is registered twice: choose another name");
  }
  check_key_conflicts(description);
  for (Key& key : description.keys) {
    if constexpr (std::is_same_v<Component, Algorithm>) {
      key.role = Key::Role::decoding;
    } else if constexpr (!std::is_same_v<Component, Ensemble>) {
      add_assumed_key(key, get_mutable_assumed_keys());
    }
  }
  description.source_file = location.file_name();
  entries.insert(next, {std::move(description), std::move(make)});
}

template struct Registration<Ensemble>;
template struct Registration<Prior>;
template struct Registration<Channel>;
template struct Registration<Algorithm>;
template std::vector<Entry<Ensemble>>& get_registry<Ensemble>();
template std::vector<Entry<Prior>>& get_registry<Prior>();
template std::vector<Entry<Channel>>& get_registry<Channel>();
template std::vector<Entry<Algorithm>>& get_registry<Algorithm>();

void unregister_decoder(std::string_view name) {
  std::erase_if(get_registry<Algorithm>(), [&](const Description& entry) { return entry.name == name; });
}

std::vector<const Description*> get_components(std::string_view key) {
  if (key == "matrix") return get_descriptions<Ensemble>();
  if (key == "decoder") return get_descriptions<Algorithm>();
  if (strip_assumed_prefix(key) == "channel") return get_descriptions<Channel>();
  if (strip_assumed_prefix(key) != "prior") return {};
  std::vector<const Description*> priors = get_descriptions<Prior>();
  std::erase_if(priors, [](const Description* prior) { return prior->name == table_prior_name; });
  return priors;
}

const Description* find_component(std::string_view key, std::string_view name) {
  for (const Description* entry : get_components(key)) {
    if (entry->name == name || std::ranges::contains(entry->aliases, name)) return entry;
  }
  return nullptr;
}

const Description* find_component(std::string_view key, std::string_view name, const Parameters& parameters) {
  // A table takes precedence: in a stored job it may have the name of a prior that was added later.
  if (strip_assumed_prefix(key) != "prior" || !parameters.arrays.contains(name))
    return find_component(key, name);
  return &*std::ranges::find(get_registry<Prior>(), table_prior_name, &Description::name);
}

bool refers_to_array(std::string_view key, std::string_view text, const Parameters& parameters) {
  if (!parameters.arrays.contains(text)) return false;
  if (const Description* component = find_component(key, text, parameters))
    return component->name == table_prior_name;
  // A stored job can have keys of components that are not registered in this program.
  const Key* declared = find_key(key);
  return declared == nullptr || declared->is_file_path();
}

bool needs_complex_field(std::string_view key, const Value& value, const Parameters& parameters) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return false;
  if (refers_to_array(key, *text, parameters))
    return parameters.arrays.find(*text)->second->field == Field::complex;
  const Description* component = find_component(key, *text);
  return component != nullptr && component->field == Field::complex;
}

std::vector<const Key*> get_all_keys() {
  std::vector<const Key*> keys;
  for (const Key& key : get_common_keys()) keys.push_back(&key);
  for (const std::string_view role : component_keys) {
    for (const Description* component : get_components(role)) {
      for (const Key& key : component->keys) keys.push_back(&key);
    }
  }
  return keys;
}

const std::vector<Key>& get_assumed_keys() { return get_mutable_assumed_keys(); }

const Key* find_key(std::string_view name) {
  const std::vector<const Key*> keys = get_all_keys();
  if (const auto it = std::ranges::find(keys, name, &Key::name); it != keys.end()) return *it;
  const auto assumed = std::ranges::find(get_assumed_keys(), name, &Key::name);
  return assumed == get_assumed_keys().end() ? nullptr : &*assumed;
}

Parameters apply_assumed_keys(const Parameters& parameters) {
  Parameters assumed = parameters;
  if (parameters.has("assumed_snr_db")) assumed.values.erase("ebn0_db");
  if (parameters.has("assumed_ebn0_db")) assumed.values.erase("snr_db");
  for (const Key& key : get_assumed_keys()) {
    const auto it = parameters.values.find(key.name);
    if (it != parameters.values.end()) assumed.values[key.base_key] = it->second;
  }
  return assumed;
}

Model make_assumed_model(const Model& model) {
  Model assumed_model = model;
  static_cast<SignalModel&>(assumed_model) = model.assumed;
  assumed_model.parameters = apply_assumed_keys(model.parameters);
  assumed_model.matched = true;
  return assumed_model;
}

}  // namespace haarvest
