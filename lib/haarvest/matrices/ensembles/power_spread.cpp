#include "haarvest/matrices/ensembles/power_spread.hpp"

#include <boost/math/quadrature/gauss.hpp>
#include <numbers>

#include "haarvest/matrices/product_operator.hpp"
#include "haarvest/numeric/special.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

/// The gains' random stream, disjoint from those of H₀.
constexpr int gains_purpose = 255;

/// ln a² is uniform on [log_min, log_min + width].
struct GainDistribution {
  explicit GainDistribution(double spread_db)
      : width(spread_db * std::numbers::ln10 / 10), log_min(std::log(width / std::expm1(width))) {}

  /// Draws independent gains a, always in single precision.
  void draw(const Random& trial, std::vector<float>& gains) const {
    Random random = trial.stream(gains_purpose);
    for (float& gain : gains) gain = static_cast<float>(random.uniform());
    constexpr double to_log2_gain = std::numbers::log2e / 2;
    simd::for_each<float>(std::ssize(gains),
                          [gains = gains.data(), low = static_cast<float>(to_log2_gain * log_min),
                           range = static_cast<float>(to_log2_gain * width)](auto at) {
                            at.store(gains, simd::exp2(low + range * at.load(gains)));
                          });
  }

  /// The distribution of a², as Gauss-Legendre nodes on panels of the width that condense_powers uses.
  DiscreteDistribution compute_power_nodes() const {
    using Rule = boost::math::quadrature::gauss<double, 16>;
    const int panels = static_cast<int>(std::ceil(width / 2));
    DiscreteDistribution nodes;
    for (int panel = 0; panel < panels; ++panel) {
      for (std::size_t i = 0; i < Rule::weights().size(); ++i) {
        for (const double side : {-0.5, 0.5}) {
          const double fraction = (panel + 0.5 + side * Rule::abscissa()[i]) / panels;
          nodes.push_back({std::exp(log_min + fraction * width), Rule::weights()[i] / (2 * panels)});
        }
      }
    }
    return nodes;
  }

  double width, log_min;
};

/// The distribution of a² times an independent power from `base_powers`.
struct SpreadPowers {
  SpreadPowers(double spread_db, const DiscreteDistribution& base_powers) {
    for (const WeightedPoint& drawn : GainDistribution(spread_db).compute_power_nodes()) {
      for (const WeightedPoint& other : base_powers)
        distribution.push_back({drawn.value * other.value, drawn.weight * other.weight});
    }
    std::ranges::sort(distribution);
    if (base_powers.size() > 1) distribution = condense_powers(std::move(distribution));
  }

  DiscreteDistribution distribution;
};

/// diag(a)
template <class Scalar>
class GainOperator final : public Operator<Scalar> {
 public:
  GainOperator(Index size, GainDistribution distribution)
      : Operator<Scalar>(size, size),
        distribution_(distribution),
        drawn_(size),
        diagonal_(size, real_dimensions_v<Scalar>) {}

  std::span<const RealOf<Scalar>> get_gains() const { return gains_; }

  void draw(const Random& random) override {
    distribution_.draw(random, drawn_);
    gains_.assign(drawn_.begin(), drawn_.end());
    diagonal_.assign(std::vector<double>(drawn_.begin(), drawn_.end()), {});
  }

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) override {
    diagonal_.apply(as_reals(x), as_reals(z));
  }
  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) override { apply(z, x); }
  void set_right_hand_side(const Vector<Scalar>& rhs) override { rhs_ = correction_ = residual_ = rhs; }

  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) override {
    const EigenvalueSums sums = diagonal_.solve(regulariser, as_reals(rhs_), as_reals(mean),
                                                as_reals(correction_), as_reals(residual_));
    const auto size = static_cast<double>(this->inputs());
    const LmmseTraces traces = make_traces(sums.gain, sums.complement, size, size, size);
    axpby(1, mean, 1 / traces.mean_gain, correction_, extrinsic_mean);
    if (predicted != nullptr) axpby(1, rhs_, -1 / traces.residual_fraction, residual_, *predicted);
    return traces;
  }

  bool compute_lmmse_gains(double regulariser, std::span<RealOf<Scalar>> lmmse_gains) override {
    std::ranges::transform(gains_, lmmse_gains.begin(), [&](double gain) {
      return static_cast<RealOf<Scalar>>(gain * gain / (gain * gain + regulariser));
    });
    return true;
  }

 private:
  GainDistribution distribution_;
  std::vector<float> drawn_;
  std::vector<RealOf<Scalar>> gains_;
  Bidiagonal<RealOf<Scalar>> diagonal_;
  Vector<Scalar> rhs_, correction_, residual_;
};

