// Applies the OutputDenoiser to each lane, which lets a linear detector support any channel.
#pragma once

#include "haarvest/decoders/output_denoiser.hpp"
#include "haarvest/detectors/detector.hpp"

namespace haarvest {

template <class Simd>
class LaneOutputDenoiser {
  using Real = simd::Lane<Simd>;

 public:
  explicit LaneOutputDenoiser(const Model& model)
      : denoiser_(model),
        parts_(get_dimensions(model.field)),
        y_(model.outputs * parts_),
        mean_(y_.size()),
        extrinsic_(y_.size()) {}

  /// As OutputDenoiser::compute_extrinsic, with variances per real number.
  Simd compute_extrinsic(const SimdVector<Simd>& y, const SimdVector<Simd>& mean, Simd variance,
                         SimdVector<Simd>& extrinsic) {
    Simd noise_variance{};
    for (int lane = 0; lane < lane_count<Simd>; ++lane) {
      read_lane(y, lane, as_real_span(y_));
      read_lane(mean, lane, as_real_span(mean_));
      const double entry_variance = std::max(min_resolvable_variance<Simd>, 1.0 * parts_ * variance[lane]);
      noise_variance[lane] =
          static_cast<Real>(denoiser_.compute_extrinsic(y_, mean_, entry_variance, extrinsic_) / parts_);
      write_lane(as_real_span(extrinsic_), extrinsic, lane);
    }
    return noise_variance;
  }

 private:
  OutputDenoiser<Real> denoiser_;
  int parts_;
  Vector<Real> y_, mean_, extrinsic_;  // of one lane
};

}  // namespace haarvest
