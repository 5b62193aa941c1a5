// Software pipelining for latency-bound kernels. The out-of-order window is too short to overlap their
// dependency chains, so the kernel is split into stages, each of which runs on several packs.
#pragma once

#include <algorithm>
#include <array>

#include "haarvest/numeric/simd.hpp"

namespace haarvest::simd {
namespace detail {

template <class Steps, class Values>
inline Values run_stages(const Steps& /*steps*/, Values values) {
  return values;
}

template <class StepType, class Value, std::size_t packs, class Stage, class... Stages>
inline auto run_stages(const std::array<StepType, packs>& steps, std::array<Value, packs> values,
                       const Stage& stage, const Stages&... stages) {
  return [&]<std::size_t... k>(std::index_sequence<k...>) {
    return run_stages(steps, std::array{stage(steps[k], values[k])...}, stages...);
  }(std::make_index_sequence<packs>{});
}

}  // namespace detail

/// sum_over of the kernel last(step, ... first(step)). Each stage returns at most `live_packs` packs.
template <class Real, int live_packs, class First, class... Stages>
[[gnu::flatten]] inline double sum_in_stages(Index size, First first, Stages... stages) {
  constexpr int n = lanes<Real>;
  constexpr int packs = (pack_bytes == 64 ? 16 : 8) / live_packs;  // half of the registers
  const auto run_all = [&](auto... steps) {
    return detail::run_stages(std::array{steps...}, std::array{first(steps)...}, stages...);
  };
  const Index staged_size = size - size % (packs * n);
  double total = 0;
  for (Index offset = 0; offset < staged_size;) {
    Pack<Real> partial{};
    for (const Index end = std::min<Index>(offset + 16 * packs * n, staged_size); offset < end;
         offset += packs * n) {
      [&]<int... k>(std::integer_sequence<int, k...>) {
        const auto terms = run_all(Step<Real, true>{offset + k * n, n}...);
        partial += (terms[k] + ...);
      }(std::make_integer_sequence<int, packs>{});
    }
    total += sum(partial);
  }
  return total + sum_over<Real>(size - staged_size, [&](auto step) {
           step.first += staged_size;
           return run_all(step)[0];
         });
}

}  // namespace haarvest::simd
