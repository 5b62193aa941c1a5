// SIMD types for batched code, which runs one trial per lane.
//
// Such code is a template on `Simd`: a pack of floats or doubles for small systems, or `OneLane` for large
// ones, which run one trial at a time. All have elementwise arithmetic, comparison and `?:`.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "haarvest/numeric/simd.hpp"

namespace haarvest {

using OneLane [[gnu::vector_size(sizeof(double))]] = double;

template <class Simd>
inline constexpr int lane_count = sizeof(Simd) / sizeof(simd::Lane<Simd>);

template <class Simd>
using SimdVector = std::vector<Simd>;

/// `value` in every lane.
template <class Simd>
Simd splat(double value) {
  return Simd{} + static_cast<simd::Lane<Simd>>(value);
}

/// A bit mask: bit k selects lane k.
using LaneMask = std::uint32_t;

template <class Simd>
inline constexpr LaneMask full_lane_mask = (LaneMask{1} << lane_count<Simd>)-1;

/// The lanes in which `condition` is true.
template <class Mask>
LaneMask to_lane_mask(Mask condition) {
  LaneMask lanes = 0;
#pragma GCC unroll 16
  for (int lane = 0; lane < lane_count<Mask>; ++lane) lanes |= condition[lane] & (1 << lane);
  return lanes;
}

void for_each_lane(LaneMask lanes, auto action) {
  for (; lanes != 0; lanes &= lanes - 1) action(std::countr_zero(lanes));
}

/// Views all lanes of all elements as one scalar array.
template <class Values>
auto as_scalar_span(Values& values) {
  using Simd = Values::value_type;
  using Real = std::conditional_t<std::is_const_v<Values>, const simd::Lane<Simd>, simd::Lane<Simd>>;
  return std::span(reinterpret_cast<Real*>(values.data()), values.size() * lane_count<Simd>);
}

/// Copies one trial's values from `lane` of `source` to `target`.
template <class Simd, class Real>
void read_lane(const SimdVector<Simd>& source, int lane, std::span<Real> target) {
  for (std::size_t i = 0; i < target.size(); ++i) target[i] = static_cast<Real>(source[i][lane]);
}

template <class Simd, class Real>
void write_lane(std::span<Real> source, SimdVector<Simd>& target, int lane) {
  const auto scalars = as_scalar_span(target);
  for (std::size_t i = 0; i < source.size(); ++i) {
    scalars[i * lane_count<Simd> + lane] = static_cast<simd::Lane<Simd>>(source[i]);
  }
}

template <class Simd>
void copy_lane(const SimdVector<Simd>& source, int source_lane, SimdVector<Simd>& target, int target_lane) {
  const auto scalars = as_scalar_span(target);
  for (std::size_t i = 0; i < source.size(); ++i)
    scalars[i * lane_count<Simd> + target_lane] = source[i][source_lane];
}

}  // namespace haarvest

/// Instantiates `class Name` for the three SIMD types.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is no expression
#define HAARVEST_FOR_EACH_SIMD(name) \
  template name<simd::Pack<float>>;  \
  template name<simd::Pack<double>>; \
  template name<OneLane>
// NOLINTEND(bugprone-macro-parentheses)
