#include "haarvest/matrices/dense/factorisation.hpp"

#include <algorithm>
#include <array>

#include "haarvest/matrices/dense/householder.hpp"
#include "haarvest/numerical_methods/tridiagonal.hpp"

namespace haarvest {
namespace {

/// Reduces a tall matrix A to upper bidiagonal form. Step i applies I - τ u uᴴ from the left, which zeroes
/// column i below the diagonal, and the adjoint of I - σ v vᴴ from the right, which zeroes row i.
///
/// Together they subtract u yᵀ + x vᴴ from A. That update is deferred and fused with the next step's
/// computation of y and x, so a step makes one pass over A instead of four (Van Zee, van de Geijn,
/// Quintana-Ortí and Elizondo, "Families of algorithms for reducing a matrix to condensed form", 2012).
template <class Scalar>
class Bidiagonalisation {
  using Real = RealOf<Scalar>;
  using Column = typename Householder<Scalar>::Column;
  using Entry = typename Column::Entry;
  using Pack = typename Column::Pack;
  static constexpr Index lanes = simd::lanes<Real>;

 public:
  /// A is `matrix` if that is tall, and otherwise its adjoint.
  Bidiagonalisation(const Matrix<Scalar>& matrix, std::vector<double>& diagonal,
                    std::vector<double>& superdiagonal)
      : rows_(std::max(matrix.rows(), matrix.cols())),
        rank_(std::min(matrix.rows(), matrix.cols())),
        long_(rows_, rank_, 0, unroll + 3),
        short_(rank_, rank_, 1, 4) {
    const bool tall = matrix.rows() > matrix.cols();
    for (Index j = 0; j < rank_; ++j) {
      for (Index i = 0; i < rows_; ++i) {
        const Scalar entry = tall ? matrix(i, j) : Eigen::numext::conj(matrix(j, i));
        long_[j].set(i, {std::real(entry), std::imag(entry)});
      }
    }
    diagonal.reserve(rank_);
    superdiagonal.reserve(rank_);
    const Column zeros = long_[rank_ + unroll + 2];
    Update pending{zeros, zeros, short_[rank_ + 2], short_[rank_ + 3]};
    for (Index i = 0; i < rank_; ++i) {
      const Update next{long_[i], long_[rank_ + unroll + i % 2], short_[rank_ + i % 2], short_[i]};
      for (Index row = i / lanes * lanes; row < rows_; row += lanes)
        next.u.store(row, pending.apply(next.u, row, i));
      diagonal.push_back(long_.reflect(i).image);
      if (i + 1 == rank_) break;
      sweep_columns(i, pending, next);
      superdiagonal.push_back(finish_step(i, next));
      pending = next;
    }
  }

  /// The first `rank_` columns of the product of the adjoint reflectors of each side.
  Matrix<Scalar> make_long_basis() const { return long_.make_basis(); }
  Matrix<Scalar> make_short_basis() const { return short_.make_basis(); }

 private:
  struct Update {
    Column u, x, y, v;

    /// A pack of column j after the update.
    Pack apply(Column column, Index row, Index j) const {
      Pack entries = column.load(row);
      entries.add_product(u.load(row), -y[j]);
      entries.add_product(x.load(row), -v[j].conj());
      return entries;
    }
  };

  /// For the columns after i: applies `pending`, computes y, sets v = conj(row i), and accumulates x = A v.
  void sweep_columns(Index i, const Update pending, const Update next) {
    const Index start = i / lanes * lanes, rows = rows_;
    for (Index row = start; row < rows; row += lanes) next.x.store(row, {});
    for (Index j = i + 1; j < rank_; j += unroll) {
      std::array<Column, unroll> columns;
      std::array<Entry, unroll> y, v;
      std::array<Pack, unroll> overlaps;
      for_each_unrolled([&](Index k) {
        columns[k] = long_[j + k], y[k] = -pending.y[j + k], v[k] = -pending.v[j + k].conj();
      });
      for (Index row = start; row < rows; row += lanes) {
        const Pack old_u = pending.u.load(row), old_x = pending.x.load(row), u = next.u.load(row).conj();
        for_each_unrolled([&](Index k) {
          Pack entries = columns[k].load(row);
          entries.add_product(old_u, y[k]);
          entries.add_product(old_x, v[k]);
          columns[k].store(row, entries);
          overlaps[k].add_product(u, entries);
        });
      }
      for_each_unrolled([&](Index k) {
        y[k] = long_.get_tau(i) * Entry{simd::sum(overlaps[k].re), simd::sum(overlaps[k].im)};
        v[k] = Entry{columns[k][i].re - y[k].re, columns[k][i].im - y[k].im}.conj();
        next.y.set(j + k, y[k]);
        next.v.set(j + k, v[k]);
      });
      for (Index row = start; row < rows; row += lanes) {
        Pack sum = next.x.load(row);
        for_each_unrolled([&](Index k) { sum.add_product(columns[k].load(row), v[k]); });
        next.x.store(row, sum);
      }
    }
  }

  /// Replaces v by the reflector of row i, and x by conj(σ) (A - u yᵀ) v. Returns the superdiagonal entry.
  Real finish_step(Index i, const Update next) {
    const auto [image, unit] = short_.reflect(i);
    Pack overlaps;
    for (Index j = (i + 1) / lanes * lanes; j < rank_; j += lanes)
      overlaps.add_product(next.y.load(j), next.v.load(j));
    const Entry sigma = short_.get_tau(i).conj(), sum_weight = sigma * unit,
                column_weight = sum_weight * Entry{-image};
    const Entry u_weight = -sigma * Entry{simd::sum(overlaps.re), simd::sum(overlaps.im)};
    for (Index row = i / lanes * lanes; row < rows_; row += lanes) {
      Pack x = next.x.load(row) * sum_weight;
      x.add_product(long_[i + 1].load(row), column_weight);
      x.add_product(next.u.load(row), u_weight);
      next.x.store(row, x);
    }
    return image;
  }

  Index rows_, rank_;
  Householder<Scalar> long_;   // A, overwritten by each u; padding; x (even, odd steps); zeros
  Householder<Scalar> short_;  // each v; y (even, odd steps); zeros
};

}  // namespace

template <class Scalar>
Factorisation<Scalar>::Factorisation(const Matrix<Scalar>& matrix) {
  const Bidiagonalisation<Scalar> reduction(matrix, diagonal, subdiagonal);
  right = reduction.make_long_basis();
  left = reduction.make_short_basis();
  if (matrix.rows() <= matrix.cols()) return;

  // Reversing the order of its rows and columns makes an upper bidiagonal matrix a lower one.
  left.swap(right);
  left.rowwise().reverseInPlace();
  right.rowwise().reverseInPlace();
  std::ranges::reverse(diagonal);
  std::ranges::reverse(subdiagonal);
}

template <class Scalar>
std::vector<double> Factorisation<Scalar>::compute_eigenvalues() const {
  Tridiagonal gram;  // B Bᵀ
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    gram.diagonal.push_back(std::norm(diagonal[i]) + (i > 0 ? std::norm(subdiagonal[i - 1]) : 0));
    if (i > 0) gram.subdiagonal.push_back(diagonal[i - 1] * subdiagonal[i - 1]);
  }
  std::vector<double> values = compute_tridiagonal_eigenvalues(gram);
  const double rounding = std::max(1e-14, rounding_variance<Scalar>) * values.back();
  std::ranges::replace_if(values, [&](double value) { return value <= rounding; }, 0);
  return values;
}

HAARVEST_FOR_EACH_SCALAR(struct Factorisation);

}  // namespace haarvest
