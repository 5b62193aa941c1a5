// The MMSE of a mixture. The within-component variance has a closed form. The between-component variance is
// integrated along rays from each mean to the boundary of its Voronoi cell. This resolves the narrowest
// component at any SNR, and puts the decision boundaries at the ends of the rays.
//
// In the complex field that is slow for more than four distinct cells. Those use tile quadrature, or a sum
// over pairs once the overlap of any three points is negligible.
#include <algorithm>

#include "haarvest/numerical_methods/quadrature.hpp"
#include "haarvest/priors/mixture_posterior.hpp"
#include "haarvest/priors/tile_quadrature.hpp"
#include "haarvest/priors/voronoi_cells.hpp"

namespace haarvest {
namespace {

using Complex = std::complex<double>;
using Components = std::vector<MixtureComponent>;
constexpr double two_pi = 2 * std::numbers::pi;

/// Ascending breakpoints along a ray: at 4 deviations of each component, and where it becomes negligible
/// relative to `tolerance_scale`. Beyond the last, only one component remains.
std::vector<double> make_radial_breakpoints(Field field, const Components& components, double noise_variance,
                                            double tolerance_scale) {
  const double cutoff = std::sqrt(-2 * std::log(1e-16 * std::max(tolerance_scale, 1e-290)));  // in deviations
  std::vector<double> candidates, extents;
  for (const MixtureComponent& component : components) {
    const double deviation = std::sqrt((component.variance + noise_variance) / get_dimensions(field));
    extents.push_back(std::sqrt(std::norm(component.mean())) + cutoff * deviation);
    candidates.insert(candidates.end(), {4 * deviation, extents.back()});
  }
  std::ranges::sort(extents, std::greater{});
  std::ranges::sort(candidates, std::greater{});
  std::vector<double> radii{extents[1]};
  for (const double candidate : candidates) {
    if (candidate < radii.back() / 1.5) radii.push_back(candidate);
  }
  radii.push_back(0);
  std::ranges::reverse(radii);
  return radii;
}

/// The between-component variance integrated over `cell`. See `integrate` for `tolerance_scale`.
template <Field field>
double integrate_on_cell(const Components& components, const VoronoiCell& cell, double noise_variance,
                         double tolerance_scale) {
  const MixturePosterior<double, field> posterior(components, noise_variance);
  const std::vector<double> radii =
      make_radial_breakpoints(field, components, noise_variance, tolerance_scale);
  const double scale = field == Field::real ? 1 / std::sqrt(two_pi) : 2 / two_pi;
  std::vector<double> breakpoints;
  const auto integrate_ray = [&](Complex direction) {
    const double end = std::min(cell.get_radius(direction), radii.back());
    breakpoints.assign(radii.begin(), std::ranges::lower_bound(radii, 0.9 * end));
    breakpoints.push_back(end);
    const auto integrand = [&posterior, &direction](simd::Pack<double> radius) {
      const auto moments = posterior({radius * direction.real(), radius * direction.imag()});
      const auto value = moments.density * moments.between;
      return field == Field::real ? value : value * radius;
    };
    return scale * integrate(make_simd_integrand(integrand), breakpoints, tolerance_scale / scale);
  };
  if (field == Field::real) return integrate_ray(1) + integrate_ray(-1);
  if (std::ranges::all_of(components, [](const MixtureComponent& c) { return c.mean() == 0.0; })) {
    return two_pi * integrate_ray(1);
  }
  const Integrand integrand =
      make_scalar_integrand([&](double angle) { return integrate_ray(std::polar(1.0, angle)); });
  return cell.wedge_count * integrate(integrand, cell.angles, tolerance_scale / cell.wedge_count);
}

/// A lower bound on the MMSE: the largest pairwise error contribution of two point masses.
double compute_mmse_bound(std::span<const MixtureComponent> components, double deviation) {
  double bound = 0, nearest = infinity;
  for (const MixtureComponent& a : components) {
    for (const MixtureComponent& b : components) {
      if (&a == &b) break;
      const double square = std::norm(a.mean() - b.mean());
      if (a.variance > 0 || b.variance > 0 || square > nearest + 200 * deviation * deviation) continue;
      nearest = std::min(nearest, square);
      const double error = normal_tail(std::sqrt(square) / (2 * deviation));
      bound = std::max(bound, std::min(a.weight, b.weight) * square * error / 2);
    }
  }
  return bound;
}

/// The squared radius of the smallest disc that holds three of the points.
double find_min_triple_radius2(std::span<const Complex> points) {
  double min_radius2 = infinity;
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      for (std::size_t k = 0; k < j && std::norm(points[i] - points[j]) < 4 * min_radius2; ++k) {
        const Complex u = points[j] - points[i], v = points[k] - points[i];
        const double a = std::norm(u), b = std::norm(v), c = std::norm(u - v), longest = std::max({a, b, c});
        const bool obtuse = 2 * longest >= a + b + c;
        min_radius2 = std::min(min_radius2,
                               obtuse ? longest / 4 : a * b * c / std::norm(2 * std::imag(std::conj(u) * v)));
      }
    }
  }
  return min_radius2;
}

