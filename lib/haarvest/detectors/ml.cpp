// Maximum likelihood: the x that minimises ‖y - Hx‖, by the sphere decoder of Schnorr and Euchner (1994). The
// search is depth first, in order of cost, and prunes any path above the best complete one.
#include <algorithm>

#include "haarvest/detectors/search_tree.hpp"

namespace haarvest {
namespace {

/// The complexity is unbounded at low SNR. After this many nodes, the search returns its best vector.
constexpr std::int64_t max_node_count = 4'000'000;

/// Enumerates a node's values by increasing cost. The cost is convex, so they zigzag out from the minimum.
template <class Real>
class Branches {
 public:
  struct Branch {
    Real value, cost;
  };

  Branches() = default;
  Branches(std::span<const Real> values, typename SearchTree<Real>::BranchMetric metric, Real cost)
      : values_(values), metric_(metric), cost_(cost) {
    Real min_cost = metric(values[0]);
    for (Index k = 1; k < std::ssize(values); ++k) {
      const Real value_cost = metric(values[k]);
      above_ = value_cost < min_cost ? k : above_;
      min_cost = std::min(min_cost, value_cost);
    }
    below_ = above_ - 1;
  }

  /// The cost is infinite once all values are exhausted.
  Branch pop_cheapest() {
    const Branch lower = get_branch(below_), upper = get_branch(above_);
    const bool down = lower.cost < upper.cost;
    below_ -= down ? 1 : 0;
    above_ += down ? 0 : 1;
    return down ? lower : upper;
  }

 private:
  Branch get_branch(Index k) const {
    if (k < 0 || k >= std::ssize(values_)) return {0, Real(infinity)};
    return {values_[k], cost_ + metric_(values_[k])};
  }

  std::span<const Real> values_;
  typename SearchTree<Real>::BranchMetric metric_{};
  Real cost_ = 0;  // of the path so far
  Index below_ = 0, above_ = 0;
};

template <class Simd>
class SphereDecoder final : public Detector<Simd> {
  using Real = simd::Lane<Simd>;

 public:
  explicit SphereDecoder(const Model& model)
      : Detector<Simd>(model, has_real_values(*model.prior, model.field)),
        tree_(*model.prior, this->shape_),
        branches_(tree_.get_depth()),
        residuals_(tree_.get_depth() * tree_.get_pack_count()),
        path_(tree_.get_depth()),
        best_(path_) {}

  IterationSummary<Simd> iterate() override {
    const Simd noise_variance = this->compute_noise_variance();
    IterationSummary<Simd> summary;
    for_each_lane(this->active_lanes_, [&](int lane) {
      tree_.build(this->equations_, lane, noise_variance[lane]);
      if (!search_tree()) summary.budget_exhausted |= 1U << lane;
      tree_.write_path(best_.data(), this->estimate_, lane);
    });
    this->decision_statistic_ = this->estimate_;
    return summary;
  }

 private:
  /// Returns false if `max_node_count` was exceeded.
  bool search_tree() {
    const Index top = tree_.get_depth() - 1;
    Real radius = Real(infinity);  // the cost of best_
    std::copy_n(tree_.get_root(), tree_.get_pack_count(), get_residual(top));
    expand_node(top, 0);
    std::int64_t node_count = 0;
    for (Index level = top; level <= top;) {
      const auto [value, cost] = branches_[level].pop_cheapest();
      if (!(cost < radius)) {
        ++level;
        continue;
      }
      if (++node_count > max_node_count) return false;
      path_[level] = value;
      if (level == 0) {
        radius = cost;
        best_ = path_;
        ++level;
      } else {
        tree_.update_residual(get_residual(level), level, value, get_residual(level - 1));
        expand_node(--level, cost);
      }
    }
    return true;
  }

  void expand_node(Index level, Real cost) {
    branches_[level] = {tree_.get_candidates(level, path_.data()),
                        tree_.get_branch_metric(get_residual(level), level), cost};
  }

  simd::Pack<Real>* get_residual(Index level) { return &residuals_[level * tree_.get_pack_count()]; }

  SearchTree<Real> tree_;
  std::vector<Branches<Real>> branches_;
  std::vector<simd::Pack<Real>> residuals_;
  std::vector<Real> path_, best_;
};

const Registration<Algorithm> ml({.name = "ml",
                                  .help = "maximum likelihood, by a sphere decoder",
                                  .revision = "1"},
                                 [](const Model& model) {
                                   require_additive_noise(model);
                                   require_discrete_prior(model);
                                   require_inputs_up_to(model, 256);
                                   return make_detector_algorithm<SphereDecoder>({.iterative = false});
                                 });

}  // namespace
}  // namespace haarvest
