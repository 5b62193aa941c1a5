// The large-system description of a matrix, and the conditions under which it is valid.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "haarvest/matrices/spectrum.hpp"
#include "haarvest/numerical_methods/discrete_distribution.hpp"

namespace haarvest {

/// Which column scales a decoder factors out of H and passes to its denoiser.
enum class ColumnScaling {
  none,
  drawn,     ///< those of `power_spread_db`
  measured,  ///< also the column norms, if the operator stores its entries
};

/// H = H₀ diag(a) in the large-system limit, where the right singular vectors of H₀ act as Haar vectors.
struct LargeSystem {
  std::shared_ptr<const Spectrum> spectrum = {};  ///< of H₀, at β · nonzero_column_fraction
  DiscreteDistribution powers = {{1, 1}};         ///< distribution of a² over nonzero columns, ascending
  double nonzero_column_fraction = 1;             ///< H₀ omits the zero columns
  double weight = 1;                              ///< the fraction of trials that this system represents
  /// If the entries of H are integer multiples of one number, a discrete x puts Hx on a lattice. This is its
  /// spacing for inputs that are 1 apart, or 0 if there is no lattice.
  double lattice_spacing = 0;
};

/// What the theory of a model and decoder requires of H, besides Haar right singular vectors.
struct TheoryRequirements {
  ColumnScaling scaling = ColumnScaling::measured;
  bool nonlinear_channel = false;  ///< not additive noise, so outputs must be identically distributed
  bool nonzero_mean = false;       ///< of the prior
  bool noncircular = false;        ///< x is complex and not circularly symmetric
};

/// The systems that a prediction averages over. Empty if the theory does not hold; `reason` then says why.
struct LargeSystems {
  std::vector<LargeSystem> systems = {};
  std::string reason = {};
};

inline constexpr const char* unmixed_phases_reason =
    "x is not circular, and the matrix does not mix its phases";

/// A quadrature rule that preserves the mean errors at any SNR.
DiscreteDistribution condense_powers(DiscreteDistribution powers);
/// A coarser rule. It gives the MSE to about 1e-6, but not very small error rates.
DiscreteDistribution condense_powers_coarsely(DiscreteDistribution powers);

/// The real greatest common divisor of `values`, or 0 if it is below 1/1000 of their largest magnitude.
double find_common_step(std::span<const double> values);

}  // namespace haarvest
