// The LMMSE estimate given the true support of x. It is optimal if the nonzeros are Gaussian.
#include "haarvest/decoders/sparse/baselines.hpp"
#include "haarvest/decoders/sparse/splitting.hpp"
#include "haarvest/priors/nonzeros.hpp"
#include "haarvest/theory/least_squares.hpp"

namespace haarvest {
namespace {

/// The penalty is infinite off the support, and ½ noise_variance |x - mean|² / variance on it.
template <class Scalar>
class Oracle final : public SplittingSolver<Scalar> {
 public:
  explicit Oracle(const Model& model)
      : SplittingSolver<Scalar>(model, floor_noise_variance(model)),
        noise_variance_(floor_noise_variance(model)),
        nonzeros_(describe_nonzeros(*model.prior)) {}

  void set_side_information(const SideInformation& information) override { support_ = information.support; }

 private:
  static double floor_noise_variance(const Model& model) {
    return std::max(model.noise_variance, std::sqrt(rounding_variance<Scalar>));
  }

  double apply_prox(const Vector<Scalar>& prox_input, double precision, Vector<Scalar>& u) override {
    using Real = RealOf<Scalar>;
    const auto mean = to_scalar<Scalar>(nonzeros_.mean);
    double slope_sum = 0;
    u.setZero();
    for (const Index i : support_) {
      const Real column_scale = this->column_scales_.size() > 0 ? this->column_scales_[i] : 1;
      const double snr = nonzeros_.variance * column_scale * column_scale * precision / noise_variance_;
      u[i] = static_cast<Real>(snr / (1 + snr)) * prox_input[i] +
             static_cast<Real>(column_scale / (1 + snr)) * mean;
      slope_sum += snr / (1 + snr);
    }
    return slope_sum / static_cast<double>(prox_input.size());
  }

  double estimate_mse(double slope, double precision) const override {
    return slope * noise_variance_ / precision;
  }

  const double noise_variance_;
  const NonzeroStatistics nonzeros_;
  std::vector<Index> support_;
};

const Registration<Algorithm> oracle({.name = "oracle",
                                      .help = "LMMSE on the true support, which it is given",
                                      .revision = "1"},
                                     [](const Model& model) {
                                       require_sparse_linear_model(model);
                                       DecoderTraits traits = make_splitting_traits(model);
                                       traits.forecast = predict_oracle;
                                       traits.side_information = SideInformationKind::support;
                                       return make_serial_algorithm<Oracle>(traits);
                                     });

}  // namespace
}  // namespace haarvest
