#include "haarvest/decoders/driver/serial_kernel.hpp"
#include "haarvest/experiment/draw.hpp"
#include "haarvest/experiment/experiment_factories.hpp"
#include "haarvest/experiment/trial_recorder.hpp"
#include "haarvest/numeric/denormals.hpp"

namespace haarvest {
namespace {

template <class Scalar>
SideInformation collect_side_information(const Vector<Scalar>& x, SideInformationKind kind) {
  SideInformation information;
  for (Index i = 0; kind != SideInformationKind::none && i < x.size(); ++i) {
    if (x[i] == Scalar{}) continue;
    ++information.nonzero_count;
    if (kind == SideInformationKind::support) information.support.push_back(i);
  }
  return information;
}

template <class Scalar>
class SerialExperiment final : public Experiment {
  using Layout = SingleTrial<RealOf<Scalar>>;

 public:
  SerialExperiment(Model model, const Usage& usage)
      : model_(std::move(model)), draw_(model_, usage), kernel_(assumed_, usage.precision) {}

  std::span<const TrialResult> run_block(std::int64_t trial, std::int64_t /*max_count*/) override {
    [[maybe_unused]] const FlushDenormals flush;
    draw_.select_trial(trial);
    recorder_.begin_block(trial, trial + 1);
    std::ranges::copy(as_real_span(draw_.x()), recorder_.get_signal_buffer(trial).begin());
    kernel_.start(draw_.h(), draw_.y(),
                  collect_side_information(draw_.x(), model_.algorithm->traits.side_information));
    driver_.run(kernel_, as_real_span(draw_.y()), {&trial, 1});
    return recorder_.get_results();
  }

  Replay replay(std::int64_t trial) override {
    const TrialResult& result = run(trial);
    TrialBatch batch = allocate_batch(model_, 1);
    draw_.write_to_batch(batch, 0);
    return make_replay(std::move(batch), recorder_.get_last_estimate(trial), result);
  }

 private:
  const Model model_, assumed_ = make_assumed_model(model_);
  Draw<Scalar> draw_;
  SerialKernel<Scalar> kernel_;
  TrialRecorder<Layout> recorder_{model_};
  Driver<Layout> driver_{assumed_, recorder_};
};

}  // namespace

std::unique_ptr<Experiment> make_serial_experiment(const Model& model, const Usage& usage) {
  return dispatch_scalar(usage.field, usage.precision, [&]<class Scalar>() -> std::unique_ptr<Experiment> {
    return std::make_unique<SerialExperiment<Scalar>>(model, usage);
  });
}

}  // namespace haarvest
