// The posterior of discrete unknowns under y = Hx + Gaussian noise, from sampled and pruned paths.
//
// In a large system the search can prune most of the posterior mass, including the true x. Pruned branches
// therefore enter the result, weighted by their expected evidence. That evidence is concentrated along a
// decoder's trajectory, so the proposals that estimate it are taken from its iterations.
#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "haarvest/inference/path_search.hpp"

namespace haarvest {

struct RealProblem {
  Matrix<double> h;
  Vector<double> y;
  /// A decoder's estimate of each unknown as x plus Gaussian noise, or NaN. It defines one proposal.
  Vector<double> cavity_mean, cavity_variance;
  /// If the Gaussian noise only approximates the channel: ln(true / Gaussian likelihood) for each x (row).
  /// The ratio must have mean 1 under the posterior of a Gaussian x.
  std::function<Eigen::ArrayXd(const Matrix<double>&)> log_correction;
};

class PathSampler {
 public:
  PathSampler(Alphabet alphabet, std::stop_token stop);
  PathSampler(const PathSampler&) = delete;
  PathSampler& operator=(const PathSampler&) = delete;

  /// `problem` must stay valid until the next call. `noise_variance` is per real value of y.
  void set_problem(const RealProblem& problem, double noise_variance);

  /// Symbol (row) probabilities per block (column), with an adaptive path count. Throws StopRequested.
  Matrix<double> compute_marginals();

  /// An estimate of ln p(y).
  double estimate_log_evidence();

 private:
  using Table = Eigen::ArrayXXd;

  void add_proposal(Proposal proposal);
  void add_turbo_proposals();
  void run_search(Index path_count);
  bool search_and_mix(Index path_count, double tolerance, Table& mixed);
  Table compute_smoothed_marginals() const;

  const Alphabet alphabet_;
  const std::stop_token stop_;

  // The problem, and its likelihood with the unknowns permuted by `order_`.
  const RealProblem* problem_ = nullptr;
  std::vector<Index> order_;
  Likelihood likelihood_;
  double log_likelihood_of_zero_ = 0;
  std::vector<Proposal> proposals_;  // the first is make_prior_proposal's

  // Results of the last search.
  PathSearch search_;
  Eigen::ArrayXd weights_;  // of the complete paths, normalised to sum 1
  double survivor_log_evidence_ = 0;
  PathSearch::PartialPosterior pruned_;
};

}  // namespace haarvest
