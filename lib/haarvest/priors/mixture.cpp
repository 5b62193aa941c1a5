#include "haarvest/priors/mixture.hpp"

#include <numbers>
#include <ranges>

#include "haarvest/numeric/special.hpp"
#include "haarvest/numerical_methods/quadrature.hpp"
#include "haarvest/priors/mixture_posterior.hpp"
#include "haarvest/priors/voronoi_cells.hpp"

namespace haarvest {
namespace {

/// Above this SNR the MMSE equals its asymptote, and squares in the quadrature would underflow.
constexpr double max_snr = 1e100;

/// Below this SNR the noise dominates every component, and the MMSE is nearly a polynomial.
double get_low_snr_limit(std::span<const MixtureComponent> components) {
  double power = 0;
  for (const MixtureComponent& c : components) power = std::max(power, std::norm(c.mean()) + c.variance);
  return 0.1 / power;
}

/// Transforms the standard normal variates in x into mixture draws; words[i] selects entry i's component.
template <Field field, class Real>
void assign_components(std::span<const MixtureComponent> components, const std::uint32_t* words,
                       std::span<Real> x) {
  using P = simd::Pack<Real>;
  struct Bin {
    std::int32_t min_word;
    Real re, im, deviation;
  };
  std::array<Bin, max_components> bins;
  const Index size = std::ssize(components);
  double cumulative = 0;
  for (Index k = 0; k < size; cumulative += components[k++].weight) {
    const auto [weight, re, im, variance] = components[k];
    const double min_word = std::min(std::round(cumulative * 0x1p32) - 0x1p31, 0x1p31 - 1);
    bins[k] = {std::int32_t(min_word), Real(re), Real(im), Real(std::sqrt(variance / get_dimensions(field)))};
  }
  simd::for_each<Real>(std::ssize(x) / get_dimensions(field), [&bins, size, words, x](auto at) {
    const auto word = simd::load_words<Real>(words + at.first);
    P re{}, im{}, deviation{};
    for (Index k = 0; k < size; ++k) {
      const auto selected = word >= bins[k].min_word;
      re = selected ? simd::broadcast(bins[k].re) : re;
      im = selected ? simd::broadcast(bins[k].im) : im;
      deviation = selected ? simd::broadcast(bins[k].deviation) : deviation;
    }
    if constexpr (field == Field::real) {
      at.store(x.data(), re + deviation * at.load(x.data()));
    } else {
      const auto normal = at.load_pair(x.data());
      at.store_pair(x.data(), {re + deviation * normal.re, im + deviation * normal.im});
    }
  });
}

template <Field field, class Real>
double denoise_field(std::span<const MixtureComponent> components, std::span<const Real> r,
                     double noise_variance, std::span<Real> estimate) {
  const MixturePosterior<Real, field> posterior(components, noise_variance);
  const Index entries = std::ssize(r) / get_dimensions(field);
  const double total = simd::sum_over<Real>(entries, [&posterior, r, estimate](auto at) {
    if constexpr (field == Field::real) {
      const auto moments = posterior({at.load(r.data()), simd::Pack<Real>{}});
      at.store(estimate.data(), moments.mean.re);
      return moments.within + moments.between;
    } else {
      const auto moments = posterior(at.load_pair(r.data()));
      at.store_pair(estimate.data(), moments.mean);
      return moments.within + moments.between;
    }
  });
  return total / entries;
}

}  // namespace

Mixture::Mixture(Field field, const std::vector<MixtureComponent>& components)
    : field_(field),
      components_(components),
      mmse_(make_mixture_mmse(field, components), get_low_snr_limit(components)) {
  for (const MixtureComponent& component : components) {
    mean_ += component.weight * component.mean();
    if (component.variance > 0) continuous_weight_ += component.weight;
    for (const MixtureComponent& other : components) {
      if (&other != &component)
        min_squared_distance_ = std::min(min_squared_distance_, std::norm(component.mean() - other.mean()));
    }
  }
}

std::vector<Symbol> Mixture::alphabet() const {
  if (continuous_weight_ > 0) return {};
  const auto to_symbol = [](const MixtureComponent& point) { return Symbol{point.mean(), point.weight, 0}; };
  return {std::from_range, components_ | std::views::transform(to_symbol)};
}

template <class Real>
void Mixture::draw_array(Random& random, std::span<Real> x) const {
  constexpr std::size_t batch = 16 * Random::block_words;
  alignas(simd::pack_bytes) std::uint32_t words[batch];
  const std::size_t real_dimensions = get_dimensions(field_);
  for (std::size_t first = 0; first < x.size(); first += batch * real_dimensions) {
    const std::span<Real> chunk = x.subspan(first, std::min(batch * real_dimensions, x.size() - first));
    const std::size_t blocks =
        (chunk.size() / real_dimensions + Random::block_words - 1) / Random::block_words;
    random.bits({words, blocks * Random::block_words});
    if (continuous_weight_ > 0) {
      random.normal(chunk);
    } else {
      std::ranges::fill(chunk, 0);
    }
    (field_ == Field::real ? assign_components<Field::real, Real>
                           : assign_components<Field::complex, Real>)(components_, words, chunk);
  }
}

template <class Real>
double Mixture::denoise_array(std::span<const Real> r, double noise_variance,
                              std::span<Real> estimate) const {
  if (field_ == Field::real) return denoise_field<Field::real>(components_, r, noise_variance, estimate);
  return denoise_field<Field::complex>(components_, r, noise_variance, estimate);
}

template void Mixture::draw_array(Random&, std::span<float>) const;
template void Mixture::draw_array(Random&, std::span<double>) const;
template double Mixture::denoise_array(std::span<const float>, double, std::span<float>) const;
template double Mixture::denoise_array(std::span<const double>, double, std::span<double>) const;

double Mixture::mmse(double snr) const {
  if (!(snr >= 0)) return quiet_nan;
  if (snr == 0) return variance();
  // At this separation the pairwise error probability is below 1e-280.
  if (continuous_weight_ == 0 && get_dimensions(field_) * snr * min_squared_distance_ / 8 > 645) return 0;
  return snr > max_snr ? continuous_weight_ / snr : mmse_(snr);
}

double Mixture::information(double snr) const {
  if (!(snr >= 0)) return quiet_nan;
  if (continuous_weight_ == 0 && (components_.size() == 1 || snr * min_squared_distance_ / 8 > 100)) {
    double entropy = 0;
    for (const MixtureComponent& point : components_) entropy -= point.weight * std::log(point.weight);
    return entropy / get_dimensions(field_);
  }
  // The I-MMSE relation of Guo, Shamai and Verdú.
  if (snr <= max_snr) return mmse_.integrate(0, snr) / 2;
  return information(max_snr) + continuous_weight_ * std::log(snr / max_snr) / 2;
}

// The probability of leaving a Voronoi cell of radius r(θ) is ∫ exp(-snr r²) dθ/2π (Craig, 1991).
double Mixture::compute_ser(double snr) const {
  if (continuous_weight_ > 0 || !(snr >= 0)) return quiet_nan;
  if (snr == infinity) return 0;
  const std::vector points(std::from_range, components_ | std::views::transform(&MixtureComponent::mean));

  double rate = 0;
  for (const VoronoiCell& cell : find_distinct_cells(points, find_symmetries(field_, components_))) {
    const auto tail_probability = [&](std::complex<double> direction) {
      const double radius = cell.get_radius(direction);
      if (radius == infinity) return 0.0;
      return field_ == Field::real ? normal_tail(std::sqrt(snr) * radius) : std::exp(-snr * radius * radius);
    };
    const Integrand integrand =
        make_scalar_integrand([&](double angle) { return tail_probability(std::polar(1.0, angle)); });
    const double error_probability =
        field_ == Field::real
            ? tail_probability(1) + tail_probability(-1)
            : cell.wedge_count * integrate(integrand, cell.angles, 0) / (2 * std::numbers::pi);
    rate += cell.multiplicity * components_[std::ranges::find(points, cell.centre) - points.begin()].weight *
            error_probability;
  }
  return rate;
}

}  // namespace haarvest
