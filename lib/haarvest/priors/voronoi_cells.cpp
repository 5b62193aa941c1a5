#include "haarvest/priors/voronoi_cells.hpp"

#include <numbers>

namespace haarvest {
namespace {

using Complex = std::complex<double>;
constexpr double two_pi = 2 * std::numbers::pi;

/// The cell at the origin shares the edge neighbour * (1/2 + i t) with `neighbour`. Returns the range [low,
/// high] of t, which is empty if there is no such edge.
std::pair<double, double> find_edge(Complex neighbour, std::span<const Complex> others) {
  double low = -infinity, high = infinity;
  for (const Complex other : others) {
    if (other == neighbour) continue;
    const Complex relative = other * std::conj(neighbour) / std::norm(neighbour);
    const double margin = (std::norm(relative) - relative.real()) / 2;
    if (relative.imag() > 0) high = std::min(high, margin / relative.imag());
    if (relative.imag() < 0) low = std::max(low, margin / relative.imag());
    if (relative.imag() == 0 && margin < 0) high = -infinity;
  }
  return {low, high};
}

VoronoiCell make_cell(Complex centre, std::span<const Complex> centres,
                      std::span<const Symmetry> symmetries) {
  VoronoiCell cell;
  cell.centre = centre;
  double first_angle = 0;
  for (const Symmetry& symmetry : symmetries) {
    if (!symmetry.maps(centre, centre)) continue;
    ++cell.wedge_count;
    if (symmetry.is_reflection) first_angle = std::arg(symmetry.rotation) / 2;
  }
  const double wedge_angle = two_pi / cell.wedge_count;

  std::vector<Complex> others;
  for (const Complex other : centres) {
    if (other != centre) others.push_back(other - centre);
  }
  cell.angles = {0, wedge_angle};
  for (const Complex other : others) {
    const auto [low, high] = find_edge(other, others);
    if (low >= high) continue;
    cell.neighbours.push_back(other);
    for (const double t : {low, std::clamp(0.0, low, high), high}) {
      const double angle = std::fmod(std::arg(other) + std::atan(2 * t) - first_angle + 2 * two_pi, two_pi);
      const auto is_duplicate = [&](double existing) { return std::abs(existing - angle) < 1e-9; };
      if (angle < wedge_angle && std::ranges::none_of(cell.angles, is_duplicate))
        cell.angles.push_back(angle);
    }
  }
  std::ranges::sort(cell.angles);
  for (double& angle : cell.angles) angle += first_angle;
  return cell;
}

}  // namespace

bool Symmetry::maps(Complex from, Complex to) const {
  return std::norm(rotation * (is_reflection ? std::conj(from) : from) - to) <= 1e-28 * std::norm(to);
}

std::vector<Symmetry> find_symmetries(Field field, std::span<const MixtureComponent> components) {
  const auto abs2 = [](const MixtureComponent& component) { return std::norm(component.mean()); };
  const auto have_same_shape = [](const MixtureComponent& a, const MixtureComponent& b) {
    return a.weight == b.weight && a.variance == b.variance;
  };
  const auto is_symmetry = [&](const Symmetry& symmetry) {
    return std::ranges::all_of(components, [&](const MixtureComponent& a) {
      return std::ranges::count_if(components, [&](const MixtureComponent& b) {
               return have_same_shape(a, b) && symmetry.maps(a.mean(), b.mean());
             }) == 1;
    });
  };
  const Symmetry identity{1, false};
  const MixtureComponent& outermost = *std::ranges::max_element(components, {}, abs2);
  if (abs2(outermost) == 0 || !is_symmetry(identity)) return {identity};

  std::vector<Symmetry> symmetries;
  for (const MixtureComponent& image : components) {
    if (!have_same_shape(image, outermost) || abs2(image) < (1 - 1e-14) * abs2(outermost)) continue;
    const Symmetry rotation{image.mean() / outermost.mean(), false};
    const Symmetry reflection{image.mean() / std::conj(outermost.mean()), true};
    if (is_symmetry(rotation)) symmetries.push_back(rotation);
    if (field == Field::complex && is_symmetry(reflection)) symmetries.push_back(reflection);
  }
  // With means rounded to about the tolerance, the accepted symmetries may not form a group.
  for (const Symmetry& a : symmetries) {
    for (const Symmetry& b : symmetries) {
      const auto is_product = [&](const Symmetry& c) {
        return c.is_reflection == (a.is_reflection != b.is_reflection) && a.maps(b.rotation, c.rotation);
      };
      if (std::ranges::none_of(symmetries, is_product)) return {identity};
    }
  }
  return symmetries;
}

double VoronoiCell::get_radius(Complex direction) const {
  double radius = infinity;
  for (const Complex other : neighbours) {
    const double projection = direction.real() * other.real() + direction.imag() * other.imag();
    if (projection > 0) radius = std::min(radius, std::norm(other) / (2 * projection));
  }
  return radius;
}

std::vector<VoronoiCell> find_distinct_cells(std::span<const Complex> centres,
                                             std::span<const Symmetry> symmetries) {
  std::vector<VoronoiCell> cells;
  for (const Complex centre : centres) {
    const auto it = std::ranges::find_if(cells, [&](const VoronoiCell& cell) {
      return std::ranges::any_of(symmetries, [&](const Symmetry& s) { return s.maps(cell.centre, centre); });
    });
    if (it == cells.end()) {
      cells.push_back(make_cell(centre, centres, symmetries));
    } else {
      ++it->multiplicity;
    }
  }
  return cells;
}

}  // namespace haarvest
