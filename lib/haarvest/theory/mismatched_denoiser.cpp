#include "haarvest/theory/mismatched_denoiser.hpp"

#include <algorithm>

#include "haarvest/numeric/special.hpp"
#include "haarvest/priors/voronoi_cells.hpp"

namespace haarvest {
namespace {

using Complex = std::complex<double>;
using Components = std::vector<MixtureComponent>;
constexpr int node_count = std::tuple_size_v<Nodes>;

/// In standard deviations. The tail beyond is below the squared rounding error of g.
constexpr double integration_limit = 12;

bool is_centred(const Components& components) {
  return !components.empty() &&
         std::ranges::all_of(components, [](const MixtureComponent& c) { return c.mean() == 0.0; });
}

/// The distribution of `scale` times the real part.
Components extract_real_parts(const Components& components, double scale) {
  Components marginal;
  for (const MixtureComponent& c : components) {
    merge_component(marginal, {c.weight, scale * c.re, 0, c.variance}, [&](const MixtureComponent& part) {
      return part.re == scale * c.re && part.variance == c.variance;
    });
  }
  return marginal;
}

/// The rounding error of g, as a `tolerance_scale` that keeps it from driving the adaptive quadrature.
double estimate_rounding(const MixtureComponent& component, double noise) {
  return 1e-6 * std::sqrt(std::norm(component.mean()) + component.variance + noise);
}

/// The finite-difference step for g'.
double get_difference_step(Variances noise) { return 1e-4 * std::sqrt(noise.actual); }

/// Merges the true components that are equivalent under a rotational symmetry of both priors.
Components merge_symmetric(const Components& true_prior, const Components& assumed, Field field) {
  if (assumed.empty()) return true_prior;
  const std::vector<Symmetry> assumed_symmetries = find_symmetries(field, assumed);
  std::vector<Symmetry> rotations = find_symmetries(field, true_prior);
  std::erase_if(rotations, [&](const Symmetry& symmetry) {
    const auto same = [&](const Symmetry& s) { return !s.is_reflection && s.maps(1, symmetry.rotation); };
    return symmetry.is_reflection || !(is_centred(assumed) || std::ranges::any_of(assumed_symmetries, same));
  });
  Components distinct;
  for (const MixtureComponent& component : true_prior) {
    merge_component(distinct, component, [&](const MixtureComponent& other) {
      const auto maps_to = [&](const Symmetry& s) { return s.maps(other.mean(), component.mean()); };
      return other.variance == component.variance && std::ranges::any_of(rotations, maps_to);
    });
  }
  return distinct;
}

/// The direction of a reflection axis of `assumed` through 0 and `mean`, or 0 if there is none.
Complex find_symmetry_axis(Complex mean, const Components& assumed, Field field) {
  if (assumed.empty()) return 0;
  if (is_centred(assumed)) return std::polar(1.0, std::arg(mean));
  for (const Symmetry& symmetry : find_symmetries(field, assumed)) {
    if (symmetry.is_reflection && symmetry.maps(mean, mean)) return std::sqrt(symmetry.rotation);
  }
  return 0;
}

}  // namespace

MismatchedDenoiser::MismatchedDenoiser(const Prior& true_prior, const Prior& assumed_prior, Field field)
    : assumed_prior_(assumed_prior),
      domain_(field == Field::real ? Domain::line : Domain::plane),
      field_(field),
      true_components_(true_prior.components()),
      assumed_components_(assumed_prior.components()) {
  const auto is_separable = [](const Prior& prior, const Components& components) {
    return prior.has_iid_parts() || (components.size() == 1 && is_centred(components));
  };
  if (is_centred(true_components_) && is_centred(assumed_components_)) {
    domain_ = Domain::ray;
  } else if (field == Field::complex && is_separable(true_prior, true_components_) &&
             is_separable(assumed_prior, assumed_components_)) {
    domain_ = Domain::line;
    field_ = Field::real;
    scale_ = std::numbers::sqrt2;
    true_components_ = extract_real_parts(true_components_, scale_);
    assumed_components_ = extract_real_parts(assumed_components_, scale_);
  }
  true_components_ = merge_symmetric(true_components_, assumed_components_, field_);
  std::ranges::sort(assumed_components_, {}, &MixtureComponent::re);
  for (const MixtureComponent& component : true_components_)
    symmetry_axes_.push_back(
        needs_planar_integral() ? find_symmetry_axis(component.mean(), assumed_components_, field_) : 0);
}

MismatchedDenoiser::Points MismatchedDenoiser::denoise(Complex centre, const Points& offsets,
                                                       double assumed_variance) const {
  Points estimates{};
  if (field_ == Field::real) {
    Nodes observations;
    for (int i = 0; i < node_count; ++i) observations[i] = (centre.real() + offsets.re[i]) * (1 / scale_);
    assumed_prior_.denoise(observations, assumed_variance, estimates.re);
    for (double& estimate : estimates.re) estimate *= scale_;
    return estimates;
  }
  std::array<double, std::size_t{2} * node_count> observations, pairs;
  for (std::size_t i = 0; i < node_count; ++i) {
    observations[2 * i] = centre.real() + offsets.re[i];
    observations[2 * i + 1] = centre.imag() + offsets.im[i];
  }
  assumed_prior_.denoise(observations, assumed_variance, pairs);
  for (std::size_t i = 0; i < node_count; ++i) {
    estimates.re[i] = pairs[2 * i];
    estimates.im[i] = pairs[2 * i + 1];
  }
  return estimates;
}

/// Breakpoints around the component's mode, and around features of g too narrow for the quadrature to detect.
std::vector<double> MismatchedDenoiser::find_breakpoints(const MixtureComponent& component,
                                                         Variances noise) const {
  const auto deviation_of = [&](double variance) { return std::sqrt(variance / get_dimensions(field_)); };
  const double deviation = deviation_of(component.variance + noise.actual),
               end = integration_limit * deviation;
  const double start = domain_ == Domain::ray ? 0 : -end;
  std::vector<double> abscissas = {start, start / 2, 0, end / 2, end};
  const auto add_breakpoints = [&](double centre, double width, std::initializer_list<double> multiples) {
    if (width > deviation / 8) return;
    for (const double multiple : multiples) {
      for (const double side : {-1, 1}) {
        const double abscissa = centre - component.re + side * multiple * width;
        if (start < abscissa && abscissa < end) abscissas.push_back(abscissa);
      }
    }
  };
  const MixtureComponent* previous = nullptr;
  for (const MixtureComponent& assumed : assumed_components_) {
    const double variance = assumed.variance + noise.assumed;
    if (assumed_prior_.get_continuous_weight() != 0)
      add_breakpoints(assumed.re, deviation_of(variance), {3, 5, 8, 16});
    if (previous != nullptr && previous->re != assumed.re) {
      const double step_width =
          std::max(variance / (assumed.re - previous->re), get_difference_step(noise) / 2);
      add_breakpoints((assumed.re + previous->re) / 2, step_width, {0, 2, 8, 32});
    }
    previous = &assumed;
  }
  std::ranges::sort(abscissas);
  abscissas.erase(std::ranges::unique(abscissas).begin(), abscissas.end());
  return abscissas;
}

// By the trapezoid rule. Each halving of its spacing squares its error, and unlike an adaptive rule it has a
// bounded cost along sharp edges.
MismatchedDenoiser::Pair MismatchedDenoiser::integrate_plane(double deviation, const Integrands& integrands,
                                                             Pair tolerance_scale, Complex symmetry_axis) {
  // In standard deviations. The tail mass is below 1e-9 or 1e-20, respectively.
  const double half_side = tolerance_scale[0] > deviation * deviation ? 6.2 : 9.5;
  const bool is_half_plane = symmetry_axis != 0.0;
  const Complex row_direction = is_half_plane ? symmetry_axis : 1;  // the direction of the rows
  Pair previous = {quiet_nan, quiet_nan};
  for (int size = node_count; size <= 16 * node_count; size *= 2) {
    const double spacing = 2 * half_side / size;
    std::vector<double> abscissas(size), weights(size);
    for (int i = 0; i < size; ++i) {
      const double z = (i + 0.5) * spacing - half_side;
      abscissas[i] = deviation * z;
      weights[i] = std::exp(-z * z / 2) * spacing / std::sqrt(2 * std::numbers::pi);
    }
    Pair means = {0, 0};
    Points offsets;
    std::array<Nodes, 2> values;
    for (int first = 0; first < size; first += node_count) {
      for (int row = is_half_plane ? size / 2 : 0; row < size; ++row) {
        simd::for_each<double>(node_count, [&](auto at) {
          at.store(offsets.re.data(),
                   row_direction.real() * at.load(&abscissas[first]) - row_direction.imag() * abscissas[row]);
          at.store(offsets.im.data(),
                   row_direction.imag() * at.load(&abscissas[first]) + row_direction.real() * abscissas[row]);
        });
        integrands(offsets, values);
        for (const int k : {0, 1}) {
          means[k] +=
              (is_half_plane ? 2 : 1) * weights[row] * simd::sum_over<double>(node_count, [&](auto at) {
                return at.load(&weights[first]) * at.load(values[k].data());
              });
        }
      }
    }
    const auto has_converged = [&](int k) {
      return std::abs(means[k] - previous[k]) <= 3e-4 * means[k] + 1e-7 * tolerance_scale[k] + 1e-20;
    };
    if (has_converged(0) && has_converged(1)) return means;
    previous = means;
  }
  return {quiet_nan, quiet_nan};
}

auto MismatchedDenoiser::integrate_component(const MixtureComponent& component, Variances noise,
                                             const Integrands& integrands, Pair tolerance_scale,
                                             Complex symmetry_axis) const -> Pair {
  const double deviation = std::sqrt((component.variance + noise.actual) / get_dimensions(field_));
  if (domain_ == Domain::plane) return integrate_plane(deviation, integrands, tolerance_scale, symmetry_axis);

  // Folding onto a ray doubles the density of a real number, and gives a complex one that of Rayleigh.
  const double constant = field_ == Field::complex ? 0 : domain_ == Domain::ray ? 2 : 1;
  const double rayleigh_slope = field_ == Field::complex ? std::sqrt(2 * std::numbers::pi) : 0;
  Points offsets{};
  // The second integral reuses most panels of the first, which are cached by their first and last nodes.
  struct Panel {
    Pair ends;
    std::array<Nodes, 2> values;
  };
  std::vector<Panel> panels;
  panels.reserve(32);
  int integrand_index = 0;
  const auto integrand = [&](Nodes& nodes) {
    const Pair ends = {nodes.front(), nodes.back()};
    auto panel = integrand_index == 0 ? panels.end() : std::ranges::find(panels, ends, &Panel::ends);
    if (panel == panels.end()) {
      panel = panels.insert(panel, {ends, {}});
      offsets.re = nodes;
      integrands(offsets, panel->values);
      simd::for_each<double>(node_count, [&, unit = 1 / deviation](auto at) {
        const auto z = unit * at.load(nodes.data());
        const auto density = simd::normal_density(z) * (constant + rayleigh_slope * z) * unit;
        for (Nodes& values : panel->values) at.store(values.data(), at.load(values.data()) * density);
      });
    }
    nodes = panel->values[integrand_index];
  };
  const std::vector<double> abscissas = find_breakpoints(component, noise);
  Pair means;
  for (; integrand_index < 2; ++integrand_index)
    means[integrand_index] = integrate(std::cref(integrand), abscissas, tolerance_scale[integrand_index]);
  return means;
}

// Given r and its component, x is Gaussian about a linear function of r. The slope follows from Stein's
// lemma. A posterior mean is monotonic, so its integrand is nonnegative with g(centre) subtracted.
MismatchedDenoiser::Response MismatchedDenoiser::compute_response(Variances noise, Complex factor,
                                                                  double negligible) const {
  const bool is_discrete = assumed_prior_.get_continuous_weight() == 0;
  Response total{0, 0};
  for (std::size_t k = 0; k < true_components_.size(); ++k) {
    const MixtureComponent& component = true_components_[k];
    const double variance = component.variance + noise.actual, gain = component.variance / variance;
    const Complex centre = factor * component.mean(), scaled_gain = factor * gain;
    const Complex at_centre = denoise(component.mean(), {}, noise.assumed)[0];
    const auto integrands = [&](const Points& offsets, std::array<Nodes, 2>& out) {
      const Points g = denoise(component.mean(), offsets, noise.assumed);
      simd::for_each<double>(node_count, [&](auto at) {
        const auto re = at.load(offsets.re.data()), im = at.load(offsets.im.data());
        const auto g_re = at.load(g.re.data()), g_im = at.load(g.im.data());
        const auto error_re = g_re - centre.real() - scaled_gain.real() * re + scaled_gain.imag() * im;
        const auto error_im = g_im - centre.imag() - scaled_gain.real() * im - scaled_gain.imag() * re;
        at.store(out[0].data(), error_re * error_re + error_im * error_im);
        at.store(out[1].data(), re * (g_re - at_centre.real()) + im * (g_im - at_centre.imag()));
      });
    };
    const double conditional_variance = std::norm(factor) * gain * noise.actual,
                 rounding = estimate_rounding(component, noise.actual);
    const double extra_tolerance = 1e7 * negligible * noise.actual;
    const Pair tolerance_scale = {conditional_variance +
                                      (is_discrete ? 0 : rounding * std::sqrt(noise.actual)) +
                                      extra_tolerance + 1e-21,
                                  rounding * std::sqrt(variance) + extra_tolerance};
    const Complex symmetry_axis = factor.imag() == 0 ? symmetry_axes_[k] : 0;
    const auto [error, moment] =
        integrate_component(component, noise, std::cref(integrands), tolerance_scale, symmetry_axis);
    total.error += component.weight * (conditional_variance + error);
    total.slope += component.weight * moment / variance;
  }
  return total;
}

// For a complex entry it is the mean over a real and an imaginary step.
double MismatchedDenoiser::compute_squared_slope(Variances noise) const {
  const double step = get_difference_step(noise);
  double total = 0;
  for (std::size_t k = 0; k < true_components_.size(); ++k) {
    const MixtureComponent& component = true_components_[k];
    const auto integrands = [&](const Points& offsets, std::array<Nodes, 2>& out) {
      const Points g = denoise(component.mean(), offsets, noise.assumed);
      out = {};
      for (int part = 0; part < get_dimensions(field_); ++part) {
        const Complex shift = part == 0 ? Complex(step, 0) : Complex(0, step);
        const Points shifted = denoise(component.mean() + shift, offsets, noise.assumed);
        for (int i = 0; i < node_count; ++i) out[0][i] += std::norm((shifted[i] - g[i]) / step);
      }
    };
    const double tolerance_scale = 1e4 + estimate_rounding(component, noise.actual) / step;
    const double sum = integrate_component(component, noise, std::cref(integrands),
                                           {tolerance_scale, tolerance_scale}, symmetry_axes_[k])[0];
    total += component.weight * sum / get_dimensions(field_);
  }
  return total;
}

}  // namespace haarvest
