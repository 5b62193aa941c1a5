#include "haarvest/inference/inference.hpp"

#include <numeric>
#include <ranges>

#include "haarvest/decoders/driver/serial_kernel.hpp"
#include "haarvest/detectors/lane_scheduler.hpp"
#include "haarvest/experiment/operator_options.hpp"
#include "haarvest/inference/unit_converter.hpp"
#include "haarvest/matrices/dense_operator.hpp"
#include "haarvest/numeric/denormals.hpp"
#include "haarvest/priors/nonzeros.hpp"

namespace haarvest {
namespace {

/// Copies each trial's final output to the result.
template <class Layout>
class OutputCollector final : public TrialObserver<Layout> {
 public:
  OutputCollector(UnitConverter& converter, const std::stop_token& stop)
      : converter_(converter), stop_(stop) {}

  void begin(std::span<const std::int64_t> problem_indices, LaneMask /*lanes*/) override {
    problem_indices_ = problem_indices;
  }
  void record_iteration(const DecoderKernel<Layout>& /*kernel*/, LaneMask /*lanes*/) override {
    throw_if_stopped(stop_);
  }

  void finish(const DecoderKernel<Layout>& kernel, LaneMask lanes, TerminationType type,
              const TerminationMonitor<Layout>& monitor) override {
    InferenceResult& result = converter_.result;
    for_each_lane(lanes, [&](int lane) {
      const Index problem = problem_indices_[lane];
      const auto copy_row = [&](auto values, std::vector<double>& rows) {
        std::ranges::copy(values.subspan(lane) | std::views::stride(Layout::lanes),
                          converter_.get_row(rows, problem).begin());
      };
      copy_row(kernel.get_estimate(), result.estimate);
      copy_row(kernel.get_decision_statistic(), result.observations);
      kernel.write_decision_variances(lane, converter_.get_row(result.observation_variances, problem));
      result.symbol_probabilities.append_range(kernel.get_symbol_probabilities(lane));
      std::vector<Diagnostic> diagnostics;
      kernel.report(lane, diagnostics);
      converter_.finish_problem(problem, type, monitor.get_iteration_count(), diagnostics,
                                kernel.get_learned_prior(lane));
    });
  }

 private:
  UnitConverter& converter_;
  const std::stop_token& stop_;
  std::span<const std::int64_t> problem_indices_;
};

template <class Scalar>
void decode_serially(const Model& assumed, Precision precision, UnitConverter& converter,
                     const std::stop_token& stop) {
  using Layout = SingleTrial<RealOf<Scalar>>;
  OutputCollector<Layout> collector(converter, stop);
  Driver<Layout> driver(assumed, collector);
  SerialKernel<Scalar> kernel(assumed, precision);
  // A decoder that requests the number of non-zeros gets the number that the prior expects.
  const SideInformation side_information{
      count_nonzeros(describe_nonzeros(*assumed.prior).fraction, assumed.inputs)};
  ExplicitMatrixOperator<Scalar> h(assumed.outputs, assumed.inputs);
  Vector<Scalar> y = Vector<Scalar>::Zero(assumed.outputs);
  for (std::int64_t problem = 0; problem < converter.get_batch_size(); ++problem) {
    // An operator that keeps its entries keeps their factorisation too.
    if (problem == 0 || !converter.has_shared_matrix())
      converter.read_matrix(problem, as_reals(h.new_entries().setZero()), 1);
    converter.read_y(problem, as_reals(y), 1);
    kernel.start(h, y, side_information);
    driver.run(kernel, as_real_span(y), {&problem, 1});
  }
}

template <class Simd>
void decode_in_lanes(const Model& assumed, UnitConverter& converter, const std::stop_token& stop) {
  constexpr int lanes = lane_count<Simd>;
  OutputCollector<LayoutOf<Simd>> collector(converter, stop);
  LaneScheduler<Simd> scheduler(assumed, collector);
  ProblemBatch<Simd> batch(assumed);
  for (Index problem = 0; problem < converter.get_batch_size(); ++problem) {
    const auto lane = static_cast<int>(problem % lanes);
    if (problem < lanes || !converter.has_shared_matrix())
      converter.read_matrix(problem, as_scalar_span(batch.h).data() + lane, lanes);
    converter.read_y(problem, as_scalar_span(batch.y).data() + lane, lanes);
    batch.trial_indices[lane] = problem;
    batch.active_lanes = (2U << lane) - 1;
    const bool last = problem + 1 == converter.get_batch_size();
    if (lane + 1 == lanes || last) scheduler.run(batch, last);
  }
}

Parameters select_signal_model_keys(Parameters keys) {
  std::erase_if(keys.values, [](const auto& entry) {
    const Key* key = find_key(entry.first);
    return key == nullptr || key->role != Key::Role::draw;
  });
  return keys;
}

/// For a decoder that cannot learn: the mean of the noise variances that the default decoder learns.
double learn_noise_first(const Measurements& data, const Parameters& keys, const std::stop_token& stop) {
  const std::vector<double> variances =
      infer(data, select_signal_model_keys(keys), stop).learned.at("noise_variance");
  return std::reduce(variances.begin(), variances.end()) / static_cast<double>(variances.size());
}

}  // namespace

InferenceResult infer(const Measurements& measurements, const Parameters& keys, const std::stop_token& stop) {
  if (!measurements.noise_variance && has_non_learning_decoder(keys)) {
    normalize_problem(measurements, keys);  // throws on invalid keys before any work
    Measurements completed = measurements;
    completed.noise_variance = learn_noise_first(measurements, keys, stop);
    InferenceResult result = infer(completed, keys, stop);
    result.learned["noise_variance"].assign(measurements.batch_size, *completed.noise_variance);
    return result;
  }

  const NormalizedProblem normalized = normalize_problem(measurements, keys);
  const Usage usage = make_usage(normalized.model);
  UnitConverter converter(measurements, normalized);
  [[maybe_unused]] const FlushDenormals flush;
  const Model assumed = make_assumed_model(normalized.model);
  dispatch_scalar(usage.field, usage.precision, [&]<class Scalar>() {
    if (!has_detector(assumed)) return decode_serially<Scalar>(assumed, usage.precision, converter, stop);
    if (!fits_in_lanes(assumed)) return decode_in_lanes<OneLane>(assumed, converter, stop);
    decode_in_lanes<simd::Pack<RealOf<Scalar>>>(assumed, converter, stop);
  });
  converter.result.signal_model_keys = select_signal_model_keys(keys);
  converter.result.has_default_decoder = converter.result.signal_model_keys.values == keys.values;
  return std::move(converter.result);
}

}  // namespace haarvest
