// The matrices, priors, channels and decoders that a job can name. A source file adds one by defining a
// Registration at namespace scope.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "haarvest/registry/key.hpp"

namespace haarvest {

class Ensemble;
class Prior;
class Channel;
class Algorithm;
struct Model;

struct Description {
  std::string name;
  std::string help;
  std::vector<Key> keys = {};
  std::optional<Field> field = {};  ///< set if the component supports only one field
  std::vector<std::string> aliases = {};
  /// Recorded in result files; trials of different revisions are never pooled. A built-in component
  /// increments it whenever a trial's results change. If empty, a digest of the component's source is used.
  std::string revision = {};
  std::string source_file = {};  ///< filled in by Registration
};

/// `make` receives the partially built model (order: prior, matrix, channel, decoder), with the component's
/// keys validated and defaulted. It throws InvalidInput for an unsupported model. It must be cheap, since it
/// runs for every grid point before any trial.
template <class Component>
struct Entry : Description {
  std::function<std::shared_ptr<const Component>(const Model&)> make;
};

/// Sorted by name.
template <class Component>
std::vector<Entry<Component>>& get_registry();

template <class Component>
struct Registration {
  Registration(Description description, decltype(Entry<Component>::make) make,
               std::source_location location = std::source_location::current());
};

/// Removes the decoder `name`, if it is registered, so that a notebook can redefine it.
void unregister_decoder(std::string_view name);

/// The registry entry that implements all user-defined prior tables. Jobs name the table, never this entry.
inline constexpr std::string_view table_prior_name = "table";

/// The keys that select a component.
inline constexpr std::array<std::string_view, 4> component_keys = {"matrix", "prior", "channel", "decoder"};

/// The components that `key` can select. Empty unless `key` is in `component_keys` or is its `assumed_` form.
std::vector<const Description*> get_components(std::string_view key);

/// The component for `key` whose name or alias is `name`, or null.
const Description* find_component(std::string_view key, std::string_view name);

/// As above, but `name` may also be a prior table in `parameters`.
const Description* find_component(std::string_view key, std::string_view name, const Parameters& parameters);

/// Whether `key` = `text` refers to an array in `parameters`: a prior table or the contents of a file.
bool refers_to_array(std::string_view key, std::string_view text, const Parameters& parameters);

/// Whether `key` = `value` names a component or an array that exists only in the complex field.
bool needs_complex_field(std::string_view key, const Value& value, const Parameters& parameters);

/// The common keys, then those of each component. Components that share a key each list it.
std::vector<const Key*> get_all_keys();

/// `assumed_KEY` for the prior, the channel, each of their keys, and the noise level.
const std::vector<Key>& get_assumed_keys();

/// The first common, component or `assumed_` key named `name`, or null.
const Key* find_key(std::string_view name);

/// A copy of `parameters` in which each `assumed_KEY` overrides KEY.
Parameters apply_assumed_keys(const Parameters& parameters);

}  // namespace haarvest
