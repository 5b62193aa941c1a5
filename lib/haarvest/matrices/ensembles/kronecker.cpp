// Correlated antennas: H = R_out^½ G R_in^½, with G Gaussian and Rᵢⱼ = correlation^|i - j|.
//
// G is rotation invariant, so any L with L Lᵀ = R can replace R^½. The Cholesky factor is a first-order
// autoregressive filter, and its inverse is bidiagonal.
#include "haarvest/matrices/product_operator.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

double compute_innovation_gain(double correlation) {
  return std::sqrt((1 - correlation) * (1 + correlation));
}

/// Applies L in place to `numbers`, whose successive samples are `stride` apart.
template <class Real>
void correlate(std::span<Real> numbers, Index stride, double correlation) {
  const auto feedback = static_cast<Real>(correlation),
             innovation = static_cast<Real>(compute_innovation_gain(correlation));
  if (stride < simd::lanes<Real>) {
    for (Index i = stride; i < std::ssize(numbers); ++i)
      numbers[i] = feedback * numbers[i - stride] + innovation * numbers[i];
    return;
  }
  simd::for_each<Real>(std::ssize(numbers) - stride, [=, previous = numbers.data()](auto at) {
    at.store(previous + stride, feedback * at.load(previous) + innovation * at.load(previous + stride));
  });
}

struct Correlations {
  double outputs, inputs;

  /// Maps G to H in place. The matrix is column-major, with `width` numbers per entry.
  template <class Real>
  void apply(std::span<Real> numbers, Index rows, Index width) const {
    if (inputs > 0) correlate(numbers, rows * width, inputs);
    for (Index first = 0; outputs > 0 && first < std::ssize(numbers); first += rows * width) {
      correlate(numbers.subspan(first, rows * width), width, outputs);
    }
  }
};

template <class Scalar>
class DenseKronecker final : public DenseOperator<Scalar> {
 public:
  DenseKronecker(Index outputs, Index inputs, Correlations correlations)
      : DenseOperator<Scalar>(outputs, inputs), correlations_(correlations) {}

  void draw(const Random& random) override {
    const auto numbers = as_real_span(this->new_entries());
    random.stream(first_matrix_purpose)
        .normal(numbers, 1 / std::sqrt(static_cast<double>(this->inputs() * real_dimensions_v<Scalar>)));
    correlations_.apply(numbers, this->outputs(), real_dimensions_v<Scalar>);
  }

 private:
  Correlations correlations_;
};

/// L, with every operation in O(n).
template <class Scalar>
class Filter final : public Operator<Scalar> {
 public:
  Filter(Index size, double correlation)
      : Operator<Scalar>(size, size), correlation_(correlation), inverse_(size, real_dimensions_v<Scalar>) {
    std::vector<double> diagonal(size, 1 / compute_innovation_gain(correlation));
    diagonal[0] = 1;
    inverse_.assign(diagonal,
                    std::vector<double>(size - 1, -correlation / compute_innovation_gain(correlation)));
  }

  void draw(const Random& /*random*/) override {}

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) override {
    z = x;
    correlate(as_real_span(z), real_dimensions_v<Scalar>, correlation_);
  }

  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) override {
    const auto feedback = static_cast<RealOf<Scalar>>(correlation_);
    x = z;
    for (Index i = x.size() - 1; i > 0; --i) x[i - 1] += feedback * x[i];
    scale(x.tail(x.size() - 1), compute_innovation_gain(correlation_));
  }

  void set_right_hand_side(const Vector<Scalar>& rhs) override { rhs_ = correction_ = residual_ = rhs; }

  // The solve of L⁻¹ with the regulariser 1/ρ, and with `mean` and the right-hand side swapped.
  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) override {
    const auto [complement, gain] = inverse_.solve(1 / regulariser, as_reals(mean), as_reals(rhs_),
                                                   as_reals(residual_), as_reals(correction_));
    const auto size = static_cast<double>(this->inputs());
    const LmmseTraces traces = make_traces(gain, complement, size, size, size);
    axpby(1, mean, -1 / traces.mean_gain, correction_, extrinsic_mean);
    if (predicted != nullptr) axpby(1, rhs_, 1 / traces.residual_fraction, residual_, *predicted);
    return traces;
  }

 private:
  double correlation_;
  Bidiagonal<RealOf<Scalar>> inverse_;
  Vector<Scalar> rhs_, correction_, residual_;
};

