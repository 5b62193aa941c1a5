#include "haarvest/detectors/search_tree.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace haarvest {

template <class Real>
SearchTree<Real>::SearchTree(const Prior& prior, const SystemShape& shape)
    : shape_(shape),
      size_(shape.count_unknowns()),
      pack_count_((size_ + simd::lanes<Real> - 1) / simd::lanes<Real>),
      real_variance_(static_cast<Real>(static_cast<double>(shape.inputs) / static_cast<double>(size_))),
      order_(size_),
      partner_level_(size_, -1),
      levels_(size_),
      pivots_(size_),
      rows_(size_ * pack_count_),
      columns_(size_ * pack_count_),
      root_(pack_count_),
      schur_diagonal_(pack_count_),
      matched_(pack_count_) {
  const Slicer slicer(prior);
  for (const int axis : {0, 1}) {
    std::map<Real, std::set<Real>> partners_by_value;
    for (const std::complex<double> point : slicer.get_points()) {
      const auto value = static_cast<Real>(axis == 0 ? point.real() : point.imag());
      partners_by_value[value].insert(static_cast<Real>(axis == 0 ? point.imag() : point.real()));
      peak_power_ = std::max(peak_power_, value * value);
    }
    for (const auto& [value, partners] : partners_by_value) {
      values_[axis].push_back(value);
      if (slicer.get_real_levels().empty()) partners_[axis].emplace_back(partners.begin(), partners.end());
    }
  }
}

template <class Real>
std::span<const Real> SearchTree<Real>::get_conditional_values(Index index, Real partner) const {
  const int axis = 1 - get_axis(index);
  return partners_[axis][std::ranges::lower_bound(values_[axis], partner) - values_[axis].begin()];
}

// R is the Cholesky factor of HᴴH + αI. Pivoting on the smallest diagonal entry leaves the strongest unknowns
// for the root of the tree, where an error propagates furthest.
template <class Real>
void SearchTree<Real>::factorise(StridedMatrix gram, const Real* matched, Real noise_variance) {
  alpha_ = noise_variance / real_variance_;
  const Index length = pack_count_ * simd::lanes<Real>;
  Real* const diagonal = as_scalar_span(schur_diagonal_).data();  // infinite for eliminated unknowns
  Real* const rhs = as_scalar_span(matched_).data();
  for (Index i = 0; i < size_; ++i) {
    diagonal[i] = gram.data[i * (gram.row_stride + gram.column_stride)] + alpha_;
    rhs[i] = matched[i * gram.column_stride];
  }

  for (Index level = 0; level < size_; ++level) {
    Index weakest = 0;
    Real min_diagonal = diagonal[0];
    for (Index i = 1; i < size_; ++i) {
      weakest = diagonal[i] < min_diagonal ? i : weakest;
      min_diagonal = std::min(min_diagonal, diagonal[i]);
    }
    order_[level] = weakest;
    levels_[weakest] = level;
    pivots_[level] = std::sqrt(std::max(min_diagonal, alpha_));
    const Real reciprocal = 1 / pivots_[level];
    const Real z = as_scalar_span(root_)[level] = rhs[weakest] * reciprocal;

    Real* const row = as_scalar_span(rows_).data() + level * length;
    const Real* const column = as_scalar_span(columns_).data() + weakest * length;
    for (Index i = 0; i < size_; ++i) row[i] = gram.data[weakest * gram.row_stride + i * gram.column_stride];
    for (Index k = 0; k < pack_count_; ++k) {
      P entries = rows_[level * pack_count_ + k];
      for (Index j = 0; j < level; ++j) entries -= column[j] * rows_[j * pack_count_ + k];
      entries = schur_diagonal_[k] < Real(infinity) ? entries * reciprocal : P{};
      rows_[level * pack_count_ + k] = entries;
      schur_diagonal_[k] -= entries * entries;
      matched_[k] -= entries * z;
    }
    diagonal[weakest] = Real(infinity);
    for (Index i = 0; i < size_; ++i) as_scalar_span(columns_)[i * length + level] = row[i];
  }
  if (partners_[0].empty()) return;
  for (Index level = 0; level < size_; ++level) partner_level_[level] = levels_[order_[level] ^ 1];
}

template class SearchTree<float>;
template class SearchTree<double>;

}  // namespace haarvest
