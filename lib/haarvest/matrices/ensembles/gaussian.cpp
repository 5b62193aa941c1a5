// Independent N(0, 1/inputs) entries.
#include "haarvest/matrices/dense_operator.hpp"
#include "haarvest/matrices/lazy/lazy_operator.hpp"
#include "haarvest/random/chi.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class DenseGaussian final : public DenseOperator<Scalar> {
 public:
  using DenseOperator<Scalar>::DenseOperator;

  void draw(const Random& random) override {
    const double deviation = 1 / std::sqrt(static_cast<double>(this->inputs() * real_dimensions_v<Scalar>));
    random.stream(first_matrix_purpose).normal(as_real_span(this->new_entries()), deviation);
  }
};

class Gaussian final : public Ensemble {
 public:
  explicit Gaussian(const Model& model) : outputs_(model.outputs), inputs_(model.inputs), beta_(model.beta) {}

  std::shared_ptr<const Spectrum> spectrum() const override { return marchenko_pastur_spectrum(beta_); }
  bool independent_entries() const override { return true; }

  double memory(const Usage& usage) const override {
    return usage.dense ? dense_operator_memory(outputs_, inputs_, usage)
                       : estimate_lazy_operator_memory(outputs_, inputs_, false, usage);
  }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    if (usage.dense)
      return make_any<Operator, DenseGaussian>(usage.field, usage.precision, outputs_, inputs_);
    return make_lazy_operator(outputs_, inputs_, make_core(get_dimensions(usage.field)), usage);
  }

  bool draws_groups() const override { return true; }
  void draw_group(const Random& random, Field field, std::span<float> entries) const override {
    random.stream(first_matrix_purpose)
        .normal(entries, 1 / std::sqrt(static_cast<double>(inputs_ * get_dimensions(field))));
  }

 private:
  /// The bidiagonal factor of a Gaussian matrix has independent χ entries with decreasing degrees of freedom
  /// (Dumitriu and Edelman, "Matrix models for beta ensembles", 2002).
  Core make_core(int part_count) const {
    const Index rank = std::min(outputs_, inputs_);
    const auto redraw = [part_count, longer = static_cast<double>(std::max(outputs_, inputs_)),
                         shorter = static_cast<double>(rank),
                         scale = 1 / std::sqrt(static_cast<double>(part_count * inputs_))](Random random,
                                                                                           Core& core) {
      draw_chi(random, part_count * longer, part_count, scale, core.diagonal);
      draw_chi(random, part_count * (shorter - 1), part_count, scale, core.subdiagonal);
    };
    return {std::vector<double>(rank), std::vector<double>(rank - 1), redraw, true};
  }

  Index outputs_, inputs_;
  double beta_;
};

const Registration<Ensemble> gaussian(
    {.name = "gaussian", .help = "independent Gaussian entries", .revision = "3"}, make_gaussian);

}  // namespace

std::shared_ptr<const Ensemble> make_gaussian(const Model& model) {
  return std::make_shared<Gaussian>(model);
}

}  // namespace haarvest
