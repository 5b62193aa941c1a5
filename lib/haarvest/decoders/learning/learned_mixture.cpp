#include "haarvest/decoders/learning/learned_mixture.hpp"

#include <algorithm>
#include <array>

#include "haarvest/numeric/special.hpp"

namespace haarvest {
namespace {

/// The weight floor lets a vanished component recover.
constexpr double min_weight = 1e-9;

/// One mixture component convolved with the noise.
template <class P>
struct Term {
  P precision;      ///< of the observation
  P density_scale;  ///< up to a factor common to all components
  P gain;           ///< of the posterior mean
  P variance;       ///< of the posterior
};

template <Field field, class P>
Term<P> make_term(const MixtureComponent& component, P noise) {
  using Real = simd::Lane<P>;
  const P precision = 1 / (Real(component.variance) + noise);
  const P noise_fraction = noise * precision;
  const P gain = Real(component.variance) * precision;
  return {precision,
          Real(component.weight) * (field == Field::real ? simd::sqrt(noise_fraction) : noise_fraction), gain,
          gain * noise};
}

/// Sums over the entries, weighted by the responsibility of one component.
template <class T>
struct SufficientStatistics {
  T count{};
  T squared_deviation{};  ///< the posterior mean of |x - the component's mean|²
  T precision{};
  T gradient_re{}, gradient_im{};  ///< precision · (observation - the component's mean)
};

/// One noise variance for all entries.
struct SharedNoise {
  double variance;
};

/// A noise variance (input) and a posterior variance (output) for each real value.
template <class Real>
struct PerEntryNoise {
  const Real* noise;
  Real* posterior;
};

/// The expectation step. `sparse` specialises the most common case, two zero-mean components, so that all
/// sums stay in registers.
template <class Real, Field field, bool sparse>
class Expectation {
  using P = simd::Pack<Real>;
  using Point = simd::Pair<P>;
  static constexpr int capacity = sparse ? 2 : max_learned_components;
  static constexpr bool complex = field == Field::complex;

 public:
  explicit Expectation(std::span<const MixtureComponent> components) : components_(components) {}

  /// Writes the estimates, adds to `statistics`, and returns the sum of the posterior variances.
  template <class Noise>
  double run(Index entry_count, const Real* observation, const Noise& noise, Real* estimate,
             SufficientStatistics<double>* statistics) const {
    constexpr bool is_shared = std::is_same_v<Noise, SharedNoise>;
    std::array<Term<P>, capacity> terms;
    if constexpr (is_shared) set_terms(simd::broadcast(Real(noise.variance)), terms);

    // Summing in chunks limits the rounding error in single precision.
    constexpr Index chunk_size = 128 * simd::lanes<Real>;
    double total = 0;
    for (Index first = 0; first < entry_count; first += chunk_size) {
      const Index offset = first * get_dimensions(field);
      std::array<SufficientStatistics<P>, capacity> sums{};
      total += simd::sum_over<Real>(std::min(chunk_size, entry_count - first), [&](auto at) {
        const P mask = at.mask_tail(simd::broadcast<Real>(1));
        if constexpr (!is_shared)
          set_terms(Real(get_dimensions(field)) * load(at, noise.noise + offset).re + (1 - mask), terms);
        Point mean{};
        const P variance = compute_posterior(load(at, observation + offset), terms, mask, mean, sums);
        store(at, estimate + offset, mean);
        if constexpr (!is_shared)
          store(at, noise.posterior + offset, {variance / Real(get_dimensions(field)), variance / 2});
        return variance;
      });
      for (int k = 0; k < size(); ++k) add_lanes(sums[k], statistics[k]);
    }
    return total;
  }

 private:
  /// Sets `mean` and returns the variance.
  P compute_posterior(Point observation, const std::array<Term<P>, capacity>& terms, P mask, Point& mean,
                      std::array<SufficientStatistics<P>, capacity>& sums) const {
    constexpr Real rate = get_dimensions(field) * std::numbers::log2e / 2;
    std::array<P, capacity> responsibilities;
    P min_distance = simd::broadcast(std::numeric_limits<Real>::max());
    for (int k = 0; k < size(); ++k) {
      responsibilities[k] = terms[k].precision * squared_abs(subtract_mean(k, observation));
      min_distance = simd::min(min_distance, responsibilities[k]);
    }
    P total{};
    for (int k = 0; k < size(); ++k) {
      // In a sparse mixture, component 0 has the larger variance, so its distance is `min_distance`.
      responsibilities[k] =
          sparse && k == 0 ? terms[k].density_scale
                           : terms[k].density_scale * simd::exp2(rate * (min_distance - responsibilities[k]));
      total += responsibilities[k];
    }

    const P normaliser = mask / total;
    for (int k = 0; k < size(); ++k) {
      responsibilities[k] *= normaliser;
      const Point component_mean = compute_component_mean(k, observation, terms[k]);
      mean = {mean.re + responsibilities[k] * component_mean.re,
              mean.im + responsibilities[k] * component_mean.im};
    }
    P variance{};
    for (int k = 0; k < size(); ++k) {
      const Term<P>& term = terms[k];
      const Point offset = subtract_mean(k, observation),
                  component_mean = compute_component_mean(k, observation, term);
      variance += responsibilities[k] *
                  (term.variance + squared_abs({component_mean.re - mean.re, component_mean.im - mean.im}));
      sums[k].count += responsibilities[k];
      sums[k].squared_deviation +=
          responsibilities[k] * (term.variance + term.gain * term.gain * squared_abs(offset));
      if (sparse) continue;
      const P precision = responsibilities[k] * term.precision;
      sums[k].precision += precision;
      sums[k].gradient_re += precision * offset.re;
      if (complex) sums[k].gradient_im += precision * offset.im;
    }
    return variance;
  }

