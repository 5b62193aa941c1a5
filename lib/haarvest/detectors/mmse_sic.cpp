// Ordered successive interference cancellation with MMSE filters, or V-BLAST (Wolniansky, Foschini, Golden
// and Valenzuela, 1998): decide the input of best SINR, subtract it, and filter the others again.
#include <algorithm>
#include <array>

#include "haarvest/detectors/detector.hpp"
#include "haarvest/detectors/linear_estimate.hpp"
#include "haarvest/priors/slicer.hpp"

namespace haarvest {
namespace {

template <class Simd>
class MmseSic final : public Detector<Simd> {
  using Base = Detector<Simd>;
  using Base::shape_;

 public:
  explicit MmseSic(const Model& model)
      : Base(model), slicer_(*model.prior), linear_(shape_.count_unknowns()), decided_(shape_.inputs) {}

  IterationSummary<Simd> iterate() override {
    const auto variance =
        static_cast<simd::Lane<Simd>>(this->model_.prior->variance() / shape_.real_dimensions);
    for (Index i = 0; i < shape_.count_unknowns(); ++i)
      linear_.mean[i] = splat<Simd>(this->get_prior_mean(i));
    std::ranges::fill(linear_.regulariser, this->compute_noise_variance() / variance);
    std::ranges::fill(decided_, Simd{});

    linear_.solve(this->equations_);
    for (Index step = 0; step < shape_.inputs; ++step) decide_and_cancel(find_best_input());
    return {};
  }

 private:
  /// The index of the undecided input with the lowest noise plus interference, in each lane.
  Simd find_best_input() const {
    Simd best{}, min_amplification = splat<Simd>(infinity);
    for (Index input = 0; input < shape_.inputs; ++input) {
      const Simd candidate =
          decided_[input] > 0 ? min_amplification : linear_.get_amplification(input * shape_.real_dimensions);
      best = candidate < min_amplification ? splat<Simd>(static_cast<double>(input)) : best;
      min_amplification = simd::min(candidate, min_amplification);
    }
    return best;
  }

  void decide_and_cancel(Simd best) {
    const int real_dimensions = shape_.real_dimensions;
    const auto is_best = [best](Index input) { return best == static_cast<simd::Lane<Simd>>(input); };
    std::array<Simd, 2> observation{};
    for (Index input = 0; input < shape_.inputs; ++input) {
      const auto is_selected = is_best(input);
      decided_[input] = is_selected ? decided_[input] + 1 : decided_[input];
      for (Index axis = 0, i = input * real_dimensions; axis < real_dimensions; ++axis, ++i) {
        observation[axis] = is_selected ? linear_.get_unbiased_mean(i) : observation[axis];
        this->decision_statistic_[i] = is_selected ? observation[axis] : this->decision_statistic_[i];
      }
    }
    const simd::Pair<Simd> symbol = slicer_.slice(simd::Pair<Simd>{observation[0], observation[1]});
    for (int axis = 0; axis < real_dimensions; ++axis) {
      const Simd value = axis == 0 ? symbol.re : symbol.im;
      for (Index input = 0, i = axis; input < shape_.inputs; ++input, i += real_dimensions) {
        this->estimate_[i] = is_best(input) ? value : this->estimate_[i];
      }
      linear_.condition_on(this->equations_, best * splat<Simd>(real_dimensions) + splat<Simd>(axis), value);
    }
  }

  const Slicer slicer_;
  LinearEstimate<Simd> linear_;
  SimdVector<Simd> decided_;  // 1 or 0 for each input
};

const Registration<Algorithm> mmse_sic(
    {.name = "mmse_sic",
     .help = "successive interference cancellation with MMSE filters (V-BLAST)",
     .revision = "1"},
    [](const Model& model) {
      require_additive_noise(model);
      require_discrete_prior(model);
      require_inputs_up_to(model, 512);
      // Each decision downdates the variances, with severe cancellation in single precision at high SNR.
      return make_detector_algorithm<MmseSic>({.iterative = false, .min_float_noise_variance = 1e-3});
    });

}  // namespace
}  // namespace haarvest
