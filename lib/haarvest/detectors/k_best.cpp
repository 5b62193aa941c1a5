// The K-best detector (Guo and Nilsson, 2006): a breadth-first tree search that keeps K paths at each level.
#include <algorithm>

#include "haarvest/detectors/search_tree.hpp"

namespace haarvest {
namespace {

template <class Simd>
class KBest final : public Detector<Simd> {
  using Real = simd::Lane<Simd>;

  /// The paths that have reached one level.
  struct Paths {
    std::vector<Real> costs, values;
    std::vector<simd::Pack<Real>> residuals;
  };
  struct Extension {
    Real cost, value;
    Index parent;
  };

 public:
  explicit KBest(const Model& model)
      : Detector<Simd>(model, has_real_values(*model.prior, model.field)),
        survivor_count_(model.parameters.get_integer("paths")),
        tree_(*model.prior, this->shape_) {
    for (Paths* paths : {&paths_, &next_}) {
      paths->values.resize(survivor_count_ * tree_.get_depth());
      paths->residuals.resize(survivor_count_ * tree_.get_pack_count());
    }
  }

  IterationSummary<Simd> iterate() override {
    const Simd noise_variance = this->compute_noise_variance();
    for_each_lane(this->active_lanes_, [&](int lane) {
      tree_.build(this->equations_, lane, noise_variance[lane]);
      // Paths above `greedy_cost` rank behind all others. Pruning them saves most of the work, and changes
      // the result only if no path survives.
      const Real greedy_cost = search_tree(1, Real(infinity));
      if (search_tree(survivor_count_, greedy_cost) == Real(infinity))
        search_tree(survivor_count_, Real(infinity));
      tree_.write_path(paths_.values.data(), this->estimate_, lane);
    });
    this->decision_statistic_ = this->estimate_;
    return {};
  }

 private:
  /// Puts the best path first in `paths_`, and returns its cost; infinity if none is within `radius`.
  Real search_tree(Index survivor_count, Real radius) {
    paths_.costs.assign(1, 0);
    std::copy_n(tree_.get_root(), tree_.get_pack_count(), paths_.residuals.data());
    for (Index level = tree_.get_depth() - 1; level >= 0; --level) {
      extend_paths(level, radius);
      select_survivors(level, level == 0 ? 1 : survivor_count);
    }
    return paths_.costs.empty() ? Real(infinity) : paths_.costs.front();
  }

  void extend_paths(Index level, Real radius) {
    extensions_.clear();
    for (Index path = 0; path < std::ssize(paths_.costs); ++path) {
      const auto metric = tree_.get_branch_metric(&paths_.residuals[path * tree_.get_pack_count()], level);
      for (const Real value : tree_.get_candidates(level, &paths_.values[path * tree_.get_depth()])) {
        const Real cost = paths_.costs[path] + metric(value);
        if (cost <= radius) extensions_.push_back({cost, value, path});
      }
    }
  }

  void select_survivors(Index level, Index survivor_count) {
    if (std::ssize(extensions_) > survivor_count) {
      std::ranges::nth_element(extensions_, extensions_.begin() + (survivor_count - 1), {}, &Extension::cost);
      extensions_.resize(survivor_count);
    }
    const Index depth = tree_.get_depth(), packs = tree_.get_pack_count();
    next_.costs.clear();
    for (const auto& [cost, value, parent] : extensions_) {
      const Index path = std::ssize(next_.costs);
      next_.costs.push_back(cost);
      std::copy_n(&paths_.values[parent * depth], depth, &next_.values[path * depth]);
      next_.values[path * depth + level] = value;
      tree_.update_residual(&paths_.residuals[parent * packs], level, value, &next_.residuals[path * packs]);
    }
    std::swap(paths_, next_);
  }

  const Index survivor_count_;
  SearchTree<Real> tree_;
  Paths paths_, next_;
  std::vector<Extension> extensions_;
};

const Registration<Algorithm> k_best({.name = "k_best",
                                      .help = "a tree search that keeps the cheapest paths at each level",
                                      .keys = {{.name = "paths",
                                                .kind = Key::Kind::integer,
                                                .help = "the candidates kept",
                                                .fallback = std::int64_t{64},
                                                .low = {1},
                                                .high = {65536}}},
                                      .revision = "1"},
                                     [](const Model& model) {
                                       require_additive_noise(model);
                                       require_discrete_prior(model);
                                       require_inputs_up_to(model, 256);
                                       return make_detector_algorithm<KBest>({.iterative = false});
                                     });

}  // namespace
}  // namespace haarvest
