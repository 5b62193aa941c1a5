// The user's matrices, of shape (count, outputs, inputs).
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "haarvest/numeric/vector.hpp"
#include "haarvest/registry/parameters.hpp"

namespace haarvest {

/// One common scale factor makes the mean of tr HᴴH equal `outputs`, and preserves relative powers.
class MatrixDataset {
 public:
  explicit MatrixDataset(std::shared_ptr<const Array> array) : array_(std::move(array)) {
    // Dividing by the largest entry keeps the squares from overflowing.
    double max_magnitude = 0, sum_of_squares = 0;
    for (const double value : array_->values) max_magnitude = std::max(max_magnitude, std::abs(value));
    for (const double value : array_->values) sum_of_squares += std::norm(value / max_magnitude);
    scale_ = std::sqrt(static_cast<double>(size() * outputs()) / sum_of_squares) / max_magnitude;
    if (!std::isfinite(scale_) || scale_ == 0)
      throw InvalidInput("`matrix_file` must be finite and not all zeros");
  }

  Index size() const { return array_->shape[0]; }
  Index outputs() const { return array_->shape[1]; }
  Index inputs() const { return array_->shape[2]; }
  Field field() const { return array_->field; }

  /// Whether the array has another owner.
  bool is_shared() const { return array_.use_count() > 1; }

  /// `matrix` must be outputs by inputs.
  template <class Scalar>
  void copy_matrix(Index index, Matrix<Scalar>& matrix) const {
    const Index step = get_dimensions(field());
    const double* entry = array_->values.data() + index * outputs() * inputs() * step;
    for (Index row = 0; row < outputs(); ++row) {
      for (Index column = 0; column < inputs(); ++column, entry += step) {
        matrix(row, column) = to_scalar<Scalar>({scale_ * entry[0], step == 2 ? scale_ * entry[1] : 0});
      }
    }
  }

 private:
  std::shared_ptr<const Array> array_;
  double scale_;
};

}  // namespace haarvest
