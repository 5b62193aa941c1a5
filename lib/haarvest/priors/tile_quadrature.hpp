// The between-component variance of a complex mixture, by adaptive quadrature on square tiles.
#pragma once

#include <span>
#include <vector>

#include "haarvest/priors/prior.hpp"

namespace haarvest {

/// The mean over y = x + noise of the variance of the components' posterior means. The error is about 1e-11
/// of `lower_bound`, a lower bound on what it is added to.
///
/// On a grid, a component's density factorises into a row and a column factor. A component therefore costs a
/// few multiplications per node, instead of an exponential as on a ray.
double integrate_on_tiles(std::span<const MixtureComponent> components, double noise_variance,
                          double lower_bound);

/// Isolated components are narrow ones that overlap only with much wider ones. Each contributes to the MMSE
/// in a thin ring around its mean, which needs dozens of tiles but few rays.
///
/// Removes the isolated components and returns their contribution to the between-component variance. The
/// arguments and accuracy are those of integrate_on_tiles, which gives the remainder.
double remove_isolated_components(std::vector<MixtureComponent>& components, double noise_variance,
                                  double lower_bound);

}  // namespace haarvest
