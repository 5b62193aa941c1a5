// One pass of sequential importance sampling over discrete unknowns, which also records the pruned weight.
//
// Blocks are decided in turn, as in a tree search. A path's weight is its evidence, with Gaussian sites as
// the priors of the undecided blocks, so it is exact for a complete path. Low-weight branches survive at
// random and are reweighted, as in the particle filter of Fearnhead and Clifford (2003).
#pragma once

#include <span>
#include <vector>

#include "haarvest/inference/proposal.hpp"

namespace haarvest {

class PathSearch {
 public:
  /// The posterior restricted to a subset of the values of x.
  struct PartialPosterior {
    double log_evidence;
    Eigen::ArrayXXd marginals;  ///< the probability of each symbol (row) in each block (column)
  };

  /// `alphabet` must outlive this object.
  explicit PathSearch(const Alphabet& alphabet)
      : alphabet_(alphabet), block_size_(alphabet.get_block_size()) {}

  /// Retains about `path_count` paths, or all if they fit. The last block is decided first. Each of the
  /// `proposals` gets an equal quota of paths, and must stay valid until the next run.
  void run(std::span<const Proposal> proposals, Index path_count);

  /// The x of each complete path, as a row.
  Matrix<double> get_complete_paths() const;
  /// The log weights of the complete paths. The sum of the weights is an unbiased estimate of the evidence.
  const Eigen::ArrayXd& get_log_weights() const { return particle_sets_.front().log_weights; }
  /// The histogram of the complete paths' symbols, weighted by `weights`.
  Eigen::ArrayXXd count_marginals(const Eigen::ArrayXd& weights) const;

  /// Path degeneracy: over many blocks, all paths descend from a few ancestors, and then carry little more
  /// information about the early blocks than a single path.
  bool has_few_ancestors() const { return survivors_.size() > 256; }

  /// The posterior over the pruned branches, averaged over the estimates of all proposals.
  PartialPosterior estimate_pruned() const;

 private:
  using Table = Eigen::ArrayXXd;

  struct Branch {
    Index path, symbol;
  };
  /// The weights of the branches pruned at one block, in units of exp(`log_scale`).
  struct PrunedWeights {
    double log_scale = 0;
    Eigen::ArrayXd by_path, by_symbol;
  };
  /// The state of the paths under one proposal.
  struct ParticleSet {
    std::vector<double> residuals;      ///< z - Rx over the undecided unknowns, path-major
    Eigen::ArrayXd log_weights;         ///< per path
    Table branch_log_weights;           ///< per (path, symbol)
    Table sqrt_weights;                 ///< of the branch weights in units of exp(log_scale)
    std::vector<PrunedWeights> pruned;  ///< per block
  };

  void compute_branch_weights(const Proposal& proposal, Index block, ParticleSet& particles) const;
  Table compute_inclusion_probabilities(Index path_count) const;
  void record_pruned(Index block, ParticleSet& particles) const;
  void extend_paths(const Proposal& proposal, Index block, const Table& inclusion, ParticleSet& particles);

  const Alphabet& alphabet_;
  const Index block_size_;
  std::span<const Proposal> proposals_;
  std::vector<ParticleSet> particle_sets_;      // per proposal
  std::vector<std::vector<Branch>> survivors_;  // per block
  std::vector<double> next_residuals_;
};

}  // namespace haarvest
