#include "haarvest/matrices/spectrum.hpp"

#include <algorithm>
#include <boost/math/quadrature/gauss.hpp>
#include <cmath>
#include <deque>
#include <utility>
#include <vector>

#include "haarvest/numerical_methods/discrete_distribution.hpp"
#include "haarvest/numerical_methods/roots.hpp"

namespace haarvest {
namespace {

/// As functions of ln λ, all integrands are analytic within π of the real axis. A Gauss rule with these
/// parameters is therefore accurate to about 1e-11.
constexpr double panel_width = 4;
constexpr int panel_nodes = 10;

// Each law is the distribution of the nonzero eigenvalues, normalized to mean 1.

struct MarchenkoPasturLaw {
  double aspect;  ///< the shorter side over the longer

  EigenvalueSums compute_sums(double regulariser) const {
    if (regulariser == 0) return {1, 0};
    const double gap = 1 - aspect + regulariser;
    const double root = std::sqrt(gap) * std::sqrt(gap + 4 * aspect * (regulariser / gap));
    return {2 / (1 + aspect + regulariser + root), 2 * regulariser / (gap + root)};
  }

  double compute_mean_log(double regulariser) const {
    const auto [gain, complement] = compute_sums(regulariser);
    const double residual_fraction = 1 - aspect + aspect * complement;
    return std::log1p(gain / complement) + std::log1p(aspect * gain / residual_fraction) / aspect - gain;
  }
};

/// ln λ is uniform: the limit of a geometric sequence.
struct LogUniformLaw {
  explicit LogUniformLaw(double condition)
      : width(2 * std::log(condition)), smallest(width / std::expm1(width)) {}

  double width;  ///< of the support of ln λ; at mean 1, also that of λ
  double smallest;

  EigenvalueSums compute_sums(double regulariser) const {
    const double complement_odds = width / smallest * (regulariser / (smallest + width + regulariser));
    return {std::log1p(width / (smallest + regulariser)) / width, std::log1p(complement_odds) / width};
  }

  double compute_mean_log(double regulariser) const {
    const int panels = static_cast<int>(std::ceil(width / panel_width));
    double sum = 0;
    for (int panel = 0; panel < panels; ++panel) {
      const auto term = [&](double abscissa) {
        return std::log1p(smallest * std::exp(width * (panel + abscissa) / panels) / regulariser);
      };
      sum += boost::math::quadrature::gauss<double, 2 * panel_nodes>::integrate(term, 0.0, 1.0);
    }
    return sum / panels;
  }
};

/// The limiting eigenvalues r of the Toeplitz matrix with entries correlation^|i - j|.
class ExponentialCorrelation {
 public:
  explicit ExponentialCorrelation(double correlation)
      : innovation_variance_((1 - correlation) * (1 + correlation)),
        mean_square_(2 / innovation_variance_ - 1) {}

  /// The γ at which ⟨γr/(1 + γr)⟩ = γ/√(1 + 2γ⟨r²⟩ + γ²) equals `gamma`, given complement = 1 - gain.
  double solve_gamma(double gain, double complement) const {
    const double skew = mean_square_ * gain, gap = complement * (1 + gain);
    return gain * (skew + std::sqrt(skew * skew + gap)) / gap;
  }

  /// ⟨ln(1 + γr)⟩
  double compute_mean_log(double gamma) const {
    const double root =
        std::sqrt(1 + gamma) * std::sqrt(1 + gamma + 2 * (mean_square_ - 1) * gamma / (1 + gamma));
    return std::log1p(innovation_variance_ * gamma * (1 + (2 * mean_square_ + gamma) / (1 + root)) / 2);
  }

 private:
  double innovation_variance_;  // 1 - correlation²
  double mean_square_;
};

/// The free multiplicative convolution of a Marchenko-Pastur law with the two correlation spectra. ρ has a
/// closed form in the mean gain, which is inverted numerically.
struct KroneckerLaw {
  double aspect;  ///< the shorter side over the longer
  ExponentialCorrelation shorter, longer;

  std::pair<double, double> compute_gammas(EigenvalueSums sums) const {
    return {shorter.solve_gamma(sums.gain, sums.complement),
            longer.solve_gamma(aspect * sums.gain, 1 - aspect + aspect * sums.complement)};
  }

  EigenvalueSums compute_sums(double regulariser) const {
    if (regulariser == 0) return {1, 0};
    const auto from_log_odds = [](double log_odds) {
      const double odds = std::exp(log_odds);
      return EigenvalueSums{odds / (1 + odds), 1 / (1 + odds)};
    };
    const Function excess = [&](double log_odds) {
      const EigenvalueSums sums = from_log_odds(log_odds);
      const auto [first, second] = compute_gammas(sums);
      return std::log(aspect * sums.gain / first / second / regulariser);
    };
    // Independent entries give an upper bound on the gain. `excess` has a slope of at most -1.
    const EigenvalueSums upper_bound = MarchenkoPasturLaw{aspect}.compute_sums(regulariser);
    const double high = std::log(upper_bound.gain / upper_bound.complement) + 0.01;
    const FunctionPoint right{high, excess(high)};
    const double low = high + right.value - 0.01;
    return from_log_odds(find_root(excess, {low, excess(low)}, right));
  }

