#include <algorithm>

#include "haarvest/decoders/batch_algorithm.hpp"
#include "haarvest/experiment/draw.hpp"
#include "haarvest/experiment/experiment_factories.hpp"
#include "haarvest/experiment/operator_options.hpp"
#include "haarvest/experiment/trial_recorder.hpp"

namespace haarvest {
namespace {

using Layout = SingleTrial<double>;

/// Passes the driver one trial of a batch that is already decoded.
struct PrecomputedKernel final : DecoderKernel<Layout> {
  IterationSummary<OneLane> iterate() override { return {}; }
  std::span<const double> get_estimate() const override { return estimate; }
  std::span<const double> get_decision_statistic() const override { return estimate; }
  void write_decision_variances(int /*lane*/, std::span<double> variances) const override {
    std::ranges::fill(variances, quiet_nan);
  }

  std::span<const double> estimate;
};

template <class Scalar>
class BatchExperiment final : public Experiment {
 public:
  BatchExperiment(Model model, const Usage& usage) : model_(std::move(model)), draw_(model_, usage) {}

  std::span<const TrialResult> run_block(std::int64_t first, std::int64_t max_count) override {
    const Index count = std::min(max_count, get_max_batch_size(model_));
    if (batch_.x.shape.empty() || batch_.x.shape[0] != count) batch_ = allocate_batch(model_, count);
    for (Index index = 0; index < count; ++index) {
      draw_.select_trial(first + index);
      draw_.write_to_batch(batch_, index);
    }
    estimates_.resize(batch_.x.values.size());
    dynamic_cast<const BatchAlgorithm&>(*model_.algorithm)
        .decode(assumed_, batch_.matrices, batch_.y, batch_.noise_variance, first, estimates_);

    recorder_.begin_block(first, first + count);
    PrecomputedKernel kernel;
    for (std::int64_t trial = first; trial < first + count; ++trial) {
      const auto get_row = [&](std::span<const double> rows) {
        return rows.subspan(rows.size() / count * (trial - first), rows.size() / count);
      };
      std::ranges::copy(get_row(batch_.x.values), recorder_.get_signal_buffer(trial).begin());
      kernel.estimate = get_row(estimates_);
      driver_.run(kernel, get_row(batch_.y.values), {&trial, 1});
    }
    return recorder_.get_results();
  }

  Replay replay(std::int64_t trial) override {
    const TrialResult& result = run(trial);
    return make_replay(batch_, recorder_.get_last_estimate(trial), result);
  }

 private:
  const Model model_, assumed_ = make_assumed_model(model_);
  Draw<Scalar> draw_;
  TrialRecorder<Layout> recorder_{model_};
  Driver<Layout> driver_{assumed_, recorder_};
  TrialBatch batch_;
  std::vector<double> estimates_;
};

}  // namespace

std::unique_ptr<Experiment> make_batch_experiment(const Model& model, const Usage& usage) {
  return dispatch_scalar(usage.field, usage.precision, [&]<class Scalar>() -> std::unique_ptr<Experiment> {
    return std::make_unique<BatchExperiment<Scalar>>(model, usage);
  });
}

}  // namespace haarvest
