// Gauss-Kronrod quadrature of integrands that evaluate all nodes of a panel in one call.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "haarvest/numeric/simd.hpp"

namespace haarvest {

/// The 31 Kronrod nodes, padded to a multiple of the pack width.
using Nodes = std::array<double, 32>;

/// The rule on (0, 1). The middle node appears twice, each time with half its weight.
struct KronrodRule {
  static constexpr int size = std::tuple_size_v<Nodes>;
  Nodes node, weight;
  Nodes error_weight;  ///< `weight` minus the weight of the embedded Gauss rule
};

const KronrodRule& get_kronrod_rule();

/// Overwrites each node with the function's value at that node.
using Integrand = std::function<void(Nodes&)>;

/// Adapts a function of a Pack<double>.
Integrand make_simd_integrand(auto function) {
  return [function](Nodes& x) {
    simd::for_each<double>(std::ssize(x), [&](auto at) { at.store(x.data(), function(at.load(x.data()))); });
  };
}

/// Adapts a function of a double.
Integrand make_scalar_integrand(auto function) {
  return [function](Nodes& nodes) {
    for (double& x : nodes) x = function(x);
  };
}

/// Applies the rule once to [from, from + length], without bisection.
double integrate_smooth(const Integrand& integrand, double from, double length);

/// Integrates a non-negative function over the panels between ascending `breakpoints`. Panels are bisected
/// until the error is about 1e-12 · (result + tolerance_scale); pass the sum that the result is added to.
double integrate(const Integrand& integrand, std::span<const double> breakpoints, double tolerance_scale);

}  // namespace haarvest
