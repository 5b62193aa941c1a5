// Haar orthonormal rows, for outputs < inputs. A solve then needs only the projector onto the row space.
//
// The span of the input basis is invariant under it: each queried direction is paired with a random one, and
// their plane contains one vector of the row space and one of the null space.
#include <algorithm>

#include "haarvest/matrices/lazy/one_sided.hpp"
#include "haarvest/random/chi.hpp"

namespace haarvest {
namespace {

using Eigen::numext::conj;

template <class Scalar>
class OneSidedRows final : public OneSided<Scalar> {
  using Base = OneSided<Scalar>;
  using Base::input_basis_, Base::output_basis_, Base::input_, Base::output_, Base::random_;

 public:
  OneSidedRows(Index outputs, Index inputs) : Base(outputs, inputs) {}

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) override {
    add_input(x);
    draw_images();
    for (Index i = 0; i < std::ssize(rows_); ++i) output_[i] = rows_[i].phase * project_input(rows_[i]);
    output_basis_.expand(output_.data(), z);
  }

  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) override {
    add_output(z);
    input_.head(input_basis_.get_rank()).setZero();
    for (Index i = 0; i < std::ssize(rows_); ++i) add_to_input(rows_[i], conj(rows_[i].phase) * output_[i]);
    input_basis_.expand(input_.data(), x);
  }

  void set_right_hand_side(const Vector<Scalar>& rhs) override {
    add_output(rhs);
    for (Index i = 0; i < std::ssize(rows_); ++i) rows_[i].rhs = conj(rows_[i].phase) * output_[i];
  }

  // HHᴴ = I, so for any ρ, extrinsic_mean = mean + β Hᴴ(rhs - H mean) and predicted = H mean.
  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) override {
    const auto inputs = static_cast<double>(input_basis_.size()),
               outputs = static_cast<double>(output_basis_.size());
    predicted != nullptr ? apply(mean, *predicted) : add_input(mean);
    const auto beta = static_cast<RealOf<Scalar>>(inputs / outputs);
    for (const Row& row : rows_) add_to_input(row, beta * (row.rhs - project_input(row)));
    input_basis_.expand(input_.data(), extrinsic_mean);
    return make_traces(outputs / (1 + regulariser), outputs * regulariser / (1 + regulariser), outputs,
                       inputs, outputs);
  }

 private:
  /// A unit vector of the row space, from two input directions. If they coincide, one weight is 0.
  struct Row {
    Index first, second;
    RealOf<Scalar> first_weight, second_weight;
    Scalar phase = 1;  ///< H maps row i to phase · output direction i, once that is drawn
    Scalar rhs = 0;    ///< the coordinate of Hᴴ rhs along this row
  };

  void reset() override { rows_.clear(); }
  void set_first_column(Scalar gain) override {
    pair_last_direction(std::min<double>(std::norm(gain), 1));
    if (gain != Scalar{}) rows_.back().phase = gain / std::abs(gain);
  }

  /// Writes the coordinates of x to `input_`.
  void add_input(const Vector<Scalar>& x) {
    const Index rank = input_basis_.get_rank();
    if (!input_basis_.add_vector(x, input_.data())) return;

    // The dimensions not yet drawn, inside and outside the row space.
    const Index inside = output_basis_.size() - std::ssize(rows_),
                outside = input_basis_.size() - rank - inside;
    if (inside == 0) return;
    if (outside == 0) return rows_.push_back({rank, rank, 1, 0});
    double lengths[2];
    draw_chi(random_, static_cast<double>(inside * real_dimensions_v<Scalar>),
             static_cast<double>((inside - outside) * real_dimensions_v<Scalar>), 1, lengths);
    pair_last_direction(lengths[0] * lengths[0] / (lengths[0] * lengths[0] + lengths[1] * lengths[1]));
  }

  /// Writes the coordinates of z to `output_`, one per row.
  void add_output(const Vector<Scalar>& z) {
    draw_images();
    if (!output_basis_.add_vector(z, output_.data())) return;
    const Index next = input_basis_.get_rank();
    input_basis_.add_random_direction();
    rows_.push_back({next, next, 1, 0});
  }

  /// Adds a row for the last input direction, which has this `fraction` of its power in the row space.
  void pair_last_direction(double fraction) {
    using Real = RealOf<Scalar>;
    const Index last = input_basis_.get_rank() - 1;
    input_basis_.add_random_direction();
    input_[last + 1] = 0;
    rows_.push_back(
        {last, last + 1, static_cast<Real>(std::sqrt(fraction)), static_cast<Real>(std::sqrt(1 - fraction))});
  }

  void draw_images() {
    for (Index i = output_basis_.get_rank(); i < std::ssize(rows_); ++i) {
      rows_[i].phase = output_basis_.add_random_direction(random_).phase;
    }
  }

  Scalar project_input(const Row& row) const {
    return row.first_weight * input_[row.first] + row.second_weight * input_[row.second];
  }

  void add_to_input(const Row& row, Scalar weight) {
    input_[row.first] += weight * row.first_weight;
    input_[row.second] += weight * row.second_weight;
  }

  std::vector<Row> rows_;
};

}  // namespace

AnyScalar<OneSided> make_one_sided_rows(Index outputs, Index inputs, const Usage& usage) {
  return make_any<OneSided, OneSidedRows>(usage.field, usage.precision, outputs, inputs);
}

}  // namespace haarvest
