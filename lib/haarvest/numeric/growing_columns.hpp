// Matrices that grow by one column at a time. They allocate on demand, and `clear` retains the capacity.
#pragma once

#include <vector>

#include "haarvest/numeric/columns.hpp"
#include "haarvest/numeric/vector.hpp"

namespace haarvest {

/// Long columns of equal length, in interleaved panels that are never reallocated.
template <class Scalar>
class LongColumns {
 public:
  explicit LongColumns(Index rows) : rows_(rows) {}

  Index count() const { return count_; }
  void clear() { count_ = 0; }
  void append(const Vector<Scalar>& column, RealOf<Scalar> factor = 1);

  Columns<Scalar> get_top_rows(Index rows) const { return {nullptr, rows, count_, 0, addresses_.data()}; }
  /// The columns from index `first`, which must be a multiple of panel_width.
  Columns<Scalar> get_columns_from(Index first) const {
    return {nullptr, rows_, count_ - first, 0, addresses_.data() + first / panel_width};
  }
  Matrix<Scalar> to_matrix() const;

 private:
  Index rows_;
  Index count_ = 0;
  std::vector<Vector<Scalar>> panels_;
  std::vector<const Scalar*> addresses_;
};

/// Short columns, zero-padded to the length of the latest one.
template <class Scalar>
class ShortColumns {
 public:
  Index count() const { return count_; }
  void clear() { count_ = rows_ = 0; }

  // In both functions, `rows` must not decrease between calls to `clear`.
  void append(const Scalar* column, Index rows);
  Columns<Scalar> pad_to_rows(Index rows);

 private:
  Matrix<Scalar> entries_;
  Index count_ = 0, rows_ = 0;
};

}  // namespace haarvest