template <class Scalar>
class SpreadOperator final : public ProductOperator<Scalar> {
 public:
  SpreadOperator(const AnyScalar<Operator>& base, Index inputs, GainDistribution distribution)
      : SpreadOperator(base, std::make_shared<GainOperator<Scalar>>(inputs, distribution)) {}

  NormalizedOperator<Scalar> normalize_columns(ColumnScaling scaling) override {
    if (scaling == ColumnScaling::none) return {this, {}};
    const NormalizedOperator<Scalar> base = this->get_outer().normalize_columns(scaling);
    if (base.column_scales.empty()) return {base.matrix, drawn_->get_gains()};
    column_scales_.resize(base.column_scales.size());
    std::ranges::transform(drawn_->get_gains(), base.column_scales, column_scales_.begin(),
                           std::multiplies{});
    return {base.matrix, column_scales_};
  }

 private:
  SpreadOperator(const AnyScalar<Operator>& base, const std::shared_ptr<GainOperator<Scalar>>& drawn)
      : ProductOperator<Scalar>(std::get<std::shared_ptr<Operator<Scalar>>>(base), drawn), drawn_(drawn) {}

  Matrix<Scalar> multiply_factors() const override {
    Matrix<Scalar> product = this->get_outer().to_dense();
    for (Index i = 0; i < product.cols(); ++i) scale(product.col(i), drawn_->get_gains()[i]);
    return product;
  }

  std::shared_ptr<const GainOperator<Scalar>> drawn_;
  std::vector<RealOf<Scalar>> column_scales_;
};

class PowerSpread final : public Ensemble {
 public:
  explicit PowerSpread(const Model& model)
      : base_(model.ensemble),
        outputs_(model.outputs),
        inputs_(model.inputs),
        spread_db_(model.power_spread_db) {}

  std::shared_ptr<const Spectrum> spectrum() const override { return base_->spectrum(); }
  bool independent_entries() const override { return base_->independent_entries(); }
  bool mixes_constant_input() const override { return base_->mixes_constant_input(); }
  double get_condition_number() const override { return base_->get_condition_number(); }
  bool factorises_each_trial() const override {
    return base_->factorises_each_trial() || is_small_product(outputs_, inputs_);
  }
  DiscreteDistribution get_column_powers() const override {
    return make_cached<SpreadPowers>(spread_db_, base_->get_column_powers())->distribution;
  }

  LargeSystems get_large_systems(const TheoryRequirements& requirements) const override {
    if (requirements.scaling == ColumnScaling::none)
      return {.reason = "this decoder's theory needs inputs of equal power"};
    LargeSystems base = base_->get_large_systems(requirements);
    for (LargeSystem& system : base.systems) {
      system.powers = make_cached<SpreadPowers>(spread_db_, system.powers)->distribution;
      system.lattice_spacing = 0;
    }
    return base;
  }

  double memory(const Usage& usage) const override {
    return base_->memory(usage) + estimate_product_memory(outputs_, inputs_, usage);
  }

  void tune_fft_plans(const Usage& usage) const override { base_->tune_fft_plans(usage); }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    return make_any<Operator, SpreadOperator>(usage.field, usage.precision, base_->make_operator(usage),
                                              inputs_, GainDistribution(spread_db_));
  }

  bool draws_groups() const override { return base_->draws_groups(); }

  void draw_group(const Random& random, Field field, std::span<float> entries) const override {
    base_->draw_group(random, field, entries);
    std::vector<float> gains(inputs_ * group_size);
    GainDistribution(spread_db_).draw(random, gains);
    float* numbers = entries.data();
    for (Index column = 0; column < inputs_; ++column) {
      for (Index i = 0; i < outputs_ * get_dimensions(field); ++i, numbers += group_size) {
        simd::for_each<float>(group_size, [numbers, gain = &gains[column * group_size]](auto at) {
          at.store(numbers, at.load(gain) * at.load(numbers));
        });
      }
    }
  }

 private:
  std::shared_ptr<const Ensemble> base_;
  Index outputs_, inputs_;
  double spread_db_;
};

}  // namespace

std::shared_ptr<const Ensemble> make_power_spread_ensemble(const Model& model) {
  return std::make_shared<PowerSpread>(model);
}

}  // namespace haarvest
