// The LMMSE estimate of x from y = Hx + noise, with a separate Gaussian prior for each unknown.
#pragma once

#include "haarvest/batched_linalg/blas.hpp"
#include "haarvest/batched_linalg/normal_equations.hpp"

namespace haarvest {

template <class Simd>
class LinearEstimate {
 public:
  explicit LinearEstimate(Index unknown_count)
      : mean(unknown_count),
        regulariser(unknown_count),
        correction_(unknown_count),
        inverse_diagonal_(unknown_count) {}

  void solve(NormalEquations<Simd>& equations) {
    equations.compute_residual(mean, correction_);
    equations.solve(regulariser, correction_, inverse_diagonal_);
    conditioned_count_ = 0;
  }

  /// After `solve`: conditions on unknown `index` being equal to `value`, in each lane. This rank-one update
  /// gives the same result as solving again without that unknown.
  void condition_on(NormalEquations<Simd>& equations, Simd index, Simd value) {
    const Index size = std::ssize(mean);
    const auto lane_indices = __builtin_convertvector(index, simd::Mask<Simd>);
    const auto gather = [lane_indices](const SimdVector<Simd>& values) {
      return [&]<int... lane>(std::integer_sequence<int, lane...>) {
        return Simd{values[lane_indices[lane]][lane]...};
      }(std::make_integer_sequence<int, lane_count<Simd>>{});
    };
    // The covariance of each unknown with this one, given the previously conditioned ones.
    if (conditioned_.size() == conditioned_count_) conditioned_.push_back({SimdVector<Simd>(size), Simd{}});
    Conditioned& current = conditioned_[conditioned_count_];
    for (Index i = 0; i < size; ++i)
      current.covariances[i] = index == static_cast<simd::Lane<Simd>>(i) ? splat<Simd>(1) : Simd{};
    equations.solve_factored(current.covariances);
    for (const Conditioned& previous : std::span(conditioned_).first(conditioned_count_++)) {
      const Simd coefficient = gather(previous.covariances) * previous.precision;
      axpy(-coefficient, previous.covariances.data(), current.covariances.data(), size);
    }
    current.precision = 1 / gather(current.covariances);

    const Simd innovation = value - gather(mean) - gather(correction_);
    for (Index i = 0; i < size; ++i) {
      const Simd coefficient = current.covariances[i] * current.precision;
      correction_[i] += coefficient * innovation;
      inverse_diagonal_[i] -= coefficient * current.covariances[i];
    }
  }

  /// The posterior mean.
  Simd get_posterior_mean(Index i) const { return mean[i] + correction_[i]; }
  /// The extrinsic estimate, which excludes the prior of unknown `i`: xᵢ plus noise and interference.
  Simd get_unbiased_mean(Index i) const { return mean[i] + correction_[i] / get_gain(i); }
  /// The variance of that noise and interference, divided by the noise variance of y.
  Simd get_amplification(Index i) const { return inverse_diagonal_[i] / get_gain(i); }

  SimdVector<Simd> mean;
  SimdVector<Simd> regulariser;  ///< noise variance / prior variance

 private:
  /// Floored at epsilon, since the gain of a zero column is 0 up to rounding.
  Simd get_gain(Index i) const {
    return simd::max(1 - regulariser[i] * inverse_diagonal_[i],
                     splat<Simd>(std::numeric_limits<simd::Lane<Simd>>::epsilon()));
  }

  struct Conditioned {
    SimdVector<Simd> covariances;
    Simd precision;
  };

  SimdVector<Simd> correction_, inverse_diagonal_;
  std::vector<Conditioned> conditioned_;
  std::size_t conditioned_count_ = 0;
};

}  // namespace haarvest
