// An orthonormal basis that grows by one direction at a time, at half the cost of Reflectors.
//
// It stores the input vectors B and a small triangular S = R⁻¹, such that Q = B S is orthonormal. Adding or
// expanding a vector takes one pass over B. That is accurate only while B is well conditioned, so a vector
// that is nearly in its span is first orthogonalised, in further passes.
#pragma once

#include "haarvest/numeric/growing_columns.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

template <class Scalar>
class ImplicitQrBasis {
 public:
  /// For vectors of `size` entries.
  explicit ImplicitQrBasis(Index size);

  Index size() const { return remainder_.size(); }
  Index get_rank() const { return vectors_.count(); }

  /// Removes all directions. Random ones will be drawn from `random`.
  void clear(const Random& random) {
    vectors_.clear();
    r_inverse_.clear();
    random_ = random;
    last_rank_ = 0;
    next_is_drawn_ = false;
  }

  /// Adds the component of x outside the span, unless it is rounding error, and returns whether it did.
  /// Writes the `coordinates` of x.
  bool add_vector(const Vector<Scalar>& x, Scalar* coordinates);

  /// Adds the direction of a standard normal vector in the (nonempty) complement, and returns its length.
  double add_random_direction();

  /// out = Q coordinates, for get_rank() coordinates.
  void expand(const Scalar* coordinates, Vector<Scalar>& out) {
    r_inverse_.pad_to_rows(get_rank()).add(nullptr, coordinates, weights_.data());
    vectors_.get_columns_from(0).add(nullptr, weights_.data(), out.data());
  }

 private:
  void draw_next();
  /// Writes x - last_ to `remainder_`, and returns its squared norm.
  double subtract_last(const Vector<Scalar>& x);
  /// Given power = |vector|² and overlaps = Bᴴ vector, accumulates its `coordinates` and extends the basis.
  /// Returns the length of its new component, or 0 if the square of that is at most `negligible`.
  double extend_basis(Vector<Scalar>& vector, double power, Vector<Scalar>& overlaps, Scalar* coordinates,
                      double negligible);

  LongColumns<Scalar> vectors_;     // B, with columns of norm 1
  ShortColumns<Scalar> r_inverse_;  // S

  // The last vector that added a direction. The next iterate minus this is mostly outside the span.
  Vector<Scalar> last_, last_coordinates_;
  Index last_rank_ = 0;

  // The next random vector, drawn early so that its overlaps share a pass over B with those of x.
  Random random_;
  Vector<Scalar> next_, next_overlaps_;
  bool next_is_drawn_ = false;
  Index next_overlap_count_ = 0;

  Vector<Scalar> remainder_, overlaps_, projection_, weights_;
};

}  // namespace haarvest
