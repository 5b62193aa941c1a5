#include "haarvest/experiment/operator_options.hpp"

#include <algorithm>
#include <cmath>

#include "haarvest/decoders/batch_algorithm.hpp"
#include "haarvest/detectors/detector.hpp"
#include "haarvest/experiment/experiment.hpp"

namespace haarvest {
namespace {

/// The rounding error must stay far below the noise variance and below the MMSE.
bool needs_double_precision(const Model& model) {
  const double noise_variance = model.noise_variance;
  const double min_noise_variance = 0.999 * model.algorithm->traits.min_float_noise_variance;
  if (std::min(noise_variance, model.assumed.noise_variance) < min_noise_variance || noise_variance > 1e6)
    return true;
  if (model.ensemble->get_condition_number() * std::pow(10.0, model.power_spread_db / 20) > 1e3) return true;
  return model.prior->mmse(1 / (model.beta * noise_variance)) < 1e-10;
}

/// Up to this size, a dense Gaussian matrix is cheaper than a lazy one. `rotated` doubles the lazy cost.
bool is_dense_cheaper(const Model& model, bool rotated) {
  const Index real_entry_count = model.outputs * model.inputs * get_dimensions(model.field);
  return model.algorithm->traits.access_pattern == AccessPattern::products_only &&
         model.ensemble->independent_entries() && real_entry_count <= (rotated ? 1 << 15 : 1 << 14);
}

/// Bytes for the copies of H and the square real matrices that a detector or batch decoder stores.
double estimate_dense_decoder_memory(const Model& model) {
  const auto unknowns = static_cast<double>(model.inputs * get_dimensions(model.field));
  const double entries = unknowns * static_cast<double>(model.outputs);
  if (dynamic_cast<const BatchAlgorithm*>(model.algorithm.get()) != nullptr) {
    return 2 * sizeof(double) * entries * static_cast<double>(get_max_batch_size(model));
  }
  if (!has_detector(model)) return 0;
  return (4 * entries + 2 * unknowns * unknowns) * (runs_in_lanes(model) ? simd::pack_bytes : sizeof(double));
}

}  // namespace

bool is_small_system(const Model& model) { return model.inputs <= 32 && model.outputs <= 256; }

bool is_drawn_in_groups(const Model& model) {
  return is_small_system(model) && model.ensemble->draws_groups() && model.prior->independent_entries();
}

bool runs_in_lanes(const Model& model) { return has_detector(model) && fits_in_lanes(model); }

std::int64_t get_max_batch_size(const Model& model) {
  constexpr std::int64_t max_entries = 1 << 18;
  return std::clamp<std::int64_t>(max_entries / (model.inputs * model.outputs), 1, 4096);
}

Usage make_usage(const Model& model) {
  const DecoderTraits traits = model.algorithm->traits;
  const bool use_double =
      model.options.precision ? model.options.precision == Precision::float64 : needs_double_precision(model);
  const bool rotated = !model.channel->is_awgn() || !traits.rotation_invariant;
  return {.field = model.field,
          .precision = use_double ? Precision::float64 : Precision::float32,
          .dense = model.options.dense_sampling || is_small_system(model) || traits.reads_entries ||
                   is_dense_cheaper(model, rotated),
          .rotated = rotated,
          .product_count = traits.products_per_iteration * get_iteration_limit(model) + 4,
          .access_pattern = traits.access_pattern};
}

double estimate_memory(const Model& model) {
  // The vectors of the trial plus those of the built-in decoder that needs the most.
  constexpr double vector_count = 8;
  const Usage usage = make_usage(model);
  return model.ensemble->memory(usage) + estimate_dense_decoder_memory(model) +
         vector_count * static_cast<double>(model.inputs + model.outputs) *
             get_entry_bytes(usage.field, usage.precision) +
         16 * static_cast<double>(get_iteration_limit(model));
}

void tune_fft_plans(const Model& model, double trials) {
  if (trials > 0) model.ensemble->tune_fft_plans(make_usage(model));
}

}  // namespace haarvest
