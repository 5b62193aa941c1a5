#include "haarvest/inference/path_sampler.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <ranges>

#include "haarvest/inference/inference.hpp"

namespace haarvest {
namespace {

// These constants affect only the cost: with enough paths, all values give the same posterior.
constexpr Index min_paths = 256, max_paths = 4096, max_paths_times_unknowns = 1 << 19;
constexpr unsigned turbo_iterations = 16;
/// The path count grows while pruned branches add more than this to the expected symbol errors.
constexpr double relative_tolerance = 0.1, absolute_tolerance = 1e-3;

/// ln(eᵃ + eᵇ)
double log_add_exp(double a, double b) {
  return a == b ? a + std::numbers::ln2 : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

double compute_expected_errors(const Eigen::ArrayXXd& marginals) {
  return (1 - marginals.colwise().maxCoeff()).sum();
}

/// The pivot order of a sorted Cholesky factorisation, which puts the strongest blocks at the root of the
/// search. `schur` starts as the regularised Gram matrix and is overwritten by its Schur complements.
std::vector<Index> sort_weakest_first(Matrix<double> schur, Index block_size) {
  const Index size = schur.rows();
  auto order = std::views::iota(Index{0}, size) | std::ranges::to<std::vector>();
  for (Index first = 0; first < size; first += block_size) {
    Index weakest = 0;
    schur.diagonal().tail(size - first).minCoeff(&weakest);
    const Index pivot = first + weakest / block_size * block_size;
    for (Index k = 0; k < block_size; ++k) {
      schur.row(first + k).swap(schur.row(pivot + k));
      schur.col(first + k).swap(schur.col(pivot + k));
      std::swap(order[first + k], order[pivot + k]);
    }
    for (Index i = first; i < first + block_size; ++i) {
      for (Index j = i + 1; j < size; ++j)
        schur.col(j).tail(size - i - 1) -= schur(i, j) / schur(i, i) * schur.col(i).tail(size - i - 1);
    }
  }
  return order;
}

}  // namespace

PathSampler::PathSampler(Alphabet alphabet, std::stop_token stop)
    : alphabet_(std::move(alphabet)), stop_(std::move(stop)), search_(alphabet_) {}

void PathSampler::set_problem(const RealProblem& problem, double noise_variance) {
  problem_ = &problem;
  const Index size = problem.h.cols();
  const Matrix<double> gram = problem.h.transpose() * problem.h / noise_variance;
  const Vector<double> matched = problem.h.transpose().lazyProduct(problem.y) / noise_variance;
  order_ = sort_weakest_first(gram + alphabet_.get_precision() * Matrix<double>::Identity(size, size),
                              alphabet_.get_block_size());
  likelihood_ = {gram(order_, order_), matched(order_)};
  const double log_normalizer = std::log(2 * std::numbers::pi * noise_variance);
  log_likelihood_of_zero_ =
      -(problem.y.squaredNorm() / noise_variance + static_cast<double>(problem.y.size()) * log_normalizer) /
      2;

  // The second proposal covers the decoder's solution, which the first misses in a large system.
  proposals_.clear();
  proposals_.push_back(make_prior_proposal(alphabet_, likelihood_));
  add_proposal({alphabet_, likelihood_,
                make_decoder_sites(alphabet_, problem.cavity_mean(order_), problem.cavity_variance(order_))});
}

/// Skips the non-finite proposal of a diverged decoder.
void PathSampler::add_proposal(Proposal proposal) {
  if (std::isfinite(proposal.log_evidence)) proposals_.push_back(std::move(proposal));
}

Matrix<double> PathSampler::compute_marginals() {
  // The first two proposals can underestimate the pruned evidence, so accept them only if it is negligible.
  Table mixed;
  if (!search_and_mix(min_paths, 0, mixed)) {
    add_turbo_proposals();
    const Index limit = std::min(max_paths, max_paths_times_unknowns / problem_->h.cols());
    Index path_count = min_paths;
    while (!search_and_mix(path_count, relative_tolerance, mixed) && 4 * path_count <= limit) path_count *= 4;
  }
  const Index block_size = alphabet_.get_block_size();
  Matrix<double> unsorted(mixed.rows(), mixed.cols());
  for (Index block = 0; block < mixed.cols(); ++block)
    unsorted.col(order_[block * block_size] / block_size) = mixed.col(block);
  return unsorted;
}

double PathSampler::estimate_log_evidence() {
  run_search(min_paths);
  return log_likelihood_of_zero_ + log_add_exp(survivor_log_evidence_, pruned_.log_evidence);
}

/// Early iterations are calibrated but diffuse; late ones are concentrated but can be wrong. The powers of
/// two span that range, and are weighted by their evidence.
void PathSampler::add_turbo_proposals() {
  Sites sites = proposals_.front().compute_next_sites(alphabet_);
  for (unsigned iteration = 1; iteration <= turbo_iterations; ++iteration) {
    throw_if_stopped(stop_);
    Proposal proposal(alphabet_, likelihood_, sites);
    sites = proposal.compute_next_sites(alphabet_);
    if (iteration > 1 && std::has_single_bit(iteration)) add_proposal(std::move(proposal));
  }
}

void PathSampler::run_search(Index path_count) {
  throw_if_stopped(stop_);
  search_.run(proposals_, path_count);
  weights_ = search_.get_log_weights();
  if (problem_->log_correction) {
    Matrix<double> x(weights_.size(), order_.size());
    x(Eigen::indexing::all, order_) = search_.get_complete_paths();
    weights_ += problem_->log_correction(x);
  }
  survivor_log_evidence_ = normalize_log_weights(weights_);

  // The survivors' importance weights already account for pruned branches, so the proposals' estimate counts
  // as one more effective sample. With a single survivor, all of the pruned evidence is counted.
  pruned_ = search_.estimate_pruned();
  if (!search_.has_few_ancestors()) pruned_.log_evidence += std::log(weights_.square().sum());
}

/// Sets `mixed` to the mixture of the sampled and pruned marginals. Returns whether `tolerance` is met.
bool PathSampler::search_and_mix(Index path_count, double tolerance, Table& mixed) {
  run_search(path_count);
  const Table sampled =
      problem_->log_correction ? search_.count_marginals(weights_) : compute_smoothed_marginals();
  const double pruned_fraction = 1 / (1 + std::exp(survivor_log_evidence_ - pruned_.log_evidence));
  mixed = (1 - pruned_fraction) * sampled + pruned_fraction * pruned_.marginals;

  // If the search contradicts the last proposal, both may have converged to a neighbour of the true x, whose
  // large evidence makes the pruned evidence appear negligible.
  if ((sampled - proposals_.back().marginals).abs().maxCoeff() > 0.5) return false;

  // The LMMSE marginals bound the error that the pruned branches can add.
  const double expected_errors = compute_expected_errors(sampled),
               lmmse_errors = compute_expected_errors(proposals_.front().marginals);
  return pruned_fraction * (lmmse_errors - expected_errors) <
         tolerance * expected_errors + absolute_tolerance;
}

/// Rao-Blackwellisation: under Gaussian noise, each path gives the exact conditional posterior of each block
/// given the others. This has much less variance than count_marginals.
PathSampler::Table PathSampler::compute_smoothed_marginals() const {
  const auto& [gram, matched] = likelihood_;
  const Index block_size = alphabet_.get_block_size(), blocks = gram.rows() / block_size,
              path_count = weights_.size();
  Matrix<double> off_diagonal = gram;
  for (Index first = 0; first < gram.rows(); first += block_size)
    off_diagonal.block(first, first, block_size, block_size).setZero();
  const Matrix<double> fields =
      matched.transpose().replicate(path_count, 1) - search_.get_complete_paths() * off_diagonal;

  Table marginals(alphabet_.size(), blocks), log_weights(path_count, alphabet_.size());
  for (Index block = 0, first = 0; block < blocks; ++block, first += block_size) {
    const auto diagonal = gram.block(first, first, block_size, block_size);
    for (Index symbol = 0; symbol < alphabet_.size(); ++symbol) {
      const auto value = alphabet_.values.col(symbol);
      log_weights.col(symbol) =
          std::log(alphabet_.probabilities[symbol]) - value.dot(diagonal.lazyProduct(value)) / 2;
      for (Index k = 0; k < block_size; ++k)
        log_weights.col(symbol) += value[k] * fields.col(first + k).array();
    }
    const Eigen::ArrayXd max_log = log_weights.rowwise().maxCoeff();
    for (auto column : log_weights.colwise()) column = (column - max_log).exp();
    const Eigen::ArrayXd path_weights = weights_ / log_weights.rowwise().sum();
    marginals.col(block) = log_weights.matrix().transpose().lazyProduct(path_weights.matrix());
  }
  return marginals;
}

}  // namespace haarvest
