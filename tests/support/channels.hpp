// Synthetic datasets that resemble measured MIMO channels, and models that use them.
#pragma once

#include <functional>
#include <map>
#include <numbers>

#include "tests/support/simulation.hpp"

namespace haarvest::testing {

/// Writes the column of one input.
using ColumnSampler =
    std::function<void(Random& random, Index input, std::span<std::complex<double>> column)>;

inline std::complex<double> draw_fading(Random& random) {
  std::array<double, 2> real_dimensions{};
  random.normal(real_dimensions);
  return {real_dimensions[0], real_dimensions[1]};
}

/// Independent entries, times `gain(random, input)`.
template <class Gain>
ColumnSampler make_fading_sampler(Gain gain) {
  return [gain](Random& random, Index input, std::span<std::complex<double>> column) {
    const double factor = gain(random, input);
    random.normal(std::span(reinterpret_cast<double*>(column.data()), 2 * column.size()), factor);
  };
}

/// An amplitude whose power is uniform in dB over a 20 dB range.
inline double draw_near_far_gain(Random& random, Index /*input*/) { return std::pow(10, -random.uniform()); }

/// Four rays around one angle of arrival at a uniform linear array. Nearby users have correlated columns.
inline void draw_multipath_column(Random& random, Index input, std::span<std::complex<double>> column) {
  const double direction = 2 * random.uniform() - 1, gain = draw_near_far_gain(random, input);
  for (int ray = 0; ray < 4; ++ray) {
    const double phase_step = std::numbers::pi * std::sin(direction + 0.1 * draw_fading(random).real());
    const std::complex<double> amplitude = gain * draw_fading(random);
    for (std::size_t k = 0; k < column.size(); ++k)
      column[k] += amplitude * std::polar(1.0, phase_step * static_cast<double>(k));
  }
}

inline const std::map<std::string, ColumnSampler, std::less<>> column_samplers = {
    {"rayleigh", make_fading_sampler([](Random&, Index) { return 1.0; })},
    {"near_far", make_fading_sampler(draw_near_far_gain)},
    {"weak_user", make_fading_sampler([](Random&, Index input) { return input == 3 ? 0.1 : 1; })},
    {"blocked", make_fading_sampler([](Random&, Index input) { return input == 3 ? 0.0 : 1; })},
    {"rays", draw_multipath_column}};

/// `count` matrices of the named `distribution`. The real field keeps only the real parts.
inline Array draw_matrices(const std::string& distribution, Index count, Index outputs, Index inputs,
                           Field field) {
  const int real_dimensions = get_dimensions(field);
  Array dataset{
      {count, outputs, inputs}, std::vector<double>(count * outputs * inputs * real_dimensions), field};
  Random random(digest(distribution), 0);
  for (Index column_index = 0; column_index < count * inputs; ++column_index) {
    std::vector<std::complex<double>> column(outputs);
    column_samplers.at(distribution)(random, column_index % inputs, column);
    for (Index row = 0; row < outputs; ++row) {
      double* entry =
          &dataset.values[((column_index / inputs * outputs + row) * inputs + column_index % inputs) *
                          real_dimensions];
      entry[0] = column[row].real();
      if (real_dimensions == 2) entry[1] = column[row].imag();
    }
  }
  return dataset;
}

/// Prior tables by name. A row is (weight, real part of the mean, imaginary part, variance).
inline const std::map<std::string, std::vector<double>, std::less<>> prior_tables = {
    {"ternary", {1, -1, 0, 0, 8, 0, 0, 0, 1, 1, 0, 0}},
    {"bumps", {0.3, -1, 0, 0.05, 0.6, 0.2, 0, 0, 0.1, 2, 0, 0.3}},
    {"heavy_tails", {0.6, 0, 0, 0.001, 0.25, 0, 0, 0.05, 0.12, 0, 0, 1, 0.03, 0, 0, 30}},
    {"ladder", {1, 0, 0, 0.01, 1, 0, 0, 0.1, 1, 0, 0, 1, 1, 0, 0, 10}}};

/// Like parse_parameters, but `assignments` may name one of the `prior_tables`, and set `matrix_file` to one
/// of the `column_samplers`. That draws `matrices` matrices, which are complex unless `field` is real.
inline Parameters parse_parameters_with_arrays(const std::string& assignments) {
  Parameters parameters = parse_parameters(assignments);
  for (const auto& [name, rows] : prior_tables) {
    parameters.arrays[name] = std::make_shared<Array>(Array{{std::ssize(rows) / 4, 4}, rows});
  }
  if (!parameters.has("matrix_file")) return parameters;
  const bool real = parameters.has("field") && parameters.get_string("field") == "real";
  const std::string& distribution = parameters.get_string("matrix_file");
  parameters.arrays[distribution] = std::make_shared<Array>(
      draw_matrices(distribution, parameters.get_integer("matrices"), parameters.get_integer("outputs"),
                    parameters.get_integer("inputs"), real ? Field::real : Field::complex));
  return parameters;
}

inline Model parse_model_with_arrays(const std::string& assignments) {
  return make_model(parse_parameters_with_arrays(assignments));
}

}  // namespace haarvest::testing
