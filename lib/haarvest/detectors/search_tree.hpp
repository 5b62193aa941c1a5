// ‖y - Hx‖² as a path metric, for the tree-search detectors.
//
// A sorted QR decomposition (Wübben, Böhnke, Kühn and Kammeyer, 2003) of H, extended by √α I, gives ‖y - Hx‖²
// = ‖z - Rx‖² + α Σ (peak_power - xᵢ²) + constant, where peak_power is the largest xᵢ². R is triangular, so a
// search from the last level to the first adds one non-negative term per level. The identity is exact for any
// α, and α > 0 also covers outputs < inputs.
#pragma once

#include "haarvest/detectors/detector.hpp"
#include "haarvest/priors/slicer.hpp"

namespace haarvest {

template <class Real>
class SearchTree {
 public:
  using P = simd::Pack<Real>;

  SearchTree(const Prior& prior, const SystemShape& shape);

  /// Builds the tree of one `lane`. `noise_variance` is per real value of y.
  template <class Simd>
  void build(const NormalEquations<Simd>& equations, int lane, Real noise_variance) {
    factorise({as_scalar_span(equations.get_gram_data()).data() + lane,
               equations.get_gram_stride() * lane_count<Simd>, lane_count<Simd>},
              as_scalar_span(equations.get_matched_data()).data() + lane, noise_variance);
  }

  Index get_depth() const { return size_; }

  // A residual is z - Rx over the undecided levels, stored in get_pack_count() SIMD packs.
  Index get_pack_count() const { return pack_count_; }
  const P* get_root() const { return root_.data(); }

  /// Writes to `next` the residual after deciding `value` at `level`.
  void update_residual(const P* residual, Index level, Real value, P* next) const {
    const P* column = &columns_[order_[level] * pack_count_];
    for (Index k = 0; k * simd::lanes<Real> < level; ++k) next[k] = residual[k] - value * column[k];
  }

  /// The values allowed at `level`, ascending, given `path[l]` at each higher level l.
  std::span<const Real> get_candidates(Index level, const Real* path) const {
    const Index other = partner_level_[level];
    return other > level ? get_conditional_values(order_[level], path[other])
                         : values_[get_axis(order_[level])];
  }

  /// The cost increment at one node, a convex function of the value.
  struct BranchMetric {
    Real residual, pivot, alpha, peak_power;

    Real operator()(Real value) const {
      const Real distance = residual - pivot * value;
      return distance * distance + alpha * (peak_power - value * value);
    }
  };
  BranchMetric get_branch_metric(const P* residual, Index level) const {
    return {reinterpret_cast<const Real*>(residual)[level], pivots_[level], alpha_, peak_power_};
  }

  /// Writes a complete `path` into one `lane` of `x`.
  template <class Simd>
  void write_path(const Real* path, SimdVector<Simd>& x, int lane) const {
    for (Index level = 0; level < size_; ++level)
      x[order_[level] * shape_.get_unknown_stride()][lane] = path[level];
  }

 private:
  struct StridedMatrix {
    const Real* data;
    Index row_stride, column_stride;
  };

  void factorise(StridedMatrix gram, const Real* matched, Real noise_variance);
  int get_axis(Index index) const {
    return static_cast<int>(index & (shape_.count_unknowns() > shape_.inputs ? 1 : 0));
  }
  std::span<const Real> get_conditional_values(Index index, Real partner) const;

  SystemShape shape_;
  Index size_, pack_count_;
  std::array<std::vector<Real>, 2> values_;  // of the real parts, and of the imaginary ones
  /// For a non-rectangular constellation: for each axis and value, the values allowed on the other axis.
  std::array<std::vector<std::vector<Real>>, 2> partners_;
  Real peak_power_ = 0, real_variance_, alpha_ = 0;

  std::vector<Index> order_, partner_level_, levels_;
  std::vector<Real> pivots_;
  std::vector<P> rows_, columns_, root_, schur_diagonal_, matched_;
};

}  // namespace haarvest
