#include <algorithm>
#include <ranges>

#include "haarvest/detectors/lane_scheduler.hpp"
#include "haarvest/experiment/draw.hpp"
#include "haarvest/experiment/experiment_factories.hpp"
#include "haarvest/experiment/trial_recorder.hpp"
#include "haarvest/numeric/denormals.hpp"

namespace haarvest {
namespace {

/// A longer block fills the lanes better with deferred trials, but reports later.
std::int64_t choose_block_size(const Model& model) {
  constexpr std::int64_t max_operations = std::int64_t{1} << 31, max_groups = 64;
  const std::int64_t unknown_count = model.inputs * get_dimensions(model.field),
                     iterations = get_iteration_limit(model);
  const std::int64_t operations =
      unknown_count * unknown_count * (unknown_count + model.outputs) * iterations;
  return group_size *
         (iterations == 1 ? 1 : std::clamp<std::int64_t>(max_operations / operations, 1, max_groups));
}

template <class Scalar, class Simd>
class LaneExperiment final : public Experiment {
  static constexpr int lanes = lane_count<Simd>;

 public:
  LaneExperiment(Model model, const Usage& usage) : model_(std::move(model)), draw_(model_, usage) {}

  std::span<const TrialResult> run_block(std::int64_t first, std::int64_t max_count) override {
    [[maybe_unused]] const FlushDenormals flush;
    const std::int64_t end = first + (lanes == 1 ? 1 : std::min(max_count, block_size_ - first % group_size));
    recorder_.begin_block(first, end);
    for (std::int64_t trial = first; trial < end;) {
      const std::int64_t pack_end = std::min(end, (trial / lanes + 1) * lanes);
      draw_pack(trial, pack_end);
      scheduler_.run(batch_, pack_end == end);
      trial = pack_end;
    }
    return recorder_.get_results();
  }

  Replay replay(std::int64_t trial) override {
    const TrialResult& result = run(trial);
    TrialBatch batch = allocate_batch(model_, 1);
    draw_.select_trial(trial);
    draw_.write_to_batch(batch, 0);
    return make_replay(std::move(batch), recorder_.get_last_estimate(trial), result);
  }

 private:
  void draw_pack(std::int64_t first, std::int64_t end) {
    const auto x = recorder_.get_signal_buffer(first);
    batch_.active_lanes = 0;
    for (std::int64_t trial = first; trial < end; ++trial) {
      batch_.active_lanes |= 1U << trial % lanes;
      batch_.trial_indices[trial % lanes] = trial;
    }
    if constexpr (lanes > 1) {
      if (draw_.get_group_draw() != nullptr) {
        const auto& pack = draw_.get_group_draw()->get_pack(first);
        batch_.h = pack.h;
        batch_.y = pack.y;
        std::ranges::copy(as_scalar_span(pack.x), x.begin());
        return;
      }
    }
    for_each_lane(batch_.active_lanes, [&](int lane) {
      draw_.select_trial(batch_.trial_indices[lane]);
      const Matrix<Scalar>* stored = draw_.h().get_dense_entries();
      write_lane(as_real_span(stored != nullptr ? * stored : entries_ = draw_.h().to_dense()), batch_.h,
                 lane);
      write_lane(as_real_span(draw_.y()), batch_.y, lane);
      for (const auto [index, value] : std::views::enumerate(as_real_span(draw_.x())))
        x[index * lanes + lane] = value;
    });
  }

  const Model model_, assumed_ = make_assumed_model(model_);
  const std::int64_t block_size_ = choose_block_size(model_);
  Draw<Scalar> draw_;
  TrialRecorder<LayoutOf<Simd>> recorder_{model_};
  LaneScheduler<Simd> scheduler_{assumed_, recorder_};
  ProblemBatch<Simd> batch_{model_};
  Matrix<Scalar> entries_;
};

}  // namespace

std::unique_ptr<Experiment> make_lane_experiment(const Model& model, const Usage& usage) {
  return dispatch_scalar(usage.field, usage.precision, [&]<class Scalar>() -> std::unique_ptr<Experiment> {
    if (!fits_in_lanes(model)) return std::make_unique<LaneExperiment<Scalar, OneLane>>(model, usage);
    return std::make_unique<LaneExperiment<Scalar, simd::Pack<RealOf<Scalar>>>>(model, usage);
  });
}

}  // namespace haarvest
