#include "haarvest/inference/path_search.hpp"

#include <algorithm>
#include <ranges>

#include "haarvest/random/random.hpp"

namespace haarvest {

void PathSearch::run(std::span<const Proposal> proposals, Index path_count) {
  proposals_ = proposals;
  survivors_.resize(proposals.front().marginals.cols());
  particle_sets_.resize(std::max(particle_sets_.size(), proposals.size()));
  for (auto [proposal, particles] : std::views::zip(proposals, particle_sets_)) {
    particles.residuals.assign(proposal.z.begin(), proposal.z.end());
    particles.log_weights.setConstant(1, proposal.log_evidence);
    particles.pruned.resize(survivors_.size());
  }

  Random random(Digest{}, 0);  // a fixed stream, so no result depends on its index in the batch
  for (Index block = std::ssize(survivors_) - 1; block >= 0; --block) {
    for (auto [proposal, particles] : std::views::zip(proposals, particle_sets_))
      compute_branch_weights(proposal, block, particles);
    const Table inclusion = compute_inclusion_probabilities(path_count);

    // Systematic sampling: a branch survives whenever `cumulative` crosses an integer.
    survivors_[block].clear();
    double cumulative = random.uniform();
    for (Index symbol = 0; symbol < inclusion.cols(); ++symbol) {
      for (Index path = 0; path < inclusion.rows(); ++path) {
        cumulative += inclusion(path, symbol);
        if (cumulative < 1) continue;
        cumulative -= 1;
        survivors_[block].push_back({path, symbol});
      }
    }
    for (auto [proposal, particles] : std::views::zip(proposals, particle_sets_)) {
      record_pruned(block, particles);
      extend_paths(proposal, block, inclusion, particles);
    }
  }
}

/// Deciding `block` replaces the proposal's sites by the true prior.
void PathSearch::compute_branch_weights(const Proposal& proposal, Index block, ParticleSet& particles) const {
  const Index first = block * block_size_, path_count = particles.log_weights.size();
  const Eigen::Map<const Table> residuals(particles.residuals.data(), first + block_size_, path_count);
  const Table block_residuals = residuals.bottomRows(block_size_).transpose();
  const double log_density = proposal.r.diagonal().segment(first, block_size_).array().log().sum();
  particles.branch_log_weights.resize(path_count, alphabet_.size());
  for (Index symbol = 0; symbol < alphabet_.size(); ++symbol) {
    const auto value = alphabet_.values.col(symbol);
    auto branch_column = particles.branch_log_weights.col(symbol);
    branch_column = particles.log_weights + (proposal.log_ratios(symbol, block) + log_density);
    for (Index k = 0; k < block_size_; ++k) {
      const double image = proposal.r.row(first + k).segment(first, block_size_).dot(value);
      branch_column -= (block_residuals.col(k) - image).square() / 2;
    }
  }
  const double log_scale = particles.pruned[block].log_scale = particles.branch_log_weights.maxCoeff();
  particles.sqrt_weights = ((particles.branch_log_weights - log_scale) / 2).exp();
}

/// Proportional to `sqrt_weights`, since an LLR is determined by its less probable hypothesis.
PathSearch::Table PathSearch::compute_inclusion_probabilities(Index path_count) const {
  const Index current_count = particle_sets_.front().log_weights.size();
  const bool is_exhaustive = std::pow(alphabet_.size(), survivors_.size()) <= static_cast<double>(path_count);
  if (is_exhaustive) return Table::Ones(current_count, alphabet_.size());
  const double quota = static_cast<double>(path_count) / static_cast<double>(proposals_.size());
  Table inclusion = Table::Zero(current_count, alphabet_.size());
  for (const ParticleSet& particles : std::span(particle_sets_).first(proposals_.size()))
    inclusion += particles.sqrt_weights * (quota / particles.sqrt_weights.sum());
  return inclusion.min(1);
}

void PathSearch::record_pruned(Index block, ParticleSet& particles) const {
  for (const auto& [path, symbol] : survivors_[block]) particles.sqrt_weights(path, symbol) = 0;
  particles.pruned[block].by_path = particles.sqrt_weights.square().rowwise().sum();
  particles.pruned[block].by_symbol = particles.sqrt_weights.square().colwise().sum();
}

/// Replaces the paths by the surviving branches of `block`.
void PathSearch::extend_paths(const Proposal& proposal, Index block, const Table& inclusion,
                              ParticleSet& particles) {
  const Index undecided = block * block_size_, path_count = std::ssize(survivors_[block]);
  const Matrix<double> images =
      proposal.r.block(0, undecided, undecided, block_size_).lazyProduct(alphabet_.values);
  const Eigen::Map<const Matrix<double>> residuals(particles.residuals.data(), undecided + block_size_,
                                                   inclusion.rows());
  next_residuals_.resize(undecided * path_count);
  Eigen::Map<Matrix<double>> next_residuals(next_residuals_.data(), undecided, path_count);
  Eigen::ArrayXd survivor_inclusion(path_count);
  particles.log_weights.resize(path_count);
  for (Index next = 0; next < path_count; ++next) {
    const auto [path, symbol] = survivors_[block][next];
    next_residuals.col(next) = residuals.col(path).head(undecided) - images.col(symbol);
    particles.log_weights[next] = particles.branch_log_weights(path, symbol);
    survivor_inclusion[next] = inclusion(path, symbol);
  }
  particles.log_weights -= survivor_inclusion.log();
  std::swap(particles.residuals, next_residuals_);
}

Matrix<double> PathSearch::get_complete_paths() const {
  Matrix<double> x(get_log_weights().size(), std::ssize(survivors_) * block_size_);
  for (Index leaf = 0; leaf < x.rows(); ++leaf) {
    for (Index block = 0, path = leaf; block < std::ssize(survivors_); path = survivors_[block++][path].path)
      x.row(leaf).segment(block * block_size_, block_size_) =
          alphabet_.values.col(survivors_[block][path].symbol);
  }
  return x;
}

PathSearch::Table PathSearch::count_marginals(const Eigen::ArrayXd& weights) const {
  Table marginals = Table::Zero(alphabet_.size(), std::ssize(survivors_));
  for (Index leaf = 0; leaf < weights.size(); ++leaf) {
    for (Index block = 0, path = leaf; block < std::ssize(survivors_); path = survivors_[block++][path].path)
      marginals(survivors_[block][path].symbol, block) += weights[leaf];
  }
  return marginals;
}

/// A pruned branch contributes its symbols for decided blocks, and the proposal's marginals for the others.
/// If has_few_ancestors(), its symbols are uninformative, and the proposal's marginals are used throughout.
PathSearch::PartialPosterior PathSearch::estimate_pruned() const {
  const Index blocks = std::ssize(survivors_), count = std::ssize(proposals_);
  Table scales(blocks, count);
  for (Index k = 0; k < count; ++k) {
    for (Index block = 0; block < blocks; ++block)
      scales(block, k) = particle_sets_[k].pruned[block].log_scale + proposals_[k].log_penalty;
  }
  const double log_scale = scales.maxCoeff();
  scales = (scales - log_scale).exp();

  Table marginals = Table::Zero(alphabet_.size(), blocks), proposal_marginals = marginals;
  for (Index k = 0; k < count; ++k) {
    double pruned_above = 0;  // the weight pruned before `block`
    for (Index block = blocks - 1; block >= 0; --block) {
      const PrunedWeights& pruned = particle_sets_[k].pruned[block];
      marginals.col(block) +=
          pruned_above * proposals_[k].marginals.col(block) + scales(block, k) * pruned.by_symbol;
      pruned_above += scales(block, k) * pruned.by_symbol.sum();
    }
    proposal_marginals += pruned_above * proposals_[k].marginals;
  }
  Eigen::ArrayXd pruned_below = Eigen::ArrayXd::Zero(get_log_weights().size());  // per survivor
  for (Index block = 0; block < blocks; ++block) {
    Eigen::ArrayXd by_path = Eigen::ArrayXd::Zero(particle_sets_.front().pruned[block].by_path.size());
    for (Index k = 0; k < count; ++k) by_path += scales(block, k) * particle_sets_[k].pruned[block].by_path;
    for (Index next = 0; next < pruned_below.size(); ++next) {
      const auto [path, symbol] = survivors_[block][next];
      marginals(symbol, block) += pruned_below[next];
      by_path[path] += pruned_below[next];
    }
    pruned_below = std::move(by_path);
  }
  const double total = pruned_below[0];
  if (has_few_ancestors()) marginals = proposal_marginals;
  if (total > 0) marginals /= total;
  return {log_scale + std::log(total / static_cast<double>(count)), marginals};
}

}  // namespace haarvest