  double compute_mean_log(double regulariser) const {
    const EigenvalueSums sums = compute_sums(regulariser);
    const auto [first, second] = compute_gammas(sums);
    return shorter.compute_mean_log(first) + longer.compute_mean_log(second) / aspect - sums.gain;
  }
};

struct DiscreteLaw {
  DiscreteDistribution nodes;

  EigenvalueSums compute_sums(double regulariser) const {
    double gain = 0, complement = 0;
    for (const auto& [eigenvalue, weight] : nodes) {
      const double term = weight / (eigenvalue + regulariser);
      gain += term * eigenvalue;
      complement += term;
    }
    return {gain, complement * regulariser};
  }

  double compute_mean_log(double regulariser) const {
    return average_over(nodes, [&](double eigenvalue) { return std::log1p(eigenvalue / regulariser); });
  }
};

/// Scales a law and adds the zero eigenvalues. `power` is tr HᴴH / outputs.
template <class Law>
class ScaledSpectrum final : public Spectrum {
 public:
  ScaledSpectrum(double beta, Law law, double nonzero_fraction = 1, double power = 1)
      : beta_(beta),
        rank_(std::min(beta, 1.0) * nonzero_fraction),
        inverse_mean_(rank_ / power),
        law_(std::move(law)) {}

  LmmseTraces compute_traces(double regulariser) const override {
    const auto [gain, complement] = law_.compute_sums(regulariser * inverse_mean_);
    return make_traces(rank_ * gain, rank_ * complement, rank_, beta_, 1);
  }

  double compute_mean_log(double regulariser) const override {
    return rank_ / beta_ * law_.compute_mean_log(regulariser * inverse_mean_);
  }

 private:
  double beta_;
  double rank_;          ///< per output
  double inverse_mean_;  ///< of the non-zero eigenvalues
  Law law_;
};

/// A list of equally likely eigenvalues, condensed.
struct EmpiricalLaw {
  explicit EmpiricalLaw(std::span<const double> eigenvalues) {
    DiscreteDistribution nonzero;
    for (const double eigenvalue : eigenvalues) {
      if (std::isnormal(eigenvalue)) nonzero.push_back({eigenvalue, 1});
    }
    const auto count = static_cast<double>(nonzero.size()), length = static_cast<double>(eigenvalues.size());
    const double sum = average_over(nonzero, std::identity{});
    law.nodes = compress_distribution(std::move(nonzero), panel_width, panel_nodes);
    for (WeightedPoint& node : law.nodes) node = {node.value * count / sum, node.weight / count};
    nonzero_fraction = count / length;
    mean = sum / length;
  }

  DiscreteLaw law;
  double nonzero_fraction, mean;
};

/// Cached, since the points of a grid share a few lists.
const EmpiricalLaw& get_empirical_law(std::span<const double> singular_values) {
  constexpr std::size_t cache_capacity = 16;
  thread_local std::deque<std::pair<std::vector<double>, EmpiricalLaw>> cache;
  for (const auto& [values, law] : cache) {
    if (std::ranges::equal(values, singular_values)) return law;
  }
  const std::vector<double> values(singular_values.begin(), singular_values.end());
  std::vector<double> eigenvalues = values;
  const double largest = std::ranges::max(values);
  for (double& value : eigenvalues) value = (value / largest) * (value / largest);
  if (cache.size() == cache_capacity) cache.pop_front();
  return cache.emplace_back(values, EmpiricalLaw(eigenvalues)).second;
}

}  // namespace

std::shared_ptr<const Spectrum> marchenko_pastur_spectrum(double beta) {
  const MarchenkoPasturLaw law{std::min(beta, 1 / beta)};
  return std::make_shared<ScaledSpectrum<MarchenkoPasturLaw>>(beta, law);
}

std::shared_ptr<const Spectrum> make_geometric_spectrum(double beta, double condition) {
  if (condition == 1) return std::make_shared<ScaledSpectrum<DiscreteLaw>>(beta, DiscreteLaw{{{1, 1}}});
  return std::make_shared<ScaledSpectrum<LogUniformLaw>>(beta, LogUniformLaw(condition));
}

std::shared_ptr<const Spectrum> make_singular_value_spectrum(double beta,
                                                             std::span<const double> singular_values) {
  const EmpiricalLaw& list = get_empirical_law(singular_values);
  return std::make_shared<ScaledSpectrum<DiscreteLaw>>(beta, list.law, list.nonzero_fraction);
}

std::shared_ptr<const Spectrum> make_eigenvalue_spectrum(double beta, std::span<const double> eigenvalues) {
  const EmpiricalLaw list(eigenvalues);
  const double power = list.mean > 0 ? list.mean * std::min(beta, 1.0) : 1;
  return std::make_shared<ScaledSpectrum<DiscreteLaw>>(beta, list.law, list.nonzero_fraction, power);
}

std::shared_ptr<const Spectrum> make_kronecker_spectrum(double beta, double output_correlation,
                                                        double input_correlation) {
  const ExponentialCorrelation outputs(output_correlation), inputs(input_correlation);
  const KroneckerLaw law =
      beta < 1 ? KroneckerLaw{beta, inputs, outputs} : KroneckerLaw{1 / beta, outputs, inputs};
  return std::make_shared<ScaledSpectrum<KroneckerLaw>>(beta, law);
}

}  // namespace haarvest
