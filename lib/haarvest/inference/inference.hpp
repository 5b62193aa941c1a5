// Decodes a user's measurements, in the user's units. Nothing is drawn or scored.
#pragma once

#include <complex>
#include <exception>
#include <map>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "haarvest/experiment/model.hpp"

namespace haarvest {

/// Row-major views, with complex entries as (re, im) pairs. They must stay valid during `infer`.
struct Measurements {
  Field field;  ///< of both arrays
  Index batch_size, outputs, inputs;
  std::span<const double> matrices;  ///< (problems, outputs, inputs), or one matrix for all problems
  std::span<const double> y;         ///< (problems, outputs)
  std::optional<double> noise_variance = {};

  bool has_shared_matrix() const { return std::ssize(matrices) == outputs * inputs * get_dimensions(field); }
};

/// Entry `index` of `values`, in which complex entries are (re, im) pairs.
inline std::complex<double> get_entry(std::span<const double> values, Field field, Index index) {
  return field == Field::real ? values[index] : std::complex(values[2 * index], values[2 * index + 1]);
}

/// Thrown at the next cancellation point after a stop request.
struct StopRequested : std::exception {};

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw StopRequested();
}

/// Arrays are row-major. Those of x have the shape (problems, inputs), and complex entries as pairs.
struct InferenceResult {
  std::string decoder;
  Field field = Field::real;  ///< complex if the measurements or the prior are
  Index inputs = 0;
  std::vector<double> estimate;
  std::vector<std::uint8_t> converged;
  std::vector<std::int64_t> iterations;
  /// Learned or selected parameters of each problem, such as "noise_variance" and "sparsity".
  std::map<std::string, std::vector<double>> learned;

  // Inputs of soft_outputs.hpp, in the units of the prior, which are 1/`x_scale` of the user's.
  double x_scale = 1;
  double h_scale = 1;  ///< the user's H divided by the model's
  std::shared_ptr<const Prior> prior;
  std::shared_ptr<const Channel> channel;
  Parameters signal_model_keys;      ///< the user's keys for the prior and the channel
  bool has_default_decoder = false;  ///< the user set no other keys
  bool iterative = false;
  /// x plus Gaussian noise, and the noise variance of each real value; NaN if unavailable.
  std::vector<double> observations, observation_variances;
  std::vector<std::vector<MixtureComponent>> learned_priors;  ///< one for each problem, or none
  std::vector<double> symbol_probabilities;                   ///< (problems, inputs, symbols), or none
};

/// `keys` are job keys of the prior, the channel and the decoder. A named prior has unit power, and a table
/// is in the user's units. Missing values are learned: the noise variance, a required key of the prior, or a
/// Gaussian mixture. The default `decoder` depends on the matrix. Throws InvalidInput and StopRequested.
InferenceResult infer(const Measurements& measurements, const Parameters& keys,
                      const std::stop_token& stop = {});

}  // namespace haarvest
