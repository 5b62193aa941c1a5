// Test channels, constructed through the registry.
#pragma once

#include "haarvest/experiment/model.hpp"

namespace haarvest {

inline std::shared_ptr<const Channel> make_named_channel(const std::string& name, Field field,
                                                         double noise_variance, int bits = 3,
                                                         double step = quiet_nan) {
  Model model;
  model.field = field;
  model.noise_variance = noise_variance;
  model.parameters.values["bits"] = std::int64_t{bits};
  if (step > 0) model.parameters.values["step"] = step;
  return static_cast<const Entry<Channel>*>(find_component("channel", name))->make(model);
}

}  // namespace haarvest
