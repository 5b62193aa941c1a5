#include "haarvest/matrices/transforms/partial_transform.hpp"

#include <algorithm>

namespace haarvest {

template <class Scalar>
PartialTransform<Scalar>::PartialTransform(Index outputs, Index inputs)
    : Operator<Scalar>(outputs, inputs),
      scale_(static_cast<RealOf<Scalar>>(1 / std::sqrt(static_cast<double>(inputs)))),
      rows_(outputs + 1),
      marked_(inputs),
      transformed_(inputs),
      rhs_(inputs) {}

template <class Scalar>
void PartialTransform<Scalar>::draw(const Random& random) {
  // Floyd's algorithm marks a uniform subset: the selected rows, or their complement if that is smaller.
  const auto size = static_cast<std::uint32_t>(this->inputs());
  const auto row_count = static_cast<std::uint32_t>(this->outputs());
  const bool mark_selected = row_count <= size / 2;
  Random stream = random.stream(first_matrix_purpose);
  std::ranges::fill(marked_, 0);
  std::uint8_t* marked = marked_.data();
  for (std::uint32_t last = mark_selected ? size - row_count : row_count; last < size; ++last) {
    const std::uint32_t pick = stream.below(last + 1);
    marked[last] = marked[pick];
    marked[pick] = 1;
  }
  std::uint32_t* next = rows_.data();
  for (std::uint32_t row = 0; row < size; ++row) {
    *next = row;
    next += (marked[row] != 0) == mark_selected;
  }
}

template <class Scalar>
void PartialTransform<Scalar>::apply(const Vector<Scalar>& x, Vector<Scalar>& z) {
  forward(x, transformed_);
  gather(z);
}

template <class Scalar>
void PartialTransform<Scalar>::adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) {
  transformed_.setZero();
  for (Index i = 0; i < z.size(); ++i) transformed_[rows_[i]] = scale_ * z[i];
  backward(transformed_, x);
}

template <class Scalar>
void PartialTransform<Scalar>::set_right_hand_side(const Vector<Scalar>& rhs) {
  std::ranges::fill(as_real_span(rhs_), infinity);
  for (Index i = 0; i < rhs.size(); ++i) rhs_[rows_[i]] = rhs[i];
}

// HHᴴ = I, so for any ρ, extrinsic_mean = mean + β Hᴴ(rhs - H mean) and predicted = H mean.
template <class Scalar>
LmmseTraces PartialTransform<Scalar>::solve(double regulariser, const Vector<Scalar>& mean,
                                            Vector<Scalar>& extrinsic_mean, Vector<Scalar>* predicted) {
  using Real = RealOf<Scalar>;
  const auto inputs = static_cast<double>(this->inputs());
  const auto outputs = static_cast<double>(this->outputs());
  const Modifier correct = [this, beta = Real(inputs / outputs)](Real* z, Index first, Index count) {
    simd::for_each<Real>(count, [z, beta, rhs = as_reals(rhs_) + first, scale = scale_](auto at) {
      const auto value = scale * at.load(z);
      const auto rhs_value = at.load(rhs);
      at.store(z, scale * (rhs_value == Real(infinity) ? value : value + beta * (rhs_value - value)));
    });
  };
  if (predicted != nullptr || !filter(mean, extrinsic_mean, correct)) {
    forward(mean, transformed_);
    if (predicted != nullptr) gather(*predicted);
    correct(as_reals(transformed_), 0, transformed_.size() * real_dimensions_v<Scalar>);
    backward(transformed_, extrinsic_mean);
  }
  return make_traces(outputs / (1 + regulariser), outputs * regulariser / (1 + regulariser), outputs, inputs,
                     outputs);
}

HAARVEST_FOR_EACH_SCALAR(class PartialTransform);

}  // namespace haarvest
