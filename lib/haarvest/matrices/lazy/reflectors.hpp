// An orthonormal basis that grows by one direction at a time.
//
// The directions are the first columns of Q = H₀ H₁ ..., a product of Householder reflectors, which stays
// unitary however small a vector's new component is. The compact WY form Q = I - W T Wᴴ (Schreiber and Van
// Loan, 1989) applies it by matrix-vector products instead of one pass per reflector.
#pragma once

#include <optional>

#include "haarvest/numeric/growing_columns.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

template <class Scalar>
class Reflectors {
 public:
  /// For vectors of `size` entries. Memory grows with the rank, and `clear` retains it.
  explicit Reflectors(Index size)
      : size_(size), vectors_(size), recent_{Vector<Scalar>(size), Vector<Scalar>(size)} {}

  Index size() const { return size_; }
  Index get_rank() const { return rank_; }
  void clear() {
    rank_ = 0;
    vectors_.clear();
    coupling_.clear();
  }

  /// A vector's component outside the previous span is `length` · `phase` times the added direction.
  struct Addition {
    Scalar phase;
    double length;
  };

  /// Adds the component of x outside the span, unless it is rounding error. Writes the `coordinates` of x.
  std::optional<Addition> add_vector(const Vector<Scalar>& x, Scalar* coordinates);

  /// Adds the direction of a standard normal vector in the orthogonal complement.
  Addition add_random_direction(Random& random);

  /// Adds the next column of Q unchanged, at no cost.
  void add_any_direction() { ++rank_; }

  /// out = Q coordinates, for get_rank() coordinates.
  void expand(const Scalar* coordinates, Vector<Scalar>& out);

  /// matrix = Q matrixᴴ
  void expand_adjoint(Matrix<Scalar>& matrix);

 private:
  /// The workspace from which `append` makes the next reflector.
  Vector<Scalar>& get_workspace() { return recent_[vectors_.count() % 2]; }
  /// Adds the reflector that maps the workspace's tail, of norm `length` > 0, to its entry `rank_`.
  Addition append(double length);
  /// Computes the columns of T that `append` deferred, two per pass over W, and returns -T.
  Columns<Scalar> update_coupling();

  Index size_;
  Index rank_ = 0;
  LongColumns<Scalar> vectors_;    // W
  ShortColumns<Scalar> coupling_;  // -T, upper triangular, and at most 2 columns behind W
  // The last two columns of W in contiguous layout, and their diagonal entries of -T.
  Vector<Scalar> recent_[2];
  RealOf<Scalar> recent_diagonal_[2] = {};
  Vector<Scalar> overlaps_, weights_, column_;
};

}  // namespace haarvest
