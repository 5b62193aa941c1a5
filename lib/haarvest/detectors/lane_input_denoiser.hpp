// The input step of a detector on a real system, with a noise variance for each unknown. Each lane has its
// own EmParameters, which differ only if they are learned.
#pragma once

#include "haarvest/decoders/learning/em_parameters.hpp"
#include "haarvest/detectors/detector.hpp"

namespace haarvest {

template <class Simd>
class LaneInputDenoiser {
  using Real = simd::Lane<Simd>;

 public:
  /// `model` must outlive this.
  LaneInputDenoiser(const Model& model, const SystemShape& shape, const LearningOptions& options)
      : model_(model),
        shape_(shape),
        learns_(options.noise || options.prior),
        parameters_(lane_count<Simd>, EmParameters(model, options)) {}

  const EmParameters& get_parameters(int lane) const { return parameters_[lane]; }

  /// Discards what was learned. `gram_trace` is tr HᵀH.
  void start(const SimdVector<Simd>& y, Simd gram_trace) {
    if (!learns_) return;
    const Simd energy = compute_mean_power<LayoutOf<Simd>>(as_scalar_span(y), 1);
    const Simd matrix_power =
        gram_trace * Real(shape_.inputs) / Real(shape_.count_unknowns() * shape_.outputs);
    for (int lane = 0; lane < lane_count<Simd>; ++lane) {
      parameters_[lane].start(energy[lane] / static_cast<double>(shape_.outputs),
                              matrix_power[lane] > 0 ? matrix_power[lane] : 1);
    }
  }

  /// `property(parameters)` for each lane.
  Simd gather(auto property) const {
    Simd values = splat<Simd>(std::invoke(property, parameters_.front()));
    for (int lane = 1; learns_ && lane < lane_count<Simd>; ++lane)
      values[lane] = static_cast<Real>(std::invoke(property, parameters_[lane]));
    return values;
  }

  /// The plain EM step, from ‖y - Hx̂‖² and the posterior variance of an output over the noise variance. The
  /// accelerated step would run ahead of a damped detector.
  void update_noise_variance(Simd residual_energy, Simd output_gain, LaneMask lanes) {
    for_each_lane(lanes, [&](int lane) {
      EmParameters& parameters = parameters_[lane];
      const double residual_power = residual_energy[lane] / static_cast<double>(shape_.outputs);
      parameters.update_noise_variance(residual_power + output_gain[lane] * parameters.get_noise_variance(),
                                       1);
    });
  }

  /// For observation = x + noise: writes the posterior means and variances.
  void denoise(const SimdVector<Simd>& observation, const SimdVector<Simd>& noise_variances,
               SimdVector<Simd>& means, SimdVector<Simd>& variances, LaneMask lanes) {
    const Prior& prior = *model_.prior;
    const bool shared_prior = !parameters_.front().options.prior;
    if (shared_prior && (shape_.real_dimensions == 1 || prior.has_iid_parts())) {
      return prior.denoise_elementwise(as_scalar_span(observation), as_scalar_span(noise_variances),
                                       model_.field, as_scalar_span(means), as_scalar_span(variances));
    }
    // Each trial must be contiguous, and the parts of an entry have one noise variance.
    for_each_entry([&](Index real, Index imaginary, Index first, Index last, int lane) {
      observation_[imaginary] = last == first ? 0 : observation[last][lane];
      observation_[real] = observation[first][lane];
      noise_variances_[real] = noise_variances_[imaginary] =
          (noise_variances[first][lane] + noise_variances[last][lane]) / 2;
    });
    if (shared_prior)
      prior.denoise_elementwise(observation_, noise_variances_, model_.field, means_, variances_);
    for_each_lane(shared_prior ? 0 : lanes, [&](int lane) {
      const auto get_row = [&](std::span<Real> array) { return array.subspan(lane * size_, size_); };
      parameters_[lane].template denoise_elementwise<Real>(get_row(observation_), get_row(noise_variances_),
                                                           get_row(means_), get_row(variances_));
    });
    for_each_entry([&](Index real, Index imaginary, Index first, Index last, int lane) {
      const Real variance = variances_[real] + (imaginary > real ? variances_[imaginary] : 0);
      means[last][lane] = means_[imaginary];
      means[first][lane] = means_[real];
      variances[first][lane] = variances[last][lane] = last == first ? variance : variance / 2;
    });
  }

 private:
  /// For each entry of x, calls `action` with the indices of its parts in the contiguous arrays, its first
  /// and last unknown, and its lane.
  void for_each_entry(auto action) const {
    const Index count = shape_.count_unknowns() / shape_.inputs;
    for (Index input = 0; input < shape_.inputs; ++input) {
      for (int lane = 0; lane < lane_count<Simd>; ++lane) {
        const Index real = lane * size_ + input * shape_.real_dimensions;
        action(real, real + shape_.real_dimensions - 1, input * count, (input + 1) * count - 1, lane);
      }
    }
  }

  const Model& model_;
  SystemShape shape_;
  bool learns_;
  std::vector<EmParameters> parameters_;
  Index size_ = shape_.inputs * shape_.real_dimensions;
  std::vector<Real> observation_ = std::vector<Real>(size_ * lane_count<Simd>);  // trial after trial
  std::vector<Real> noise_variances_ = observation_, means_ = observation_, variances_ = observation_;
};

}  // namespace haarvest
