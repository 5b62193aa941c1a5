// The two memory layouts of the trials that the driver runs together. In both, real number i of the trial in
// lane k is element i · lanes + k of an array, and a `Simd` holds one value for each lane.
#pragma once

#include "haarvest/batched_linalg/simd_vector.hpp"

namespace haarvest {

/// One trial, with SIMD across its entries.
template <class RealType>
struct SingleTrial {
  using Real = RealType;
  using Simd = OneLane;
  static constexpr int lanes = 1;

  /// Sums `term(cursor)` over `size` entries of each trial. The cursor has `load` and `load_pair`.
  static Simd sum_over(Index size, auto term) { return Simd{simd::sum_over<Real>(size, term)}; }
};

/// A trial in each SIMD lane.
template <class RealType>
struct TrialPack {
  using Real = RealType;
  using Simd = simd::Pack<Real>;
  static constexpr int lanes = lane_count<Simd>;

  struct Cursor {
    Index index;
    Simd load(const Real* array) const { return reinterpret_cast<const Simd*>(array)[index]; }
    simd::Pair<Simd> load_pair(const Real* array) const {
      return {Cursor{2 * index}.load(array), Cursor{2 * index + 1}.load(array)};
    }
  };

  static Simd sum_over(Index size, auto term) {
    Simd sum{};
    for (Index index = 0; index < size; ++index) sum += term(Cursor{index});
    return sum;
  }
};

template <class Simd>
using LayoutOf = std::conditional_t<lane_count<Simd> == 1, SingleTrial<double>, TrialPack<simd::Lane<Simd>>>;

/// The squared norm of each trial's vector, divided by `entry_count`.
template <class Layout>
Layout::Simd compute_mean_power(std::span<const typename Layout::Real> values, Index entry_count) {
  const auto square = [values = values.data()](auto at) { return at.load(values) * at.load(values); };
  return Layout::sum_over(std::ssize(values) / Layout::lanes, square) /
         splat<typename Layout::Simd>(entry_count);
}

}  // namespace haarvest

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template name
#define HAARVEST_FOR_EACH_LAYOUT(name) \
  template name<SingleTrial<float>>;   \
  template name<SingleTrial<double>>;  \
  template name<TrialPack<float>>;     \
  template name<TrialPack<double>>
// NOLINTEND(bugprone-macro-parentheses)
