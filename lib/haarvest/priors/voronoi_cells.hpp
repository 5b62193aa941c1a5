// The Voronoi cells of a mixture's means, reduced by the mixture's symmetries.
#pragma once

#include <complex>
#include <span>
#include <vector>

#include "haarvest/priors/mixture.hpp"

namespace haarvest {

/// A rotation about the origin, preceded by complex conjugation if `is_reflection`.
struct Symmetry {
  std::complex<double> rotation;
  bool is_reflection;

  bool maps(std::complex<double> from, std::complex<double> to) const;
};

/// The symmetry group of the mixture, up to rounding. Only the identity if every mean is 0.
std::vector<Symmetry> find_symmetries(Field field, std::span<const MixtureComponent> components);

/// The points closer to `centre` than to any other centre.
struct VoronoiCell {
  std::complex<double> centre;
  std::vector<std::complex<double>> neighbours;  ///< relative to the centre
  int multiplicity = 1;                          ///< the number of equivalent cells
  int wedge_count = 0;                           ///< the order of the cell's own symmetry group
  std::vector<double> angles;  ///< ascending over one wedge: bounds, vertices, nearest edge points

  /// The distance from `centre` to the boundary along the unit vector `direction`; infinite if unbounded.
  double get_radius(std::complex<double> direction) const;
};

/// One cell for each orbit of `centres` under `symmetries`.
std::vector<VoronoiCell> find_distinct_cells(std::span<const std::complex<double>> centres,
                                             std::span<const Symmetry> symmetries);

}  // namespace haarvest