class Kronecker final : public Ensemble {
 public:
  Kronecker(const Model& model, Correlations correlations)
      : gaussian_(make_gaussian(model)),
        outputs_(model.outputs),
        inputs_(model.inputs),
        beta_(model.beta),
        correlations_(correlations) {}

  std::shared_ptr<const Spectrum> spectrum() const override {
    return make_kronecker_spectrum(beta_, correlations_.outputs, correlations_.inputs);
  }

  LargeSystems get_large_systems(const TheoryRequirements& requirements) const override {
    if (correlations_.inputs > 0) return {.reason = "the inputs are correlated"};
    if (requirements.nonlinear_channel) return {.reason = "this channel's theory needs uncorrelated outputs"};
    return Ensemble::get_large_systems(requirements);
  }

  double get_condition_number() const override {
    const auto condition_number = [](double correlation) { return (1 + correlation) / (1 - correlation); };
    return condition_number(correlations_.outputs) * condition_number(correlations_.inputs);
  }

  /// Each lazy solve takes several products, so a small matrix is faster in dense form.
  bool factorises_each_trial() const override {
    return correlations_.inputs > 0 || is_small_product(outputs_, inputs_);
  }

  double memory(const Usage& usage) const override {
    if (!is_lazy(usage)) return dense_operator_memory(outputs_, inputs_, usage);
    return gaussian_->memory(make_inner_usage(usage)) + estimate_product_memory(outputs_, inputs_, usage);
  }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    if (!is_lazy(usage)) {
      return make_any<Operator, DenseKronecker>(usage.field, usage.precision, outputs_, inputs_,
                                                correlations_);
    }
    const auto apply_filter =
        [&]<class Scalar>(const std::shared_ptr<Operator<Scalar>>& gaussian) -> AnyScalar<Operator> {
      return std::make_shared<ProductOperator<Scalar>>(
          std::make_shared<Filter<Scalar>>(outputs_, correlations_.outputs), gaussian);
    };
    return std::visit(apply_filter, gaussian_->make_operator(make_inner_usage(usage)));
  }

  bool draws_groups() const override { return true; }
  void draw_group(const Random& random, Field field, std::span<float> entries) const override {
    gaussian_->draw_group(random, field, entries);
    correlations_.apply(entries, outputs_, get_dimensions(field) * group_size);
  }

 private:
  bool is_lazy(const Usage& usage) const { return !usage.dense && !factorises_each_trial(); }

  static Usage make_inner_usage(Usage usage) {
    usage.rotated = true;
    usage.product_count *= 2;
    usage.access_pattern = AccessPattern::any;
    return usage;
  }

  std::shared_ptr<const Ensemble> gaussian_;
  Index outputs_, inputs_;
  double beta_;
  Correlations correlations_;
};

Key make_correlation_key(const std::string& side) {
  return {
      .name = side + "_correlation",
      .help = "the correlation between neighbouring " + side + "s, which falls exponentially with distance",
      .fallback = 0.0,
      .low = {0},
      .high = {1, false}};
}

const Registration<Ensemble> kronecker(
    {.name = "kronecker",
     .help = "Gaussian entries, correlated along the inputs and along the outputs",
     .keys = {make_correlation_key("input"), make_correlation_key("output")},
     .revision = "2"},
    [](const Model& model) -> std::shared_ptr<const Ensemble> {
      const Correlations correlations{model.parameters.real("output_correlation"),
                                      model.parameters.real("input_correlation")};
      if (correlations.inputs + correlations.outputs == 0) return make_gaussian(model);
      return std::make_shared<Kronecker>(model, correlations);
    });

}  // namespace
}  // namespace haarvest
