// Model factories for the theory tests.
#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "haarvest/experiment/model.hpp"
#include "haarvest/theory/large_system_limit.hpp"
#include "haarvest/theory/replica.hpp"

namespace haarvest {

using Keys = decltype(Parameters::values);

/// `keys`, with bpsk on a Gaussian matrix as the defaults.
inline Parameters make_theory_parameters(Keys keys) {
  keys.insert({{"matrix", "gaussian"}, {"prior", "bpsk"}, {"inputs", std::int64_t{1024}}});
  return {keys};
}

inline Model make_large_model(const Parameters& parameters) {
  return make_model(parameters, Load::continuous);
}
inline Model make_large_model(std::initializer_list<Keys::value_type> keys) {
  return make_large_model(make_theory_parameters(keys));
}

inline ReplicaSolution solve_model(const Model& model) {
  return solve_replica(model, get_large_systems(model).systems.at(0));
}

/// With a real mixture as the prior. Each component is a weight, a mean and a variance.
inline Parameters set_mixture_prior(const Parameters& parameters,
                                    const std::vector<std::array<double, 3>>& components) {
  auto table = std::make_shared<Array>();
  table->shape = {std::ssize(components), 4};
  for (const auto& [weight, mean, variance] : components) {
    table->values.insert(table->values.end(), {weight, mean, 0, variance});
  }
  Parameters changed = parameters.with("prior", "table");
  changed.arrays["table"] = table;
  return changed;
}

/// Every kind of spectrum, prior and channel in every combination, still without β and SNR.
inline std::vector<Parameters> list_test_models() {
  const std::vector<Keys> matrices = {{}, {{"matrix", "wbes"}}, {{"matrix", "haar"}, {"condition", 30.0}}};
  const std::vector<Keys> priors = {{},
                                    {{"prior", "qam64"}},
                                    {{"prior", "gaussian"}},
                                    {{"prior", "bernoulli_gaussian"}, {"sparsity", 0.2}}};
  const std::vector<Keys> channels = {
      {}, {{"channel", "sign"}}, {{"channel", "quantizer"}, {"bits", std::int64_t{3}}}};
  std::vector<Parameters> models;
  for (const Keys& matrix : matrices) {
    for (Keys keys : channels) {
      keys.insert(matrix.begin(), matrix.end());
      for (Keys prior : priors) {
        prior.insert(keys.begin(), keys.end());
        models.push_back(make_theory_parameters(prior));
      }
      models.push_back(set_mixture_prior(make_theory_parameters(keys), {{0.7, 0, 0}, {0.3, 1, 0}}));
    }
  }
  return models;
}

inline std::string describe(const Parameters& parameters) {
  std::string settings;
  for (const auto& [key, value] : parameters.values) settings += key + "=" + to_string(value) + " ";
  return settings;
}

}  // namespace haarvest
