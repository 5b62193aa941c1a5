// The eigenvalues of a real, symmetric, tridiagonal matrix.
#pragma once

#include <vector>

#include "haarvest/numerical_methods/discrete_distribution.hpp"

namespace haarvest {

struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> subdiagonal;  ///< one entry fewer than `diagonal`
};

/// In ascending order.
std::vector<double> compute_tridiagonal_eigenvalues(const Tridiagonal& matrix);

/// The eigenvalues, each weighted by the squared first entry of its eigenvector.
DiscreteDistribution compute_spectral_measure(const Tridiagonal& matrix);

}  // namespace haarvest
