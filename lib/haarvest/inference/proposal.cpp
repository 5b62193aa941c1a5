#include "haarvest/inference/proposal.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

namespace haarvest {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;

/// The floor of an unknown's posterior variance, as a fraction of its cavity variance.
constexpr double min_variance_ratio = 0.05;

/// The moments of each unknown, from the symbol probabilities of its block.
Moments compute_moments(const Alphabet& alphabet, const ArrayXXd& marginals) {
  const ArrayXXd mean = alphabet.values.lazyProduct(marginals.matrix());
  const ArrayXXd power = alphabet.values.cwiseAbs2().lazyProduct(marginals.matrix());
  return {mean.reshaped(), (power - mean.square()).reshaped()};
}

/// Adds ln N(value; mean, variance), up to a constant, for each symbol (row) of each block (column).
void add_gaussian_log_density(const Alphabet& alphabet, const ArrayXd& mean, const ArrayXd& variance,
                              ArrayXXd& log_weights) {
  for (Index i = 0; i < mean.size(); ++i) {
    log_weights.col(i / alphabet.get_block_size()) -=
        (alphabet.values.row(i % alphabet.get_block_size()).array() - mean[i]).square() / (2 * variance[i]);
  }
}

/// The diagonal of (RᵀR)⁻¹. R is inverted in panels, which skips most of the zeros.
ArrayXd compute_inverse_diagonal(const Matrix<double>& r) {
  constexpr Index panel_size = 64;
  ArrayXd diagonal = ArrayXd::Zero(r.rows());
  for (Index first = 0; first < r.rows(); first += panel_size) {
    const Index end = std::min(first + panel_size, r.rows());
    Matrix<double> columns = Matrix<double>::Identity(end, end).rightCols(end - first);
    r.topLeftCorner(end, end).triangularView<Eigen::Upper>().solveInPlace(columns);
    diagonal.head(end) += columns.rowwise().squaredNorm().array();
  }
  return diagonal;
}

}  // namespace

double normalize_log_weights(Eigen::Ref<ArrayXd> log_weights) {
  const double max_log = log_weights.maxCoeff();
  log_weights = (log_weights - max_log).exp();
  const double sum = log_weights.sum();
  log_weights /= sum;
  return max_log + std::log(sum);
}

/// Moment matching: cavity times site has the mean and variance of cavity times prior.
Sites make_decoder_sites(const Alphabet& alphabet, const ArrayXd& cavity_mean,
                         const ArrayXd& cavity_variance) {
  ArrayXXd marginals =
      alphabet.probabilities.array().log().replicate(1, cavity_mean.size() / alphabet.get_block_size());
  add_gaussian_log_density(alphabet, cavity_mean, cavity_variance, marginals);
  for (auto block : marginals.colwise()) normalize_log_weights(block);
  const auto [mean, variance] = compute_moments(alphabet, marginals);
  return {(1 / variance.max(min_variance_ratio * cavity_variance) - 1 / cavity_variance)
              .max(alphabet.get_precision()),
          mean, (mean - cavity_mean) / cavity_variance};
}

Proposal::Proposal(const Alphabet& alphabet, const Likelihood& likelihood, Sites initial_sites)
    : sites(std::move(initial_sites)) {
  const auto& [precision, centre, slope] = sites;
  Matrix<double> total = likelihood.gram;
  total.diagonal() += precision.matrix();
  r = total.llt().matrixU();
  z = r.triangularView<Eigen::Upper>().transpose().solve(likelihood.matched +
                                                         (precision * centre + slope).matrix());
  mean = Vector<double>(r.triangularView<Eigen::Upper>().solve(z));
  variance = compute_inverse_diagonal(r);

  const Index block_size = alphabet.get_block_size();
  log_ratios = alphabet.probabilities.array().log().replicate(1, z.size() / block_size);
  for (Index i = 0; i < z.size(); ++i) {
    const auto offsets = alphabet.values.row(i % block_size).array() - centre[i];
    log_ratios.col(i / block_size) += offsets * (precision[i] * offsets / 2 - slope[i]);
  }
  marginals = log_ratios;
  add_gaussian_log_density(alphabet, mean, variance, marginals);

  // The factors of 2π cancel here and in the path weights, so both omit them.
  log_evidence = z.squaredNorm() / 2 - r.diagonal().array().log().sum() -
                 (centre * (precision * centre / 2 + slope)).sum();
  for (Index block = 0; block < marginals.cols(); ++block) {
    const double log_scale = normalize_log_weights(marginals.col(block)) -
                             variance.segment(block * block_size, block_size).log().sum() / 2;
    log_ratios.col(block) -= log_scale;
    log_evidence += log_scale;
  }

  // Far from a fixed point, the Bethe evidence can be much too large: the gains of many blocks are counted as
  // independent, or a site favours values that its prior does not. The marginal means are then further from
  // the Gaussian posterior, or from the sites, than a sample would be. Penalise that excess.
  const ArrayXd means = compute_moments(alphabet, marginals).mean;
  const double posterior_distance = (z - r.lazyProduct(means.matrix())).squaredNorm();
  const double site_distance = ((precision * (means - centre) - slope).square() / precision).sum();
  for (const double distance : {posterior_distance, site_distance})
    log_penalty -= std::max(distance - static_cast<double>(z.size()), 0.0) / 2;
}

Proposal make_prior_proposal(const Alphabet& alphabet, const Likelihood& likelihood) {
  const double precision = alphabet.get_precision();
  const ArrayXd zeros = ArrayXd::Zero(likelihood.matched.size());
  Proposal prior(alphabet, likelihood, {zeros + precision, zeros, zeros});

  // These sites are normalised densities, so their scale needs no approximation.
  const ArrayXd log_ratios = alphabet.probabilities.array().log() +
                             precision / 2 * alphabet.values.colwise().squaredNorm().transpose().array() -
                             static_cast<double>(alphabet.get_block_size()) * std::log(precision) / 2;
  prior.log_evidence += (prior.log_ratios.row(0) - log_ratios[0]).sum();
  prior.log_ratios.colwise() = log_ratios;
  prior.log_penalty = 0;
  return prior;
}

/// All unknowns share one `ratio` of posterior to cavity variance, as in VAMP. Per-entry ratios would make
/// expectation propagation overconfident after a few iterations.
Sites Proposal::compute_next_sites(const Alphabet& alphabet) const {
  constexpr double step_size = 0.5;
  const Moments posterior = compute_moments(alphabet, marginals);
  const ArrayXd cavity_precision = (1 / variance - sites.precision).max(0);
  const double ratio = std::max((posterior.variance * cavity_precision).mean(), min_variance_ratio);
  const ArrayXd precision = ((1 / ratio - 1) * cavity_precision).max(alphabet.get_precision());
  const ArrayXd old_slope = sites.slope - sites.precision * (posterior.mean - sites.centre);
  const ArrayXd slope = old_slope + (posterior.mean - mean) / variance;

  // The means and the variances of the sites are damped.
  const ArrayXd damped = 1 / (step_size / precision + (1 - step_size) / sites.precision);
  return {damped, posterior.mean,
          damped * (step_size * slope / precision + (1 - step_size) * old_slope / sites.precision)};
}

}  // namespace haarvest
