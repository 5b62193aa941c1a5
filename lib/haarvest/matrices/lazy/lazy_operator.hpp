// H = U B V with U and V Haar and lazy, and B bidiagonal, padded with zeros to outputs by inputs.
// Where the decoder allows it, a form from one_sided.hpp replaces B V after the first product.
#pragma once

#include <functional>
#include <vector>

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/random/random.hpp"

namespace haarvest {

/// The distribution of B. Its entries are as in Bidiagonal::assign.
struct Core {
  std::vector<double> diagonal;
  std::vector<double> subdiagonal = {};
  /// Draws new entries for each trial. It is empty if they are fixed.
  std::function<void(Random, Core&)> redraw = {};
  bool gaussian = false;  ///< whether it gives H independent Gaussian entries
};

AnyScalar<Operator> make_lazy_operator(Index outputs, Index inputs, const Core& core, const Usage& usage);

/// The peak bytes of a lazy operator.
double estimate_lazy_operator_memory(Index outputs, Index inputs, bool equal_singular_values,
                                     const Usage& usage);

}  // namespace haarvest
