#include "haarvest/theory/state_evolution.hpp"

#include <algorithm>
#include <cmath>

#include "haarvest/numerical_methods/roots.hpp"

namespace haarvest {
namespace {

// Finite substitutes for 0 and infinity, so that no formula needs limiting cases.
constexpr double min_noise_variance = 1e-150;
constexpr double max_noise_variance = 1e100;
constexpr double max_precision = 1e280;
constexpr double max_regulariser = 1e100;

/// Without noise, an SNR that exceeds this counts as infinite.
constexpr double exact_recovery_snr = 1e30;

/// The SNR at which the stability of SNR 0 is tested. At a smaller one, rounding would dominate.
constexpr double probe_snr = 1e-5;

/// Below this value of 1 - q·mse, 1/mse - q loses its accuracy to cancellation.
constexpr double cancellation_limit = 1e-6;

double compute_regulariser(double precision, double noise) {
  return std::min(precision * noise, max_regulariser);
}

/// The ρ at which c/(1 - c) equals `odds`, or a value near 0 if the rank of H is too low.
double solve_regulariser(const Spectrum& spectrum, double beta, double odds) {
  const Function excess = [&](double log_regulariser) {
    const LmmseTraces traces = spectrum.compute_traces(std::exp(log_regulariser));
    return std::log(traces.mean_gain / traces.normalized_mse / odds);
  };
  // Equal eigenvalues maximise c, and give the bound ρ = 1/(β·odds).
  const double bound = -std::log(beta * odds);
  if (bound >= std::log(max_regulariser)) return max_regulariser;
  FunctionPoint right{bound, excess(bound)};
  for (double step = 1; right.value < 0 && right.abscissa > std::log(min_noise_variance); step *= 2) {
    const FunctionPoint left{right.abscissa - step, excess(right.abscissa - step)};
    if (left.value >= 0) return std::exp(find_root(excess, left, right));
    right = left;
  }
  return std::max(std::exp(right.abscissa), min_noise_variance);
}

/// The spacing of a lattice that contains the coordinate differences of a discrete prior's points, or 0.
double find_lattice_step(const Prior& prior) {
  const std::vector<Symbol> symbols = prior.alphabet();
  std::vector<double> differences;
  for (const Symbol& symbol : symbols) {
    const std::complex<double> difference = symbol.value - symbols.front().value;
    differences.insert(differences.end(), {difference.real(), difference.imag()});
  }
  return find_common_step(differences);
}

/// A channel's theory assumes output power 1, but a fixed matrix has the power `power`. So Hx and the noise
/// are both normalized by it. That is exact, except that it also scales a quantizer's thresholds.
std::shared_ptr<const Channel> make_unit_power_channel(const Model& model, double power) {
  if (model.channel->is_awgn() || std::abs(power - 1) < 1e-9) return model.channel;
  Model scaled = model;
  scaled.noise_variance /= power;
  const Description* entry = find_component("channel", model.channel_name);
  return static_cast<const Entry<Channel>*>(entry)->make(scaled);
}

}  // namespace

StateEvolution::StateEvolution(const Model& model, const LargeSystem& system)
    : model_(model),
      system_(system),
      spectrum_(*system.spectrum),
      beta_(model.beta * system.nonzero_column_fraction),
      power_(average_over(system.powers, std::identity{})),
      channel_(make_unit_power_channel(model, power_)),
      min_precision_(1 / std::max(model.prior->variance() * power_, 1 / max_precision)) {}

bool StateEvolution::has_uninformative_start() const {
  return model_.channel->is_phase_invariant() && std::norm(model_.prior->mean()) < 1e-12;
}

Messages StateEvolution::initialize() const {
  if (has_uninformative_start()) return {0, power_};
  return advance(min_precision_, 1 / min_precision_);
}

double StateEvolution::mmse(double snr) const {
  return average_over(system_.powers, [&](double power) { return power * model_.prior->mmse(power * snr); });
}

Denoised StateEvolution::denoise(double snr) const {
  if (std::isnan(snr)) return {quiet_nan, quiet_nan};
  if (snr == infinity) return {0, max_precision};
  const double mse = mmse(snr);
  const double precision = 1 - snr * mse < cancellation_limit ? get_saturated_precision() : 1 / mse - snr;
  return {mse, std::clamp(precision, min_precision_, max_precision)};
}

/// For a prior with a density, Λx has nearly converged before cancellation sets in.
double StateEvolution::get_saturated_precision() const {
  if (!saturated_precision_) {
    double snr = 1 / cancellation_limit;
    while (snr < max_precision && 1 - snr * mmse(snr) >= cancellation_limit) snr *= 2;
    saturated_precision_ = 1 / mmse(snr) - snr;
  }
  return *saturated_precision_;
}

Messages StateEvolution::advance(double precision, double output_variance) const {
  Messages messages = apply_linear_step(precision, compute_channel_noise(output_variance));
  if (messages.snr > exact_recovery_snr && compute_channel_noise(0) == min_noise_variance)
    messages.snr = infinity;
  return messages;
}

double StateEvolution::compute_channel_noise(double output_variance) const {
  if (std::isnan(output_variance)) return quiet_nan;
  const double noise =
      channel_->is_awgn()
          ? model_.noise_variance
          : power_ * channel_->compute_equivalent_noise(std::min(output_variance / power_, 1.0));
  return std::clamp(noise, min_noise_variance, max_noise_variance);
}

Messages StateEvolution::apply_linear_step(double precision, double noise) const {
  const double regulariser = compute_regulariser(precision, noise);
  if (std::isnan(regulariser)) return {quiet_nan, quiet_nan};
  // Both tend to a constant as ρ grows, so capping ρ changes neither.
  const LmmseTraces traces = spectrum_.compute_traces(regulariser);
  const double gain = traces.mean_gain * regulariser;
  return {gain / traces.normalized_mse / noise, beta_ * gain / traces.residual_fraction / precision};
}

/// A fixed point has c = q·mse. That gives ρ, hence v, from q alone.
double StateEvolution::compute_fixed_point_variance(double snr, double precision) const {
  if (std::isnan(precision)) return quiet_nan;
  const double regulariser = solve_regulariser(spectrum_, beta_, snr / precision);
  const LmmseTraces traces = spectrum_.compute_traces(regulariser);
  return beta_ * traces.mean_gain * regulariser / traces.residual_fraction / precision;
}

double StateEvolution::compute_fixed_point_noise(double snr, double precision) const {
  return compute_channel_noise(model_.channel->is_awgn() ? 0 : compute_fixed_point_variance(snr, precision));
}

std::vector<double> StateEvolution::find_fixed_points() const {
  const double min_snr = has_uninformative_start() ? probe_snr : initialize().snr;
  if (min_snr == infinity) return {infinity};
  const double noise = compute_channel_noise(0);
  const bool noiseless = noise == min_noise_variance;
  const double max_snr = noiseless ? exact_recovery_snr : 1 / (beta_ * noise);

  const Function fixed_point_residual = [&](double log_snr) {
    const double snr = std::exp(log_snr);
    const double precision = denoise(snr).precision;
    return std::log(apply_linear_step(precision, compute_fixed_point_noise(snr, precision)).snr / snr);
  };
  constexpr double margin = 0.1;
  std::vector<double> points =
      find_stable_fixed_points(fixed_point_residual, std::log(min_snr) - margin, std::log(max_snr) + margin);
  for (double& point : points) point = std::exp(point);
  if (has_uninformative_start() && fixed_point_residual(std::log(min_snr) - margin) <= 0)
    points.insert(points.begin(), 0);
  return points;
}

// The fixed point for a Gaussian x of the same variance, with the channel fixed at its first iteration.
double StateEvolution::compute_linear_snr() const {
  const double min_snr = initialize().snr;
  if (system_.powers.size() == 1 || !std::isnormal(min_snr)) return min_snr;
  const double variance = model_.prior->variance(), noise = compute_channel_noise(1 / min_precision_);
  const Function fixed_point_residual = [&](double log_snr) {
    const double snr = std::exp(log_snr);
    const auto normalized_error = [&](double power) { return 1 / (1 + variance * power * snr); };
    const double mse = average_over(system_.powers,
                                    [&](double power) { return variance * power * normalized_error(power); });
    return std::log(apply_linear_step(average_over(system_.powers, normalized_error) / mse, noise).snr / snr);
  };
  const double low = std::log(min_snr) - 1, high = 1 - std::log(beta_ * noise);
  return std::exp(
      find_root(fixed_point_residual, {low, fixed_point_residual(low)}, {high, fixed_point_residual(high)}));
}

// By Poisson summation, a lattice of spacing d under Gaussian smoothing of deviation s changes the channel's
// averages by a fraction of about exp(-2π²s²/d²), which is 0.7% at s = d/2.
bool StateEvolution::resolves_lattice(double snr) const {
  if (system_.lattice_spacing == 0 || model_.channel->is_awgn()) return false;
  const double output_variance =
      snr == infinity ? 0 : compute_fixed_point_variance(snr, denoise(snr).precision);
  const double deviation =
      std::sqrt((output_variance + model_.noise_variance) / get_dimensions(model_.field));
  return deviation < system_.lattice_spacing * find_lattice_step(*model_.prior) / 2;
}

double StateEvolution::information(double snr) const {
  if (snr == infinity && model_.prior->get_continuous_weight() > 0) return infinity;
  if (snr == 0) return channel_->information(1);
  const double input = beta_ * average_over(system_.powers, [&](double power) {
                         return model_.prior->information(power * snr);
                       });
  if (snr == infinity) return input;

  const double precision = denoise(snr).precision;
  const double noise = compute_fixed_point_noise(snr, precision);
  const double regulariser = compute_regulariser(precision, noise);
  const LmmseTraces traces = spectrum_.compute_traces(regulariser);
  const double matrix =
      beta_ / 2 *
      (spectrum_.compute_mean_log(regulariser) - std::log1p(traces.mean_gain / traces.normalized_mse));
  if (model_.channel->is_awgn()) return input + matrix;  // the two terms below cancel

  const double output_variance = std::min(apply_linear_step(precision, noise).output_variance, power_);
  return input + matrix + channel_->information(output_variance / power_) -
         std::log1p(output_variance / noise) / 2;
}

}  // namespace haarvest