/// The MMSE of complex points that overlap only in pairs: a real integral along each pair's line.
double integrate_pairwise(const Components& points, double noise_variance, double lower_bound) {
  double total = 0;
  for (const MixtureComponent& point : points) {
    for (const MixtureComponent& other : points) {
      const double square = std::norm(other.mean() - point.mean());
      if (square == 0 || square / (4 * noise_variance) > 700 ||
          square * std::exp(-square / (4 * noise_variance)) < 1e-14 * lower_bound)
        continue;
      const double distance = std::sqrt(square);
      const VoronoiCell half_line{.centre = 0, .neighbours = {distance}, .angles = {}};
      total += integrate_on_cell<Field::real>({{point.weight, 0, 0, 0}, {other.weight, distance, 0, 0}},
                                              half_line, noise_variance / 2, lower_bound);
    }
  }
  return total;
}

class MixtureMmse {
 public:
  MixtureMmse(Field field, Components components) : field_(field), components_(std::move(components)) {}

  double operator()(double snr) {
    if (mean_cells_.empty()) find_cells();
    const double noise_variance = 1 / snr;
    const double deviation = std::sqrt(noise_variance / get_dimensions(field_));
    double total = 0;
    for (const MixtureComponent& c : components_)
      total += c.weight * c.variance * (noise_variance / (c.variance + noise_variance));
    const double lower_bound = total + compute_mmse_bound(components_, deviation);
    const bool is_low_snr = max_abs_mean_ > 0 && max_abs_mean_ < 6 * deviation;
    if (field_ == Field::complex && mean_cells_.size() > 4 && !is_low_snr) {
      if (total == 0 &&
          min_triple_radius2_ * std::exp(-min_triple_radius2_ / noise_variance) <= 1e-10 * lower_bound) {
        return integrate_pairwise(components_, noise_variance, lower_bound);
      }
      if (noise_variance < 1e-20 * min_squared_scale_) return total;
      if (noise_variance > 1e-28) {
        Components remaining = components_;
        if (total > 0) total += remove_isolated_components(remaining, noise_variance, lower_bound);
        return total + integrate_on_tiles(remaining, noise_variance, lower_bound);
      }
    }
    for (const VoronoiCell& cell : is_low_snr ? origin_cells_ : mean_cells_) {
      Components relevant;
      for (const MixtureComponent& component : components_) {
        const Complex offset = component.mean() - cell.centre;
        // Another cell's mean is at least |offset|/2 from this cell, which bounds its contribution.
        const double exponent =
            get_dimensions(field_) * std::norm(offset) / (8 * (component.variance + noise_variance));
        const double influence = component.weight * (1 + std::norm(offset)) * std::exp(-exponent);
        if (is_low_snr || offset == 0.0 || influence > 1e-14 * lower_bound) {
          relevant.push_back({component.weight, offset.real(), offset.imag(), component.variance});
        }
      }
      if (relevant.size() == 1) continue;
      const auto between =
          field_ == Field::real ? integrate_on_cell<Field::real> : integrate_on_cell<Field::complex>;
      total += cell.multiplicity * between(relevant, cell, noise_variance, lower_bound / cell.multiplicity);
    }
    return total;
  }

 private:
  void find_cells() {
    std::vector<Complex> means;
    for (const MixtureComponent& component : components_) {
      if (component.variance > 0) min_squared_scale_ = std::min(min_squared_scale_, component.variance);
      for (const Complex mean : means) {
        if (mean != component.mean())
          min_squared_scale_ = std::min(min_squared_scale_, std::norm(mean - component.mean()));
      }
      if (!std::ranges::contains(means, component.mean())) means.push_back(component.mean());
      max_abs_mean_ = std::max(max_abs_mean_, std::abs(component.mean()));
    }
    if (field_ == Field::complex) min_triple_radius2_ = find_min_triple_radius2(means);
    const std::vector<Symmetry> symmetries = find_symmetries(field_, components_);
    mean_cells_ = find_distinct_cells(means, symmetries);
    origin_cells_ = find_distinct_cells(std::array{Complex{}}, symmetries);
  }

  Field field_;
  Components components_;
  double max_abs_mean_ = 0;
  double min_squared_scale_ = infinity;  // the smallest positive variance or squared distance of means
  double min_triple_radius2_ = infinity;
  std::vector<VoronoiCell> mean_cells_;
  std::vector<VoronoiCell> origin_cells_;  // a single cell, for SNRs at which the density is unimodal
};

}  // namespace

std::function<double(double)> make_mixture_mmse(Field field, const Components& components) {
  return MixtureMmse(field, components);
}

}  // namespace haarvest