  int size() const { return sparse ? 2 : static_cast<int>(components_.size()); }

  void set_terms(P noise, std::array<Term<P>, capacity>& terms) const {
    for (int k = 0; k < size(); ++k) terms[k] = make_term<field>(components_[k], noise);
  }

  Point subtract_mean(int k, Point observation) const {
    return sparse ? observation
                  : Point{observation.re - Real(components_[k].re), observation.im - Real(components_[k].im)};
  }

  /// The posterior mean within one component.
  Point compute_component_mean(int k, Point observation, const Term<P>& term) const {
    const Point offset = subtract_mean(k, observation), scaled{term.gain * offset.re, term.gain * offset.im};
    return sparse ? scaled : Point{scaled.re + Real(components_[k].re), scaled.im + Real(components_[k].im)};
  }

  static P squared_abs(Point z) { return complex ? z.re * z.re + z.im * z.im : z.re * z.re; }
  static Point load(auto at, const Real* array) {
    return complex ? at.load_pair(array) : Point{at.load(array), P{}};
  }
  static void store(auto at, Real* array, Point value) {
    complex ? at.store_pair(array, value) : at.store(array, value.re);
  }

  static void add_lanes(const SufficientStatistics<P>& lane_sums, SufficientStatistics<double>& total) {
    total.count += simd::sum(lane_sums.count);
    total.squared_deviation += simd::sum(lane_sums.squared_deviation);
    total.precision += simd::sum(lane_sums.precision);
    total.gradient_re += simd::sum(lane_sums.gradient_re);
    total.gradient_im += simd::sum(lane_sums.gradient_im);
  }

  std::span<const MixtureComponent> components_;
};

/// The maximisation step. The mean is fitted to the observations, so that a point mass can move too.
void fit_component(const SufficientStatistics<double>& statistics, double entry_count, bool has_zero_means,
                   MixtureComponent& component) {
  component.weight = std::max(statistics.count / entry_count, min_weight);
  if (statistics.count < min_weight) return;
  component.variance = statistics.squared_deviation / statistics.count;
  if (has_zero_means || statistics.precision == 0) return;
  component.re += statistics.gradient_re / statistics.precision;
  component.im += statistics.gradient_im / statistics.precision;
}

}  // namespace

LearnedMixture::LearnedMixture(Field field, std::vector<MixtureComponent> components)
    : field_(field),
      components_(std::move(components)),
      has_zero_means_(std::ranges::all_of(
          components_, [](const MixtureComponent& component) { return component.mean() == 0.0; })) {}

std::complex<double> LearnedMixture::mean() const {
  std::complex<double> mean = 0;
  for (const MixtureComponent& component : components_) mean += component.weight * component.mean();
  return mean;
}

double LearnedMixture::get_power() const {
  double power = 0;
  for (const MixtureComponent& component : components_)
    power += component.weight * (std::norm(component.mean()) + component.variance);
  return power;
}

void LearnedMixture::set_power(double power) {
  const double factor = power / this->get_power();
  for (MixtureComponent& component : components_) {
    component.re *= std::sqrt(factor);
    component.im *= std::sqrt(factor);
    component.variance *= factor;
  }
}

template <class Real, class Noise>
double LearnedMixture::denoise_and_fit(std::span<const Real> observation, const Noise& noise,
                                       std::span<Real> estimate) {
  const Index entry_count = std::ssize(observation) / get_dimensions(field_);
  const bool sparse = has_zero_means_ && components_.size() == 2;
  if (sparse) std::ranges::sort(components_, std::greater{}, &MixtureComponent::variance);

  std::array<SufficientStatistics<double>, max_learned_components> statistics{};
  const auto run_expectation = [&]<Field field>() {
    const auto run = [&](auto step) {
      return step.run(entry_count, observation.data(), noise, estimate.data(), statistics.data());
    };
    return sparse ? run(Expectation<Real, field, true>(components_))
                  : run(Expectation<Real, field, false>(components_));
  };
  const double total = field_ == Field::real ? run_expectation.template operator()<Field::real>()
                                             : run_expectation.template operator()<Field::complex>();
  for (std::size_t k = 0; k < components_.size(); ++k) {
    fit_component(statistics[k], static_cast<double>(entry_count), has_zero_means_, components_[k]);
  }
  return total / static_cast<double>(entry_count);
}

template <class Real>
double LearnedMixture::denoise(std::span<const Real> observation, double noise, std::span<Real> estimate) {
  return denoise_and_fit(observation, SharedNoise{noise}, estimate);
}

template <class Real>
void LearnedMixture::denoise_elementwise(std::span<const Real> observation, std::span<const Real> noise,
                                         std::span<Real> estimate, std::span<Real> variance) {
  denoise_and_fit(observation, PerEntryNoise<Real>{noise.data(), variance.data()}, estimate);
}

template double LearnedMixture::denoise(std::span<const float>, double, std::span<float>);
template double LearnedMixture::denoise(std::span<const double>, double, std::span<double>);
template void LearnedMixture::denoise_elementwise(std::span<const float>, std::span<const float>,
                                                  std::span<float>, std::span<float>);
template void LearnedMixture::denoise_elementwise(std::span<const double>, std::span<const double>,
                                                  std::span<double>, std::span<double>);

}  // namespace haarvest
