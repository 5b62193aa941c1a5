#include "haarvest/experiment/trial_recorder.hpp"

#include <ranges>

#include "haarvest/experiment/stream_key.hpp"
#include "haarvest/experiment/transmission.hpp"

namespace haarvest {
namespace {

template <int lanes, class Real>
auto view_lane(Real* values, Index size, Index lane) {
  using Plain = Vector<std::remove_const_t<Real>>;
  using Mapped = std::conditional_t<std::is_const_v<Real>, const Plain, Plain>;
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::InnerStride<lanes>>(values + lane, size);
}

// The real and imaginary parts of conj(a) b.
constexpr auto real_product = [](auto a, auto b) { return a.re * b.re + a.im * b.im; };
constexpr auto imaginary_product = [](auto a, auto b) { return a.re * b.im - a.im * b.re; };
constexpr auto subtract = [](auto a, auto b) { return decltype(a){a.re - b.re, a.im - b.im}; };

}  // namespace

template <class Layout>
TrialRecorder<Layout>::TrialRecorder(const Model& model)
    : model_(model),
      stream_key_(compute_stream_key(model)),
      slicer_(*model.prior),
      has_bits_(model.prior->bits() > 0),
      phase_invariant_(model.channel->is_phase_invariant()),
      size_(model.inputs * get_dimensions(model.field)) {}

template <class Layout>
void TrialRecorder<Layout>::begin_block(std::int64_t first, std::int64_t end) {
  first_trial_ = first;
  trial_count_ = end - first;
  if (std::ssize(results_) < trial_count_) results_.resize(trial_count_);
  while (std::ssize(signals_) <= (end - 1) / lanes - first / lanes)
    signals_.push_back(Vector<Real>::Zero(size_ * lanes));
}

template <class Layout>
Array TrialRecorder<Layout>::get_last_estimate(std::int64_t trial) const {
  const auto values = estimate_ | std::views::drop(trial % lanes) | std::views::stride(lanes);
  return {{model_.inputs}, {values.begin(), values.end()}, model_.field};
}

template <class Layout>
void TrialRecorder<Layout>::begin(std::span<const std::int64_t> trial_indices, LaneMask active) {
  trial_indices_ = trial_indices;
  x_ = get_signal_buffer(trial_indices[std::countr_zero(active)]);
  const Real* first_pack = x_.data();
  if constexpr (lanes == 1) tie_break_rng_ = Random(stream_key_, trial_indices[0], tie_break_purpose);
  for_each_lane(active, [&](int lane) {
    TrialResult& result = get_result(lane);
    result.mse.clear();
    result.bit_errors.clear();
    result.diagnostics.clear();
    const Real* pack = get_signal_buffer(trial_indices[lane]).data();
    const Index drawn_lane = trial_indices[lane] % lanes;
    if (pack == first_pack && drawn_lane == lane) return;
    // A deferred trial has moved to another pack or lane.
    if (x_.data() == first_pack) x_ = as_real_span(gathered_x_ = view_lane<1>(first_pack, size_ * lanes, 0));
    view_lane<lanes>(gathered_x_.data(), size_, lane) = view_lane<lanes>(pack, size_, drawn_lane);
  });
}

template <class Layout>
void TrialRecorder<Layout>::record_iteration(const DecoderKernel<Layout>& kernel, LaneMask active) {
  if (active != 0) append_errors(kernel.get_estimate(), kernel.get_decision_statistic(), active);
}

template <class Layout>
void TrialRecorder<Layout>::append_errors(Values estimate, Values decision_statistic, LaneMask active) {
  estimate_ = estimate;
  decision_statistic_ = decision_statistic;
  if (phase_invariant_) align_phase();
  const Simd squared_error = Layout::sum_over(size_, [estimate = estimate_.data(), x = x_.data()](auto at) {
    const auto error = at.load(estimate) - at.load(x);
    return error * error;
  });
  const std::array bit_errors = count_bit_errors(active);
  const double per_input = 1 / static_cast<double>(model_.inputs);
  for_each_lane(active, [&](int lane) {
    TrialResult& result = get_result(lane);
    result.mse.push_back(per_input * squared_error[lane]);
    result.bit_errors.push_back(bit_errors[lane]);
  });
}

template <class Layout>
auto TrialRecorder<Layout>::count_bit_errors(LaneMask active) -> std::array<std::int64_t, lanes> {
  const Prior& prior = *model_.prior;
  std::array<std::int64_t, lanes> counts{};
  if (!has_bits_) return counts;
  if constexpr (lanes == 1) return {prior.bit_errors(decision_statistic_, x_, tie_break_rng_)};
  if (prior.count_lane_errors(decision_statistic_, x_, counts)) return counts;
  for_each_lane(active, [&](int lane) {
    lane_statistic_ = view_lane<lanes>(decision_statistic_.data(), size_, lane);
    lane_x_ = view_lane<lanes>(x_.data(), size_, lane);
    tie_break_rng_ = Random(stream_key_, trial_indices_[lane], tie_break_purpose);
    counts[lane] = prior.bit_errors(as_real_span(lane_statistic_), as_real_span(lane_x_), tie_break_rng_);
  });
  return counts;
}

/// Multiplies the estimate and the decision statistic by the sign or phase that minimises the error.
template <class Layout>
void TrialRecorder<Layout>::align_phase() {
  const Simd real_overlap = sum_over_inputs(estimate_, x_, real_product);
  const Simd imaginary_overlap = sum_over_inputs(estimate_, x_, imaginary_product);
  const auto rotate = [&](Values values, Vector<Real>& rotated) {
    rotated.resize(size_ * lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const std::complex<double> overlap(real_overlap[lane], imaginary_overlap[lane]);
      const std::complex<Real> phase(overlap == 0.0 ? 1.0 : overlap / std::abs(overlap));
      for (Index k = lane; k < rotated.size(); k += lanes * get_dimensions(model_.field)) {
        rotated[k] = phase.real() * values[k];
        if (model_.field == Field::real) continue;
        rotated[k] -= phase.imag() * values[k + lanes];
        rotated[k + lanes] = phase.real() * values[k + lanes] + phase.imag() * values[k];
      }
    }
    return as_real_span(rotated);
  };
  estimate_ = rotate(estimate_, aligned_estimate_);
  decision_statistic_ = rotate(decision_statistic_, aligned_statistic_);
}

template <class Layout>
auto TrialRecorder<Layout>::sum_over_inputs(Values a, Values b, auto term) const -> Simd {
  if (model_.field == Field::complex) {
    return Layout::sum_over(model_.inputs,
                            [=](auto at) { return term(at.load_pair(a.data()), at.load_pair(b.data())); });
  }
  using Pair = simd::Pair<simd::Pack<Real>>;
  return Layout::sum_over(
      model_.inputs, [=](auto at) { return term(Pair{at.load(a.data()), {}}, Pair{at.load(b.data()), {}}); });
}

template <class Layout>
void TrialRecorder<Layout>::finish(const DecoderKernel<Layout>& kernel, LaneMask active, TerminationType type,
                                   const TerminationMonitor<Layout>& monitor) {
  if (type == TerminationType::diverged) {
    for_each_lane(active, [&](int lane) {
      TrialResult& result = get_result(lane);
      while (!result.mse.empty() && !(result.mse.back() < monitor.get_divergence_mse()[lane]))
        result.mse.pop_back();
      result.bit_errors.resize(result.mse.size());
    });
    const std::complex<double> mean = model_.assumed.prior->mean();
    prior_mean_ = Vector<Real>::NullaryExpr(size_ * lanes, [&](Index k) {
      return Real(k / lanes % get_dimensions(model_.field) == 0 ? mean.real() : mean.imag());
    });
    append_errors(as_real_span(prior_mean_), as_real_span(prior_mean_), active);
  }

  const Simd signal_power = compute_mean_power<Layout>(x_, model_.inputs);
  const Simd estimate_energy = compute_mean_power<Layout>(estimate_, 1);
  const auto correlate_with_error = [&](auto product) {
    return sum_over_inputs(estimate_, x_,
                           [=](auto estimate, auto x) { return product(estimate, subtract(estimate, x)); });
  };
  const Simd real_overlap = correlate_with_error(real_product),
             imaginary_overlap = correlate_with_error(imaginary_product);
  const auto count_errors = [&](auto decided, auto x) { return slicer_.count_errors(decided, x); };
  const Simd symbol_errors =
      slicer_.is_discrete() ? sum_over_inputs(decision_statistic_, x_, count_errors) : Simd{};

  const double per_input = 1 / static_cast<double>(model_.inputs);
  for_each_lane(active, [&](int lane) {
    TrialResult& result = get_result(lane);
    result.diverged = type == TerminationType::diverged;
    result.unconverged = type == TerminationType::unconverged;
    result.symbol_errors = static_cast<std::int64_t>(symbol_errors[lane]);
    result.signal_power = signal_power[lane];
    // The best multiple of the estimate removes the error's projection on it. This form does not cancel.
    const double re = real_overlap[lane], im = imaginary_overlap[lane];
    const double projection = estimate_energy[lane] > 0 ? (re * re + im * im) / estimate_energy[lane] : 0;
    result.aligned_mse = std::max(result.mse.back() - per_input * projection, 0.0);
    kernel.report(lane, result.diagnostics);
  });
}

HAARVEST_FOR_EACH_LAYOUT(class TrialRecorder);

}  // namespace haarvest
