// The LASSO (Tibshirani, 1996): the x that minimises ½‖y - Hx‖² + penalty ‖x‖₁. As the penalty goes to 0 it
// becomes basis pursuit (Chen, Donoho and Saunders, 1998): the x of least ‖x‖₁ among those that fit y best.
#include "haarvest/decoders/sparse/baselines.hpp"
#include "haarvest/decoders/sparse/splitting.hpp"
#include "haarvest/theory/lasso_theory.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class Lasso final : public SplittingSolver<Scalar> {
  using Real = RealOf<Scalar>;
  using P = simd::Pack<Real>;

 public:
  Lasso(const Model& model, std::optional<double> penalty)
      : Lasso(model, penalty ? *penalty : select_lasso_penalty(model)) {}

  void report(std::vector<Diagnostic>& diagnostics) const override {
    diagnostics.push_back({"penalty_used", penalty_});
  }

 private:
  Lasso(const Model& model, double penalty)
      : SplittingSolver<Scalar>(model, floor_penalty(penalty)), penalty_(penalty) {}

  static double floor_penalty(double penalty) {
    return std::max(penalty, std::sqrt(rounding_variance<Scalar>));
  }

  /// The soft threshold, which reduces the magnitude of a complex entry and preserves its phase.
  double apply_prox(const Vector<Scalar>& prox_input, double precision, Vector<Scalar>& u) override {
    const auto threshold = static_cast<Real>(floor_penalty(penalty_) / precision);
    const Real* weights = this->column_scales_.size() > 0 ? this->inverse_scales_.data() : nullptr;
    const double slope_sum = simd::sum_over<Real>(prox_input.size(), [=, in = as_real_span(prox_input).data(),
                                                                      out = as_real_span(u).data()](auto at) {
      const P entry_threshold =
          weights != nullptr ? threshold * at.load(weights) : simd::broadcast(threshold);
      if constexpr (is_complex<Scalar>) {
        const auto [re, im] = at.load_pair(in);
        const P magnitude = simd::sqrt(re * re + im * im);
        const P factor = magnitude > entry_threshold ? 1 - entry_threshold / magnitude : P{};
        at.store_pair(out, {factor * re, factor * im});
        return magnitude > entry_threshold ? (1 + factor) / 2 : P{};
      } else {
        const P magnitude = simd::abs(at.load(in));
        at.store(out, magnitude > entry_threshold ? simd::copy_sign(magnitude - entry_threshold, at.load(in))
                                                  : P{});
        return magnitude > entry_threshold ? simd::broadcast<Real>(1) : P{};
      }
    });
    return slope_sum / static_cast<double>(prox_input.size());
  }

  /// The LASSO has no posterior, so the squared threshold approximates the effective noise variance.
  double estimate_mse(double slope, double precision) const override {
    return slope * std::pow(floor_penalty(penalty_) / precision, 2);
  }

  double penalty_;
};

std::shared_ptr<const Algorithm> make_lasso(const Model& model) {
  require_sparse_linear_model(model);
  const auto penalty =
      model.parameters.has("penalty") ? std::optional(model.parameters.real("penalty")) : std::nullopt;
  DecoderTraits traits = make_splitting_traits(model);
  traits.forecast = std::bind_back(predict_lasso, penalty);
  if (penalty && *penalty < 0.02) traits.min_float_noise_variance = infinity;
  return make_serial_algorithm<Lasso>(traits, penalty);
}

const Registration<Algorithm> lasso(
    {.name = "lasso",
     .help = "the least squared residual plus an L1 penalty; basis pursuit without noise",
     .keys = {{.name = "penalty",
               .help =
                   "the weight of |x|_1 beside |y - Hx|^2/2; by default that of least predicted MSE, or 0 "
                   "(basis pursuit) without noise",
               .low = {0},
               .high = {1e12},
               .scales_with_data = true}},
     .revision = "2"},
    make_lasso);

}  // namespace
}  // namespace haarvest
