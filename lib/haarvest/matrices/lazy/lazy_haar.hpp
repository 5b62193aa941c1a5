// A Haar unitary matrix drawn only along the directions that it is applied to, which is exact in
// distribution at every size (Y. M. Lu, "Householder Dice", 2021).
//
// After t distinct directions, V = Q_out diag(phases, G) Q_inᴴ, where each Q has t reflectors and G, of
// size n - t, is still Haar and not yet drawn. A product costs O(n t).
#pragma once

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/matrices/lazy/reflectors.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

template <class Scalar>
class LazyHaar {
 public:
  explicit LazyHaar(Index size)
      : size_(size), input_side_(size), output_side_(size), phases_(size), coordinates_(size) {}

  void draw(const Random& random) {
    random_ = random;
    input_side_.clear();
    output_side_.clear();
    excess_cost_ = 0;
    is_complete_ = false;
  }

  /// The random stream, positioned at the next direction.
  const Random& get_stream() const { return random_; }

  void apply(const Vector<Scalar>& x, Vector<Scalar>& out) { multiply(false, x, out); }
  void adjoint(const Vector<Scalar>& x, Vector<Scalar>& out) { multiply(true, x, out); }

 private:
  void multiply(bool adjoint, const Vector<Scalar>& x, Vector<Scalar>& out);
  /// Draws G and forms V explicitly. Called once the lazy products' excess cost exceeds the cost of this.
  void complete();

  Index size_;
  Random random_;
  Reflectors<Scalar> input_side_, output_side_;
  Vector<Scalar> phases_;       // V maps input direction k to phases_[k] · output direction k
  Vector<Scalar> coordinates_;  // of the current vector
  double excess_cost_ = 0;      // accumulated cost of lazy products over dense ones
  bool is_complete_ = false;
  Matrix<Scalar> entries_;  // valid if `is_complete_`
};

/// The peak bytes of a LazyHaar.
double estimate_lazy_haar_memory(Index size, const Usage& usage);

}  // namespace haarvest
