#include "haarvest/decoders/driver/termination_monitor.hpp"

#include <algorithm>

#include "haarvest/channels/channel.hpp"
#include "haarvest/decoders/algorithm.hpp"

namespace haarvest {
namespace {

// Divergence is judged at the last iteration. Earlier checks only save time, so they are rare and lenient.
constexpr Index divergence_check_interval = 8;
constexpr float early_divergence_factor = 1e3;

/// One entry that lies four standard deviations out can hold most of the power of a short x.
double compute_max_signal_power(const Model& model) {
  double max_entry_power = 0;
  for (const MixtureComponent& component : model.prior->components()) {
    max_entry_power = std::max(max_entry_power, std::norm(component.mean()) + 16 * component.variance);
  }
  return 1 + max_entry_power / static_cast<double>(model.inputs);
}

}  // namespace

template <class Layout>
TerminationMonitor<Layout>::TerminationMonitor(const Model& assumed)
    : input_count_(assumed.inputs),
      output_count_(assumed.outputs),
      max_iterations_(get_iteration_limit(assumed)),
      iterative_(assumed.algorithm->traits.iterative),
      additive_(assumed.channel->is_awgn()),
      tolerance_(splat<Simd>(assumed.options.tolerance)),
      noise_variance_(splat<Simd>(assumed.noise_variance)),
      mse_scale_(splat<Simd>(iterative_ ? 2 * (1 + assumed.noise_variance) : infinity)),
      max_signal_power_(splat<Simd>(compute_max_signal_power(assumed))) {}

template <class Layout>
void TerminationMonitor<Layout>::start(Values y) {
  iteration_count_ = 0;
  stable_iterations_ = Simd{};
  if (!iterative_ || !additive_) return;
  const Simd signal_power = compute_mean_power<Layout>(y, output_count_) - noise_variance_;
  max_signal_power_ = simd::max(signal_power, splat<Simd>(1));
}

template <class Layout>
std::array<LaneMask, 3> TerminationMonitor<Layout>::update(const IterationSummary<Simd>& summary,
                                                           Values estimate, LaneMask active) {
  const bool last = ++iteration_count_ == max_iterations_;
  const bool check_due = iteration_count_ % divergence_check_interval == 0;
  const LaneMask converged = active & find_converged_lanes(summary);
  LaneMask bounded = to_lane_mask(0 * summary.variance == 0);
  if (last || check_due || converged != 0) {
    // The power of a diverged estimate, less that of x, is its MSE.
    const Simd mse = compute_mean_power<Layout>(estimate, input_count_) - max_signal_power_;
    bounded &= to_lane_mask(0 * mse == 0);
    if (check_due) bounded &= to_lane_mask(mse < early_divergence_factor * get_divergence_mse());
    // A fixed point stands however large it is, since x itself can be far above its expected power.
    if (last) bounded &= converged | to_lane_mask(mse < get_divergence_mse());
  }
  return {converged & bounded, last ? active & ~converged & bounded : 0, active & ~bounded};
}

/// Damping shortens each step, so the tolerance applies to the undamped step. A saturated estimate can be
/// stable while the other messages still change, so the tolerance applies to those too.
template <class Layout>
LaneMask TerminationMonitor<Layout>::find_converged_lanes(const IterationSummary<Simd>& summary) {
  if (!iterative_) return ~summary.budget_exhausted;
  if (tolerance_[0] == 0) return summary.finished;
  const Simd max_step = tolerance_ * summary.variance * summary.step_size * summary.step_size;
  const auto stable = summary.squared_step <= simd::max(max_step, summary.rounding_step) &&
                      summary.message_change <= tolerance_;
  stable_iterations_ = stable ? stable_iterations_ + 1 : Simd{};
  return summary.finished |
         to_lane_mask(stable_iterations_ >= splat<Simd>(summary.required_stable_iterations));
}

HAARVEST_FOR_EACH_LAYOUT(class TerminationMonitor);

}  // namespace haarvest
