// Independent Gaussian entries, for a rotation-invariant decoder that only multiplies by H.
//
// A small matrix represents H in the two bases. The image of each drawn input direction lies in the span of
// the output basis. By rotation invariance, its new component needs only a length, along any unused axis.
#include <stdexcept>

#include "haarvest/matrices/lazy/one_sided.hpp"
#include "haarvest/random/chi.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class OneSidedGaussian final : public OneSided<Scalar> {
  using Base = OneSided<Scalar>;
  using Base::input_basis_, Base::output_basis_, Base::input_, Base::output_, Base::random_;

 public:
  OneSidedGaussian(Index outputs, Index inputs)
      : Base(outputs, inputs),
        deviation_(1 / std::sqrt(static_cast<double>(inputs * real_dimensions_v<Scalar>))),
        column_(outputs),
        new_component_(outputs),
        overlaps_(outputs) {}

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) override {
    if (input_basis_.add_vector(x, input_.data())) {
      draw_column();
      coefficients_.append(column_.data(), output_basis_.get_rank());
    }
    coefficients_.pad_to_rows(output_basis_.get_rank()).add(nullptr, input_.data(), output_.data());
    output_basis_.expand(output_.data(), z);
  }

  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) override {
    output_basis_.add_vector(z, output_.data());
    const Index rank = output_basis_.get_rank();
    new_component_.head(rank) = output_.head(rank);
    const bool can_grow = input_basis_.get_rank() < input_basis_.size() && queried_.count() < rank;
    if (can_grow &&
        remove_queried(new_component_) > rounding_variance<Scalar> * squared_norm(output_.head(rank))) {
      // Hᴴ maps the new component to a random input direction, whose image is drawn next.
      scale(new_component_.head(rank),
            1 / std::sqrt(remove_queried(new_component_)));  // reorthogonalisation
      queried_.append(new_component_.data(), rank);
      const auto length = static_cast<RealOf<Scalar>>(deviation_ * input_basis_.add_random_direction());
      draw_column();
      for (Index i = 0; i < rank; ++i) column_[i] += length * new_component_[i];
      coefficients_.append(column_.data(), output_basis_.get_rank());
      output_.segment(rank, output_basis_.get_rank() - rank).setZero();
    }
    coefficients_.pad_to_rows(output_basis_.get_rank()).project(output_.data(), input_.data());
    input_basis_.expand(input_.data(), x);
  }

  void set_right_hand_side(const Vector<Scalar>& /*rhs*/) override {
    throw std::logic_error("a decoder with the access pattern `products_only` must not call solve()");
  }

  LmmseTraces solve(double /*regulariser*/, const Vector<Scalar>& mean, Vector<Scalar>& /*extrinsic_mean*/,
                    Vector<Scalar>* /*predicted*/) override {
    set_right_hand_side(mean);
    return {};
  }

 private:
  void reset() override {
    coefficients_.clear();
    queried_.clear();
  }

  void set_first_column(Scalar gain) override { coefficients_.append(&gain, output_basis_.get_rank()); }

  /// Draws the image of the last input direction into `column_`, except along `queried_`.
  void draw_column() {
    const Index rank = output_basis_.get_rank(), remaining_outputs = output_basis_.size() - rank;
    random_.normal(as_real_span(column_.head(rank)), deviation_);
    remove_queried(column_);
    if (remaining_outputs == 0) return;
    double length = 0;
    draw_chi(random_, static_cast<double>(remaining_outputs * real_dimensions_v<Scalar>), 0, deviation_,
             {&length, 1});
    column_[rank] = static_cast<RealOf<Scalar>>(length);
    output_basis_.add_any_direction();
  }

  /// Orthogonalises `vector` against `queried_`, and returns the squared norm of the result.
  double remove_queried(Vector<Scalar>& vector) {
    const Columns<Scalar> queried = queried_.pad_to_rows(output_basis_.get_rank());
    queried.project(vector.data(), overlaps_.data());
    scale(overlaps_.head(queried.count), -1);
    queried.add(vector.data(), overlaps_.data(), vector.data());
    return squared_norm(vector.head(queried.rows));
  }

  double deviation_;                   // of a real number in H
  ShortColumns<Scalar> coefficients_;  // H in the two bases
  ShortColumns<Scalar> queried_;       // orthonormal output directions u for which Hᴴu is fully drawn
  Vector<Scalar> column_, new_component_, overlaps_;
};

}  // namespace

AnyScalar<OneSided> make_one_sided_gaussian(Index outputs, Index inputs, const Usage& usage) {
  return make_any<OneSided, OneSidedGaussian>(usage.field, usage.precision, outputs, inputs);
}

}  // namespace haarvest
