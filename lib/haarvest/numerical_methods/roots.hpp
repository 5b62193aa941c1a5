// Roots and fixed points in one variable. Tolerances are absolute, so callers use logarithmic variables.
#pragma once

#include <functional>
#include <vector>

namespace haarvest {

using Function = std::function<double(double)>;

struct FunctionPoint {
  double abscissa;
  double value;
};

/// A root between `left` and `right`, which must have ascending abscissas and values of opposite sign.
double find_root(const Function& function, FunctionPoint left, FunctionPoint right);

/// The stable fixed points of x ↦ x + residual(x) in [low, high], ascending, followed by infinity if
/// residual(high) > 0. Empty if any evaluated residual is not finite.
///
/// The map must be non-decreasing, and `residual` smooth on a scale of about 0.2. The map is not iterated, so
/// the cost does not grow near a bifurcation.
std::vector<double> find_stable_fixed_points(const Function& residual, double low, double high);

}  // namespace haarvest
