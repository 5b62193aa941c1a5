// Converts units, field and memory layout between the user's arrays and a decoder's.
#pragma once

#include <algorithm>
#include <cmath>

#include "haarvest/decoders/algorithm.hpp"
#include "haarvest/decoders/driver/termination_monitor.hpp"
#include "haarvest/inference/normalized_problem.hpp"
#include "haarvest/statistics/trial_result.hpp"

namespace haarvest {

/// Reads the measurements in the model's units and field, and collects the results in the user's.
class UnitConverter {
 public:
  UnitConverter(const Measurements& data, const NormalizedProblem& normalized)
      : data_(data), normalized_(normalized), real_dimensions_(get_dimensions(normalized.model.field)) {
    result.decoder = normalized.model.decoder_name;
    result.field = normalized.model.field;
    result.inputs = data.inputs;
    result.x_scale = normalized.x_scale;
    result.h_scale = normalized.h_scale;
    result.prior = normalized.model.prior;
    result.channel = normalized.model.channel;
    result.iterative = normalized.model.algorithm->traits.iterative;
    for (auto* values : {&result.estimate, &result.observations, &result.observation_variances})
      values->resize(data.batch_size * get_row_length());
    result.converged.resize(data.batch_size);
    result.iterations.resize(data.batch_size);
  }

  Index get_batch_size() const { return data_.batch_size; }
  bool has_shared_matrix() const { return data_.has_shared_matrix(); }

  /// Writes H column-major, with `stride` between real values. Real data leaves imaginary parts as is.
  template <class Real>
  void read_matrix(Index problem, Real* target, Index stride) const {
    const Index source_dimensions = get_dimensions(data_.field),
                column_stride = data_.outputs * real_dimensions_ * stride;
    const double* source = &data_.matrices[(has_shared_matrix() ? 0 : problem) * data_.outputs *
                                           data_.inputs * source_dimensions];
    const double factor = 1 / normalized_.h_scale;
    for (Index row = 0; row < data_.outputs; ++row) {
      Real* entry = target + row * real_dimensions_ * stride;
      for (Index column = 0; column < data_.inputs;
           ++column, entry += column_stride, source += source_dimensions) {
        entry[0] = static_cast<Real>(factor * source[0]);
        if (source_dimensions == 2) entry[stride] = static_cast<Real>(factor * source[1]);
      }
    }
  }

  template <class Real>
  void read_y(Index problem, Real* target, Index stride) const {
    const Index count = data_.outputs * get_dimensions(data_.field),
                target_stride = stride * real_dimensions_ / get_dimensions(data_.field);
    const double factor = 1 / (normalized_.h_scale * normalized_.x_scale);
    for (Index k = 0; k < count; ++k)
      target[k * target_stride] = static_cast<Real>(factor * data_.y[problem * count + k]);
  }

  std::span<double> get_row(std::vector<double>& values, Index problem) const {
    return std::span(values).subspan(problem * get_row_length(), get_row_length());
  }

  /// Call after the rows of `problem` have been written.
  void finish_problem(Index problem, TerminationType termination, Index iterations,
                      const std::vector<Diagnostic>& diagnostics,
                      std::vector<MixtureComponent> learned_prior) {
    const bool diverged = termination == TerminationType::diverged;
    for (double& value : get_row(result.estimate, problem))
      value = diverged ? quiet_nan : value * normalized_.x_scale;
    if (diverged) std::ranges::fill(get_row(result.observation_variances, problem), quiet_nan);
    result.converged[problem] = termination == TerminationType::converged ? 1 : 0;
    result.iterations[problem] = iterations;
    record_diagnostics(problem, diagnostics);
    if (learned_prior.empty()) return;
    result.learned_priors.resize(get_batch_size());
    result.learned_priors[problem] = std::move(learned_prior);
  }

  InferenceResult result;

 private:
  Index get_row_length() const { return data_.inputs * real_dimensions_; }

  void record_diagnostics(Index problem, const std::vector<Diagnostic>& diagnostics) {
    const auto set_learned = [&](const std::string& name, double value) {
      result.learned.try_emplace(name, get_batch_size(), quiet_nan).first->second[problem] = value;
    };
    const double x = normalized_.x_scale, h = normalized_.h_scale;
    const auto power = std::ranges::find(diagnostics, "learned_power", &Diagnostic::name);
    for (const auto& [variable, value] : diagnostics) {
      const std::string name =
          variable.starts_with("learned_") ? variable.substr(variable.find('_') + 1) : variable;
      const Key* key = name.ends_with("_used") ? find_key(name.substr(0, name.rfind('_'))) : nullptr;
      if (key != nullptr) {
        set_learned(key->name, key->scales_with_data ? value * h * h * x : value);
      } else {
        set_learned(name, value * (name == "power" || name.starts_with("variances") ? x * x
                                   : name.starts_with("means")                      ? x
                                                                                    : 1));
      }
      if (name != "snr_db") continue;
      set_learned("noise_variance", (power == diagnostics.end() ? 1 : power->value) *
                                        std::pow(10.0, -value / 10) * h * h * x * x);
    }
  }

  const Measurements& data_;
  const NormalizedProblem& normalized_;
  const Index real_dimensions_;
};

}  // namespace haarvest
