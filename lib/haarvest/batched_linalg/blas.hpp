// Level-1 BLAS on arrays of SIMD values. For OneLane, the kernels vectorise along the array instead.
#pragma once

#include "haarvest/batched_linalg/simd_vector.hpp"

namespace haarvest {

inline const double* as_doubles(const OneLane* values) { return reinterpret_cast<const double*>(values); }
inline double* as_doubles(OneLane* values) { return reinterpret_cast<double*>(values); }

template <class Simd>
Simd dot(const Simd* a, const Simd* b, Index length) {
  Simd sum{};
  if constexpr (std::is_same_v<Simd, OneLane>) {
    sum += simd::sum_over<double>(
        length, [a = as_doubles(a), b = as_doubles(b)](auto at) { return at.load(a) * at.load(b); });
  } else {
    for (Index k = 0; k < length; ++k) sum += a[k] * b[k];
  }
  return sum;
}

/// target += factor · source
template <class Simd>
void axpy(Simd factor, const Simd* source, Simd* target, Index length) {
  if constexpr (std::is_same_v<Simd, OneLane>) {
    simd::for_each<double>(
        length, [factor = factor[0], source = as_doubles(source), target = as_doubles(target)](auto at) {
          at.store(target, at.load(target) + factor * at.load(source));
        });
  } else {
    for (Index k = 0; k < length; ++k) target[k] += factor * source[k];
  }
}

}  // namespace haarvest
