#include "haarvest/matrices/dense/householder.hpp"

#include <algorithm>
#include <array>

namespace haarvest {
namespace {

/// Loads the columns from `first` on into `strip`, padded with zeros.
template <class Scalar, class Pack>
void read_strip(const Matrix<Scalar>& matrix, Index first, std::vector<Pack>& strip) {
  std::ranges::fill(strip, Pack{});
  for (Index j = first; j < std::min(first + simd::lanes<RealOf<Scalar>>, matrix.cols()); ++j) {
    for (Index row = 0; row < matrix.rows(); ++row) {
      reinterpret_cast<RealOf<Scalar>*>(&strip[row].re)[j - first] = std::real(matrix(row, j));
      if constexpr (is_complex<Scalar>)
        reinterpret_cast<RealOf<Scalar>*>(&strip[row].im)[j - first] = std::imag(matrix(row, j));
    }
  }
}

template <class Scalar, class Pack>
void write_strip(const std::vector<Pack>& strip, Index first, Matrix<Scalar>& matrix) {
  for (Index j = first; j < std::min(first + simd::lanes<RealOf<Scalar>>, matrix.cols()); ++j) {
    auto* const out = as_reals(matrix.col(j));
    for (Index row = 0; row < matrix.rows(); ++row) {
      out[row * real_dimensions_v<Scalar>] = strip[row].re[j - first];
      if constexpr (is_complex<Scalar>) out[2 * row + 1] = strip[row].im[j - first];
    }
  }
}

}  // namespace

template <class Scalar>
auto Householder<Scalar>::reflect(Index i) -> Reflection {
  constexpr Index lanes = simd::lanes<Real>;
  const Column vector = (*this)[i];
  const Index first = i + offset_;
  Entry& tau = taus_[i];
  const Index start = first / lanes * lanes;
  const Entry head = vector[first];
  const auto above = simd::generate<Real>([](int lane) { return lane; }) < static_cast<Real>(first - start);
  for (Index row = 0; row < start; row += lanes) vector.store(row, {});
  const Pack top = vector.load(start), zero;
  vector.store(start, {above ? zero.re : top.re, above ? zero.im : top.im});
  Pack squares;
  for (Index row = start; row < rows_; row += lanes)
    squares.add_product(vector.load(row), vector.load(row).conj());
  const Real square = simd::sum(squares.re);
  tau = {};
  if (square < std::numeric_limits<Real>::min() / std::numeric_limits<Real>::epsilon()) return {0, {}};

  const Real image = std::copysign(std::sqrt(square), -head.re);
  const Entry pivot{head.re - image, head.im};
  const Entry unit = pivot.conj() * Entry{1 / (pivot * pivot.conj()).re};
  tau = pivot.conj() * Entry{-1 / image};
  for (Index row = start; row < rows_; row += lanes) vector.store(row, vector.load(row) * unit);
  vector.set(first, {1});
  return {image, unit};
}

// Each pass over `strip` applies the pending reflection and computes the inner products of the next.
template <class Scalar>
template <bool adjoint>
void Householder<Scalar>::apply(Strip& strip, Index first, Index end) const {
  if (first >= end) return;
  Pack* const entries = strip.data();
  const Index rows = rows_;
  Index last = adjoint ? end - 1 : first;
  Pack weight;
  for (Index step = 0; step < end - first; ++step) {
    const Index i = adjoint ? end - 1 - step : first + step;
    const Column pending = (*this)[last], next = (*this)[i];
    std::array<Pack, unroll> overlaps;
    for (Index row = (std::min(i, last) + offset_) / unroll * unroll; row < rows; row += unroll) {
      for_each_unrolled([&](Index k) {
        Pack entry = entries[row + k];
        entry.add_product(weight, pending[row + k]);
        entries[row + k].re = entry.re;
        if constexpr (is_complex<Scalar>) entries[row + k].im = entry.im;
        overlaps[k].add_conjugate_product(entry, next[row + k]);
      });
    }
    const Pack overlap{(overlaps[0].re + overlaps[1].re) + (overlaps[2].re + overlaps[3].re),
                       (overlaps[0].im + overlaps[1].im) + (overlaps[2].im + overlaps[3].im)};
    weight = overlap * -(adjoint ? taus_[i].conj() : taus_[i]);
    last = i;
  }
  const Column pending = (*this)[last];
  for (Index row = last + offset_; row < rows; ++row) entries[row].add_product(weight, pending[row]);
}

template <class Scalar>
auto Householder<Scalar>::triangularise(const Matrix<Scalar>& matrix) -> Vector<Real> {
  Vector<Real> diagonal(matrix.cols());
  Strip strip(rows_ + unroll);
  for (Index first = 0; first < matrix.cols(); first += simd::lanes<Real>) {
    read_strip(matrix, first, strip);
    apply<false>(strip, 0, first);
    for (Index j = first; j < std::min(first + simd::lanes<Real>, matrix.cols()); ++j) {
      if (j > first) apply<false>(strip, j - 1, j);
      const Column column = (*this)[j];
      for (Index row = j; row < rows_; ++row)
        column.set(row, {strip[row].re[j - first], strip[row].im[j - first]});
      diagonal[j] = reflect(j).image;
    }
  }
  return diagonal;
}

template <class Scalar>
Matrix<Scalar> Householder<Scalar>::make_basis() const {
  Matrix<Scalar> product(rows_, std::ssize(taus_));
  Strip strip(rows_ + unroll);
  for (Index first = 0; first < product.cols(); first += simd::lanes<Real>) {
    const Index end = std::min(first + simd::lanes<Real>, product.cols());
    std::ranges::fill(strip, Pack{});
    for (Index j = first; j < end; ++j) strip[j].re[j - first] = 1;
    apply<true>(strip, 0, end - offset_);  // later reflections do not change these unit columns
    write_strip(strip, first, product);
  }
  return product;
}

HAARVEST_FOR_EACH_SCALAR(class Householder);

}  // namespace haarvest
