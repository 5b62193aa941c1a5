// Presents a Decoder to the driver as one lane.
#pragma once

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/decoders/driver/kernel.hpp"

namespace haarvest {

template <class Scalar>
class SerialKernel final : public DecoderKernel<SingleTrial<RealOf<Scalar>>> {
  using Real = RealOf<Scalar>;

 public:
  /// `assumed` comes from make_assumed_model, and must outlive this.
  SerialKernel(const Model& assumed, Precision precision)
      : decoder_(
            std::get<std::shared_ptr<Decoder<Scalar>>>(assumed.algorithm->make_decoder(assumed, precision))),
        measures_step_(assumed.options.tolerance > 0 && assumed.algorithm->traits.iterative) {}

  /// `h` and `y` must stay valid until the trial has terminated.
  void start(Operator<Scalar>& h, const Vector<Scalar>& y, const SideInformation& side_information = {}) {
    h_ = &h;
    y_ = &y;
    decoder_->set_side_information(side_information);
    decoder_->start(h, y);
    if (measures_step_) previous_estimate_ = decoder_->get_estimate();
  }

  IterationSummary<OneLane> iterate() override {
    const double variance = decoder_->iterate(*h_, *y_);
    const ConvergenceState state = decoder_->get_convergence_state();
    const auto input_count = static_cast<double>(h_->inputs());
    return {.variance = OneLane{input_count * variance},
            .squared_step = OneLane{measures_step_ ? measure_step() : 0},
            .rounding_step = OneLane{input_count * rounding_variance<Scalar>},
            .step_size = OneLane{state.step_size},
            .message_change = OneLane{state.message_change},
            .required_stable_iterations = state.required_stable_iterations,
            .finished = state.finished};
  }

  std::span<const Real> get_estimate() const override { return as_real_span(decoder_->get_estimate()); }
  std::span<const Real> get_decision_statistic() const override {
    return as_real_span(decoder_->get_decision_statistic());
  }

  void write_decision_variances(int /*lane*/, std::span<double> variances) const override {
    const Vector<double> by_input = decoder_->get_decision_variances();
    for (Index k = 0; k < std::ssize(variances); ++k) {
      variances[k] = by_input.size() == 0
                         ? quiet_nan
                         : by_input[k / real_dimensions_v<Scalar>] / real_dimensions_v<Scalar>;
    }
  }
  std::vector<double> get_symbol_probabilities(int /*lane*/) const override {
    return {std::from_range, as_real_span(decoder_->get_symbol_probabilities())};
  }
  std::vector<MixtureComponent> get_learned_prior(int /*lane*/) const override {
    return decoder_->get_learned_prior();
  }
  void report(int /*lane*/, std::vector<Diagnostic>& diagnostics) const override {
    decoder_->report(diagnostics);
  }

 private:
  /// Also updates `previous_estimate_`, in the same pass.
  double measure_step() {
    return simd::sum_over<Real>(
        previous_estimate_.size() * real_dimensions_v<Scalar>,
        [current = get_estimate().data(), previous = as_real_span(previous_estimate_).data()](auto at) {
          const auto difference = at.load(current) - at.load(previous);
          at.store(previous, at.load(current));
          return difference * difference;
        });
  }

  std::shared_ptr<Decoder<Scalar>> decoder_;
  bool measures_step_;
  Operator<Scalar>* h_ = nullptr;
  const Vector<Scalar>* y_ = nullptr;
  Vector<Scalar> previous_estimate_;
};

}  // namespace haarvest
