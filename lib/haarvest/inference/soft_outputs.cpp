#include "haarvest/inference/soft_outputs.hpp"

#include <algorithm>
#include <cmath>

#include "haarvest/inference/posterior.hpp"
#include "haarvest/numeric/denormals.hpp"
#include "haarvest/priors/mixture.hpp"

namespace haarvest {
namespace {

/// Appends the soft outputs for the estimates in `result`, problem by problem.
class SoftOutputCollector {
 public:
  explicit SoftOutputCollector(const InferenceResult& result)
      : result_(result),
        alphabet_(result.prior->alphabet()),
        bits_(alphabet_.empty() ? 0 : result.prior->bits()),
        real_dimensions_(get_dimensions(result.field)),
        log_weights_(alphabet_.size()),
        means_(result.inputs * real_dimensions_),
        variances_(means_) {
    outputs.variance.reserve(result.estimate.size() / real_dimensions_);
    outputs.llr.reserve(result.estimate.size() / real_dimensions_ * bits_);
  }

  /// `probabilities` has the shape (inputs, symbols).
  void add_probabilities(Index problem, const double* probabilities) {
    for (Index input = 0; input < result_.inputs; ++input, probabilities += alphabet_.size()) {
      const std::complex<double> estimate =
          get_entry(result_.estimate, result_.field, problem * result_.inputs + input);
      double error = 0;
      for (std::size_t k = 0; k < alphabet_.size(); ++k)
        error += probabilities[k] * std::norm(estimate - result_.x_scale * alphabet_[k].value);
      outputs.variance.push_back(error);
      for (int bit = bits_ - 1; bit >= 0; --bit) {
        std::array<double, 2> sums = {1e-300, 1e-300};  // keeps the LLR of a certain bit finite
        for (std::size_t k = 0; k < alphabet_.size(); ++k) sums[get_bit(k, bit)] += probabilities[k];
        outputs.llr.push_back(std::log(sums[0] / sums[1]));
      }
    }
  }

  /// Uses the pseudo-observations of `source`, which are x plus Gaussian noise.
  void add_pseudo_observations(Index problem, const InferenceResult& source) {
    const Index length = result_.inputs * real_dimensions_, first = problem * length;
    const auto observation = std::span(source.observations).subspan(first, length);
    const auto noise_variance = std::span(source.observation_variances).subspan(first, length);
    if (source.learned_priors.empty()) {
      source.prior->denoise_elementwise(observation, noise_variance, source.field, means_, variances_);
    } else {
      denoise_elementwise<double>(source.learned_priors[problem], observation, noise_variance, source.field,
                                  means_, variances_);
    }
    for (Index input = 0; input < result_.inputs; ++input) {
      double error = 0;
      for (Index k = input * real_dimensions_; k < (input + 1) * real_dimensions_; ++k) {
        // A linear or hard estimate adds its squared distance from the posterior mean to the error.
        const double bias = result_.estimate[first + k] - source.x_scale * means_[k];
        error += std::isnan(noise_variance[k])
                     ? quiet_nan
                     : source.x_scale * source.x_scale * variances_[k] + bias * bias;
      }
      outputs.variance.push_back(error);
      if (bits_ > 0)
        add_llrs(get_entry(observation, source.field, input), get_entry(noise_variance, source.field, input));
    }
  }

  SoftOutputs outputs;

 private:
  unsigned get_bit(std::size_t symbol, int bit) const { return alphabet_[symbol].label >> bit & 1U; }

  void add_llrs(std::complex<double> observation, std::complex<double> noise_variance) {
    for (std::size_t k = 0; k < alphabet_.size(); ++k) {
      const std::complex<double> distance = observation - alphabet_[k].value;
      log_weights_[k] = std::log(alphabet_[k].probability) -
                        distance.real() * distance.real() / (2 * noise_variance.real());
      if (real_dimensions_ == 2)
        log_weights_[k] -= distance.imag() * distance.imag() / (2 * noise_variance.imag());
    }
    for (int bit = bits_ - 1; bit >= 0; --bit) {
      // Log-sum-exp with a separate maximum for each bit value, so that large LLRs stay accurate.
      std::array<double, 2> max_logs = {-infinity, -infinity}, sums = {0, 0};
      for (std::size_t k = 0; k < log_weights_.size(); ++k)
        max_logs[get_bit(k, bit)] = std::max(max_logs[get_bit(k, bit)], log_weights_[k]);
      for (std::size_t k = 0; k < log_weights_.size(); ++k)
        sums[get_bit(k, bit)] += std::exp(log_weights_[k] - max_logs[get_bit(k, bit)]);
      outputs.llr.push_back(max_logs[0] - max_logs[1] + std::log(sums[0] / sums[1]));
    }
  }

  const InferenceResult& result_;
  const std::vector<Symbol> alphabet_;
  const int bits_;
  const Index real_dimensions_;
  std::vector<double> log_weights_, means_, variances_;
};

}  // namespace

bool needs_measurements(const InferenceResult& result) {
  const bool has_bits = result.prior->bits() > 0 && !result.prior->alphabet().empty();
  if (!has_bits || result.channel->is_phase_invariant()) return false;
  const bool has_pseudo_observations =
      !std::ranges::all_of(result.observation_variances, [](double v) { return std::isnan(v); });
  if (!result.symbol_probabilities.empty() || (has_pseudo_observations && !result.iterative)) return false;
  return !result.has_default_decoder || Posterior::is_applicable(result);
}

SoftOutputs compute_soft_outputs(Measurements data, const InferenceResult& result,
                                 const std::stop_token& stop) {
  // If the noise variance was learned, the user's value was only its initial value.
  if (result.learned.contains("noise_variance") && result.channel->is_awgn()) data.noise_variance.reset();
  const bool reads_measurements = needs_measurements(result);
  std::optional<InferenceResult> default_result;
  if (reads_measurements && !result.has_default_decoder)
    default_result = infer(data, result.signal_model_keys, stop);
  const InferenceResult& initial = default_result ? *default_result : result;

  [[maybe_unused]] const FlushDenormals flush;
  std::optional<Posterior> posterior;
  if (reads_measurements && Posterior::is_applicable(initial)) posterior.emplace(data, initial, stop);
  SoftOutputCollector collector(result);
  const Index problem_count = std::ssize(result.converged),
              stride = std::ssize(result.symbol_probabilities) / problem_count;
  for (Index problem = 0; problem < problem_count; ++problem) {
    throw_if_stopped(stop);
    if (posterior) {
      collector.add_probabilities(problem, posterior->compute_symbol_probabilities(problem).data());
    } else if (stride > 0) {
      collector.add_probabilities(problem, &result.symbol_probabilities[problem * stride]);
    } else {
      collector.add_pseudo_observations(problem, initial);
    }
  }
  return std::move(collector.outputs);
}

}  // namespace haarvest
