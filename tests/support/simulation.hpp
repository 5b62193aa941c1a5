// Helpers that parse a model from a string and average its trials.
#pragma once

#include <cmath>
#include <functional>
#include <sstream>
#include <string>

#include "haarvest/experiment/experiment.hpp"

namespace haarvest::testing {

/// Parses `assignments` such as "matrix=wbes inputs=64 beta=1.5"; a later one overrides an earlier one.
inline Parameters parse_parameters(const std::string& assignments) {
  Parameters parameters;
  std::istringstream stream(assignments);
  for (std::string assignment; stream >> assignment;) {
    const std::string text = assignment.substr(assignment.find('=') + 1);
    char* end = nullptr;
    Value value = std::int64_t{std::strtoll(text.c_str(), &end, 10)};
    if (*end != '\0') value = std::strtod(text.c_str(), &end);
    if (*end != '\0') value = text;
    parameters.values[assignment.substr(0, assignment.find('='))] = value;
  }
  return parameters;
}

inline Model parse_model(const std::string& assignments) { return make_model(parse_parameters(assignments)); }

struct SampleMean {
  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  double get_mean() const { return sum / count; }
  double get_stderr() const {
    return std::sqrt(std::max(squares / count - get_mean() * get_mean(), 0.0) / (count - 1));
  }

  double count = 0, sum = 0, squares = 0;
};

/// The standard error of the difference between independent means.
inline double compute_difference_stderr(const SampleMean& a, const SampleMean& b) {
  return std::hypot(a.get_stderr(), b.get_stderr());
}

/// Calls `action` with the result of each of the first `trials` trials.
inline void for_each_result(const Model& model, std::int64_t trials,
                            const std::function<void(const TrialResult&)>& action) {
  const auto experiment = make_experiment(model);
  for (std::int64_t completed_trials = 0; completed_trials < trials;) {
    for (const TrialResult& trial : experiment->run_block(completed_trials, trials - completed_trials))
      action(trial), ++completed_trials;
  }
}

struct Simulation {
  SampleMean mse, ber, ser, iterations;
  int diverged = 0, unconverged = 0;
};

inline Simulation simulate(const Model& model, int trials) {
  Simulation result;
  const auto inputs = static_cast<double>(model.inputs);
  for_each_result(model, trials, [&](const TrialResult& trial) {
    result.mse.add(trial.mse.back());
    result.ber.add(static_cast<double>(trial.bit_errors.back()) / inputs / std::max(model.prior->bits(), 1));
    result.ser.add(static_cast<double>(trial.symbol_errors) / inputs);
    result.iterations.add(static_cast<double>(trial.mse.size()));
    result.diverged += trial.diverged;
    result.unconverged += trial.unconverged;
  });
  return result;
}

inline Simulation simulate(const std::string& assignments, int trials) {
  return simulate(parse_model(assignments), trials);
}

}  // namespace haarvest::testing
