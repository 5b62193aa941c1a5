#include "haarvest/numeric/growing_columns.hpp"

#include <algorithm>

namespace haarvest {
namespace {

/// Rounds up to an odd number of cache lines, which aligns columns and avoids cache set conflicts.
template <class Scalar>
Index pad_rows(Index rows) {
  constexpr Index line_size = 64 / sizeof(Scalar);
  return (((rows + line_size - 1) / line_size) | 1) * line_size;
}

/// The first pack of column k.
auto* get_column_start(auto& panels, Index k) {
  auto* values = as_reals(panels[k / panel_width]);
  return values + k % panel_width * (simd::pack_bytes / sizeof(*values));
}

}  // namespace

template <class Scalar>
void LongColumns<Scalar>::append(const Vector<Scalar>& column, RealOf<Scalar> factor) {
  if (count_ == std::ssize(panels_) * panel_width) {
    addresses_.push_back(panels_.emplace_back(pad_rows<Scalar>(rows_) * panel_width).data());
  }
  simd::for_each<RealOf<Scalar>>(
      rows_ * real_dimensions_v<Scalar>,
      [factor, source = as_reals(column), target = get_column_start(panels_, count_++)](auto at) {
        __builtin_prefetch(target + (at.first + 16 * simd::lanes<RealOf<Scalar>>)*panel_width, 1);
        at.store(target + at.first * (panel_width - 1), factor * at.load(source));
      });
}

template <class Scalar>
Matrix<Scalar> LongColumns<Scalar>::to_matrix() const {
  Matrix<Scalar> matrix(rows_, count_);
  for (Index k = 0; k < count_; ++k) {
    simd::for_each<RealOf<Scalar>>(
        rows_ * real_dimensions_v<Scalar>,
        [source = get_column_start(panels_, k), target = as_reals(matrix.col(k))](auto at) {
          at.store(target, at.load(source + at.first * (panel_width - 1)));
        });
  }
  return matrix;
}

template <class Scalar>
Columns<Scalar> ShortColumns<Scalar>::pad_to_rows(Index rows) {
  if (rows > entries_.rows() || count_ == entries_.cols()) {
    const auto grow = [](Index required, Index capacity) {
      return required < capacity ? capacity : required + required / 4 + 32;
    };
    Matrix<Scalar> larger(pad_rows<Scalar>(grow(rows, entries_.rows())), grow(count_, entries_.cols()));
    larger.topLeftCorner(rows_, count_) = entries_.topLeftCorner(rows_, count_);
    entries_.swap(larger);
  }
  for (; rows_ < rows; ++rows_) entries_.row(rows_).head(count_).setZero();
  return {entries_.data(), rows, count_, entries_.rows()};
}

template <class Scalar>
void ShortColumns<Scalar>::append(const Scalar* column, Index rows) {
  pad_to_rows(rows);
  std::copy_n(column, rows, entries_.col(count_++).data());
}

HAARVEST_FOR_EACH_SCALAR(class LongColumns);
HAARVEST_FOR_EACH_SCALAR(class ShortColumns);

}  // namespace haarvest
