// Zero forcing: the least-squares estimate (HᴴH)⁻¹ Hᴴy, which ignores the prior.

#include <format>

#include "haarvest/detectors/detector.hpp"

namespace haarvest {
namespace {

template <class Simd>
class ZeroForcing final : public Detector<Simd> {
  using Detector<Simd>::equations_, Detector<Simd>::estimate_, Detector<Simd>::decision_variances_;

 public:
  explicit ZeroForcing(const Model& model) : Detector<Simd>(model), regulariser_(estimate_.size()) {}

  IterationSummary<Simd> iterate() override {
    // A regulariser at rounding level keeps the solution finite for dependent or zero columns.
    constexpr auto eps = std::numeric_limits<simd::Lane<Simd>>::epsilon();
    const Simd min_regulariser = eps * eps * equations_.compute_trace() + simd::Lane<Simd>(1e-30);
    for (Index i = 0; i < std::ssize(estimate_); ++i) {
      regulariser_[i] = 32 * eps * equations_.get_gram(i, i) + min_regulariser;
      estimate_[i] = equations_.get_matched(i);
    }
    equations_.solve(regulariser_, estimate_, decision_variances_);
    this->decision_statistic_ = estimate_;
    const Simd noise_variance = this->compute_noise_variance();
    for (Simd& amplification : decision_variances_) amplification *= noise_variance;
    return {};
  }

 private:
  SimdVector<Simd> regulariser_;
};

std::shared_ptr<const Algorithm> make_zero_forcing(const Model& model) {
  require_additive_noise(model);
  require_inputs_up_to(model, 8192);
  if (model.outputs < model.inputs) {
    throw InvalidInput(
        std::format(R"(`decoder` = "zf" needs as many outputs as `inputs`, not {} for {}: use "lmmse")",
                    model.outputs, model.inputs));
  }
  // The condition number is unbounded, so always use double precision.
  return make_detector_algorithm<ZeroForcing>(
      {.forecast = predict_zf, .iterative = false, .min_float_noise_variance = infinity});
}

const Registration<Algorithm> zf({.name = "zf", .help = "zero forcing: least squares", .revision = "1"},
                                 make_zero_forcing);

}  // namespace
}  // namespace haarvest
