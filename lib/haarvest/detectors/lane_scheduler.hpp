// Feeds packs of trials to a detector. Trials differ in length, so a few long ones would keep a whole pack
// busy. They are deferred, and later run from the start beside other long ones. No result depends on that.
#pragma once

#include <deque>

#include "haarvest/decoders/driver/driver.hpp"
#include "haarvest/detectors/detector.hpp"

namespace haarvest {

template <class Simd>
class LaneScheduler {
 public:
  /// `assumed` has a DetectorAlgorithm. Both arguments must outlive this.
  LaneScheduler(const Model& assumed, TrialObserver<LayoutOf<Simd>>& observer)
      : model_(assumed),
        detector_(std::get<DetectorAlgorithm::Factory<Simd>>(
            dynamic_cast<const DetectorAlgorithm&>(*assumed.algorithm).factories)(assumed)),
        driver_(assumed, observer) {}

  /// Decodes the active lanes. Some may be deferred until the `last` batch.
  void run(const ProblemBatch<Simd>& batch, bool last) {
    const auto has_deferred = [&](std::size_t depth) {
      return depth < deferred_.size() && deferred_[depth].active_lanes != 0;
    };
    decode(batch, 0, !last || has_deferred(0));
    for (std::size_t depth = 0; last && depth < deferred_.size(); ++depth) {
      if (has_deferred(depth)) decode(deferred_[depth], depth + 1, has_deferred(depth + 1));
      deferred_[depth].active_lanes = 0;
    }
  }

 private:
  void decode(const ProblemBatch<Simd>& batch, std::size_t depth, bool may_defer) {
    detector_->start(batch);
    const LaneMask lanes =
        driver_.run(*detector_, as_scalar_span(batch.y), batch.trial_indices, batch.active_lanes, may_defer);
    for_each_lane(lanes, [&](int lane) {
      if (depth == deferred_.size()) deferred_.emplace_back(model_);
      ProblemBatch<Simd>& target = deferred_[depth];
      const int free_lane = std::popcount(target.active_lanes);
      copy_lane(batch.h, lane, target.h, free_lane);
      copy_lane(batch.y, lane, target.y, free_lane);
      target.trial_indices[free_lane] = batch.trial_indices[lane];
      target.active_lanes |= 1U << free_lane;
      if (target.active_lanes != full_lane_mask<Simd>) return;
      decode(target, depth + 1, true);
      target.active_lanes = 0;
    });
  }

  const Model& model_;
  std::unique_ptr<Detector<Simd>> detector_;
  Driver<LayoutOf<Simd>> driver_;
  std::deque<ProblemBatch<Simd>> deferred_;  // trials that were deferred once, twice and so on
};

}  // namespace haarvest
