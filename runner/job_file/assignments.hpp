// The key assignments of a job file and the command line, before validation against each other.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "haarvest/registry/key.hpp"

namespace haarvest {

struct KeyAssignment {
  const Key* key = nullptr;
  std::vector<Value> values;  ///< converted to the key's kind; empty if an override removes the key
  bool is_axis = false;       ///< the value was a list or a range, of any length
  std::string location;       ///< such as "ber.toml:4", for messages
};

struct PriorTable {
  std::string name;
  Array rows;  ///< in the layout of Parameters::arrays
  std::string location;
};

struct JobFile {
  std::vector<KeyAssignment> assignments;  ///< in the file's order
  std::vector<PriorTable> priors;
};

/// Throws InvalidInput with `name` and the line number.
JobFile parse_job_file(std::string_view text, const std::string& name);

/// Parses one "key=value"; quotes around strings and ranges are optional. Throws InvalidInput.
KeyAssignment parse_override(std::string_view text);

/// Whether an override is "priors={NAME={...}}" or "priors.NAME={...}".
bool is_prior_table_override(std::string_view text);

/// Parses an override for which `is_prior_table_override` holds. Throws InvalidInput.
std::vector<PriorTable> parse_prior_tables(std::string_view text);

/// Runs `action`, and prefixes `location` to the message of any InvalidInput that it throws.
template <class Action>
auto call_with_location(const std::string& location, Action action) {
  try {
    return action();
  } catch (const InvalidInput& error) {
    throw InvalidInput(location + ": " + error.what());
  }
}

}  // namespace haarvest
