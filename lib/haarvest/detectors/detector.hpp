// A decoder that works on the entries of H, with a trial in each SIMD lane. Like any decoder it sees H, y and
// the assumed model, never x. Its result in one lane must not depend on the other lanes.
#pragma once

#include <algorithm>
#include <memory>
#include <tuple>

#include "haarvest/batched_linalg/normal_equations.hpp"
#include "haarvest/channels/channel.hpp"
#include "haarvest/decoders/algorithm.hpp"
#include "haarvest/decoders/driver/kernel.hpp"
#include "haarvest/decoders/requirements.hpp"

namespace haarvest {

/// Complex entries are interleaved, and H is column-major.
template <class Simd>
struct ProblemBatch {
  explicit ProblemBatch(const Model& model)
      : h(model.outputs * model.inputs * get_dimensions(model.field)),
        y(model.outputs * get_dimensions(model.field)) {}

  SimdVector<Simd> h, y;
  LaneMask active_lanes = 0;  ///< the other lanes hold any finite numbers, and their results are ignored
  std::array<std::int64_t, lane_count<Simd>> trial_indices{};
};

template <class Simd>
class Detector : public DecoderKernel<LayoutOf<Simd>> {
  using Real = simd::Lane<Simd>;

 public:
  /// With `real_inputs`, the imaginary parts of x are known to be 0.
  explicit Detector(const Model& model, bool real_inputs = false)
      : model_(model), shape_{model.outputs, model.inputs, get_dimensions(model.field), real_inputs} {}

  /// `problems` stays valid until the next start.
  virtual void start(const ProblemBatch<Simd>& problems) {
    equations_.set_matrix(problems.h.data());
    equations_.set_right_hand_side(problems.y.data());
    active_lanes_ = problems.active_lanes;
  }

  std::span<const Real> get_estimate() const final { return as_scalar_span(estimate_); }
  std::span<const Real> get_decision_statistic() const final { return as_scalar_span(decision_statistic_); }
  void write_decision_variances(int lane, std::span<double> variances) const final {
    read_lane(decision_variances_, lane, variances);
  }

 protected:
  /// The smallest noise variance per real number of y that rounding allows, for an x of power 1.
  Simd compute_noise_floor() const {
    // The null space of H receives rounding errors divided by this floor, which must not prevent convergence.
    const double margin =
        shape_.count_equations() < shape_.count_unknowns() && std::is_same_v<Real, double> ? 100 : 1;
    // The last term is for a zero matrix.
    return equations_.compute_trace() *
               Real(margin * min_resolvable_variance<Simd> / shape_.count_unknowns()) +
           Real(1e-30);
  }

  /// Per real number of y, and at least that floor.
  Simd compute_noise_variance() const {
    return simd::max(splat<Simd>(model_.noise_variance / shape_.real_dimensions), compute_noise_floor());
  }

  /// The prior mean of the real unknown with this index.
  double get_prior_mean(Index index) const {
    const std::complex<double> mean = model_.prior->mean();
    return index * shape_.get_unknown_stride() % shape_.real_dimensions == 0 ? mean.real() : mean.imag();
  }

  const Model& model_;
  const SystemShape shape_;
  NormalEquations<Simd> equations_{shape_};
  LaneMask active_lanes_ = 0;
  // Each has an element for every real number of x.
  SimdVector<Simd> estimate_ = SimdVector<Simd>(shape_.inputs * shape_.real_dimensions),
                   decision_statistic_ = estimate_;
  SimdVector<Simd> decision_variances_ = SimdVector<Simd>(estimate_.size(), splat<Simd>(quiet_nan));
};

struct DetectorAlgorithm final : Algorithm {
  using Algorithm::Algorithm;

  template <class Simd>
  using Factory = std::function<std::unique_ptr<Detector<Simd>>(const Model&)>;
  std::tuple<Factory<simd::Pack<float>>, Factory<simd::Pack<double>>, Factory<OneLane>> factories;
};

/// The algorithm whose detector is `Concrete<Number>(model, options...)`.
template <template <class> class Concrete, class... Options>
std::shared_ptr<const Algorithm> make_detector_algorithm(DecoderTraits traits, const Options&... options) {
  traits.rotation_invariant = traits.reads_entries = true;
  // Working from HᴴH squares the condition number, so single precision suffices only up to 40 dB.
  traits.min_float_noise_variance = std::max(traits.min_float_noise_variance, 1e-4);
  const auto result = std::make_shared<DetectorAlgorithm>(std::move(traits));
  const auto set_factory = [&]<class Simd>(DetectorAlgorithm::Factory<Simd>& factory) {
    factory = [=](const Model& model) { return std::make_unique<Concrete<Simd>>(model, options...); };
  };
  std::apply([&](auto&... factories) { (set_factory(factories), ...); }, result->factories);
  return result;
}

inline bool has_detector(const Model& model) {
  return dynamic_cast<const DetectorAlgorithm*>(model.algorithm.get()) != nullptr;
}

/// Whether a pack of the model's trials fits in the cache. If not, a detector runs on `OneLane`.
inline bool fits_in_lanes(const Model& model) {
  const Index unknown_count = model.inputs * get_dimensions(model.field);
  return unknown_count <= 512 && unknown_count * model.outputs <= 1 << 18;
}

}  // namespace haarvest
