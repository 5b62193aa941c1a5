// The posterior of the symbols in a user's measurements. On a small or correlated system an iterative decoder
// converges to one mode and is overconfident, so it only supplies a proposal for importance sampling.
#pragma once

#include "haarvest/inference/inference.hpp"
#include "haarvest/inference/path_sampler.hpp"

namespace haarvest {

class Posterior {
 public:
  /// Whether sampling is affordable, or necessary because the decoder of `initial` is not calibrated.
  static bool is_applicable(const InferenceResult& initial);

  /// `initial` is the default decoder's result for `data`. Both must outlive this object.
  Posterior(const Measurements& data, const InferenceResult& initial, const std::stop_token& stop);

  /// The probability of each symbol (row) at each input (column).
  Matrix<double> compute_symbol_probabilities(Index problem);

 private:
  struct NoiseHypothesis {
    double variance, weight;
  };

  void read_problem(Index problem);
  void start_sampler(double noise_variance);
  std::vector<NoiseHypothesis> compute_noise_posterior();

  const Measurements& data_;
  const InferenceResult& initial_;
  const std::stop_token stop_;
  const Index real_dimensions_;     // unknown real values per entry of x
  Eigen::MatrixXi symbol_indices_;  // (block of an entry, symbol): index into the sampler's Alphabet
  PathSampler sampler_;
  RealProblem problem_;
  std::vector<NoiseHypothesis> noise_posterior_;  // if empty, use each problem's learned variance
};

}  // namespace haarvest
