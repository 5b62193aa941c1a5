#include "haarvest/matrices/lazy/lazy_haar.hpp"

#include <algorithm>

#include "haarvest/matrices/dense/dense_haar.hpp"

namespace haarvest {
namespace {

// Costs are in multiplications at matrix-vector speed. They are constants, not timings, because they
// determine which random numbers a trial uses.

/// The cost of a product with t reflectors, minus that of a dense product.
double compute_excess_cost(double n, double t) { return std::max(0.0, 4 * t * (n + t) - n * n); }

/// The cost of drawing the remaining block and forming the dense matrix.
double compute_completion_cost(double n) { return n * n * (n / 2 + 100); }

struct Growth {
  Index reflector_count;
  bool completes;  ///< whether the dense matrix is then formed
};

/// The state after `product_count` products in the worst case, where each adds a direction.
Growth estimate_growth(Index size, Index product_count) {
  const auto n = static_cast<double>(size);
  double excess = 0;
  // The first size/5 products have no excess cost.
  for (Index product = std::min(product_count, size / 5); product < product_count; ++product) {
    const Index t = std::min(product + 1, size);
    excess += compute_excess_cost(n, static_cast<double>(t));
    if (excess > compute_completion_cost(n)) return {t, true};
  }
  return {std::min(product_count, size), false};
}

}  // namespace

template <class Scalar>
void LazyHaar<Scalar>::multiply(bool adjoint, const Vector<Scalar>& x, Vector<Scalar>& out) {
  if (!is_complete_ && excess_cost_ > compute_completion_cost(static_cast<double>(size_))) complete();
  if (is_complete_) {
    const Columns<Scalar> entries{entries_.data(), size_, size_, size_};
    return adjoint ? entries.project(x.data(), out.data()) : entries.add(nullptr, x.data(), out.data());
  }

  Reflectors<Scalar>& source = adjoint ? output_side_ : input_side_;
  Reflectors<Scalar>& image = adjoint ? input_side_ : output_side_;
  if (const auto addition = source.add_vector(x, coordinates_.data())) {
    const Scalar source_phase = addition->phase, image_phase = image.add_random_direction(random_).phase;
    phases_[source.get_rank() - 1] = adjoint ? source_phase * Eigen::numext::conj(image_phase)
                                             : image_phase * Eigen::numext::conj(source_phase);
  }

  const Index t = source.get_rank();
  if (adjoint) {
    coordinates_.head(t).array() *= phases_.head(t).array().conjugate();
  } else {
    coordinates_.head(t).array() *= phases_.head(t).array();
  }
  image.expand(coordinates_.data(), out);
  excess_cost_ += compute_excess_cost(static_cast<double>(size_), static_cast<double>(t));
}

template <class Scalar>
void LazyHaar<Scalar>::complete() {
  const Index rank = input_side_.get_rank();
  const Index remaining = size_ - rank;
  entries_.setZero(size_, size_);
  entries_.diagonal().head(rank) = phases_.head(rank);
  entries_.bottomRightCorner(remaining, remaining) = DenseHaar<Scalar>::draw(random_, remaining, remaining);
  input_side_.expand_adjoint(entries_);
  output_side_.expand_adjoint(entries_);
  is_complete_ = true;
}

HAARVEST_FOR_EACH_SCALAR(class LazyHaar);

double estimate_lazy_haar_memory(Index size, const Usage& usage) {
  const Growth growth = estimate_growth(size, usage.product_count);
  const auto n = static_cast<double>(size);
  const auto t = static_cast<double>(growth.reflector_count + 8);
  const double entries = 2 * t * (n + t + 64) + (growth.completes ? n * (3 * n + 2 * t) : 0);
  return entries * get_entry_bytes(usage.field, usage.precision);
}

}  // namespace haarvest
