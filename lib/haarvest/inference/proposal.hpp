// Gaussian approximations of the priors of discrete unknowns: the sites of expectation propagation. The
// resulting Gaussian posterior gives estimates of the evidence and the marginals.
#pragma once

#include "haarvest/numeric/vector.hpp"

namespace haarvest {

/// The prior of a block of unknowns: one real value, or the real and imaginary parts of a complex one.
struct Alphabet {
  Matrix<double> values;  ///< (block size, symbols)
  Vector<double> probabilities;

  Index get_block_size() const { return values.rows(); }
  Index size() const { return values.cols(); }
  /// The precision of a zero-mean Gaussian with the same power.
  double get_precision() const {
    return static_cast<double>(get_block_size()) / values.colwise().squaredNorm().dot(probabilities);
  }
};

/// The likelihood exp(matchedᵀ x - xᵀ gram x/2). All evidences use this normalisation.
struct Likelihood {
  Matrix<double> gram;     ///< HᵀH / noise variance
  Vector<double> matched;  ///< Hᵀy / noise variance
};

/// The entrywise moments of a vector.
struct Moments {
  Eigen::ArrayXd mean, variance;
};

/// For each unknown, the Gaussian exp(slope (x - centre) - precision (x - centre)²/2).
struct Sites {
  Eigen::ArrayXd precision, centre, slope;
};

/// The sites that reproduce a decoder's posterior, given its cavity distribution for each unknown.
Sites make_decoder_sites(const Alphabet& alphabet, const Eigen::ArrayXd& cavity_mean,
                         const Eigen::ArrayXd& cavity_variance);

struct Proposal {
  Proposal(const Alphabet& alphabet, const Likelihood& likelihood, Sites initial_sites);

  /// The sites after one damped iteration of the turbo decoder.
  Sites compute_next_sites(const Alphabet& alphabet) const;

  Sites sites;

  // With the sites as priors, the posterior is exp(-‖z - Rx‖²/2), where R is upper triangular.
  Matrix<double> r;
  Vector<double> z;
  Eigen::ArrayXd mean, variance;

  /// The tilted distribution of each block (column): its true prior, with sites for all other blocks.
  Eigen::ArrayXXd marginals;
  /// ln(true prior / sites) for each symbol (row) and block (column). The constructor scales the sites so
  /// that this ratio has mean 1 under the Gaussian posterior.
  Eigen::ArrayXXd log_ratios;
  /// The log evidence under the scaled sites, which is the Bethe approximation of the true one.
  double log_evidence = 0;
  /// Added to the log weight of pruned branches. Negative if the sites fit y badly, and otherwise 0.
  double log_penalty = 0;
};

/// A zero-mean Gaussian prior: it gives the LMMSE marginals, and the exact evidence of a Gaussian x.
Proposal make_prior_proposal(const Alphabet& alphabet, const Likelihood& likelihood);

/// Replaces `log_weights` by their softmax, and returns their log-sum-exp.
double normalize_log_weights(Eigen::Ref<Eigen::ArrayXd> log_weights);

}  // namespace haarvest
