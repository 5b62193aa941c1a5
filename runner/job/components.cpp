#include "runner/job/components.hpp"

#include <algorithm>

namespace haarvest {

std::vector<const Description*> list_components(const Job& job) {
  std::vector<std::string_view> roles(component_keys.begin(), component_keys.end());
  for (const Key& key : get_assumed_keys()) {
    if (!get_components(key.name).empty()) roles.emplace_back(key.name);
  }
  std::vector<const Description*> listed;
  for (const std::string_view role : roles) {
    for (const Value& name : job.get_values(role)) {
      const Description* component = find_component(role, to_string(name), job.fixed);
      if (component != nullptr && !std::ranges::contains(listed, component)) listed.push_back(component);
    }
  }
  return listed;
}

}  // namespace haarvest
