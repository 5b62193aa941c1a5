#include "runner/job/curves.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "haarvest/experiment/parameter_sweep.hpp"
#include "runner/job/values.hpp"

namespace haarvest {
namespace {

constexpr std::size_t target_value_count = 200;

// Limits on the computed and the stored points, summed over all curves. Each seed stores a copy.
constexpr std::size_t max_computed_points = 10'000;
constexpr std::size_t max_stored_points = 200'000;

/// Among axes of equal length, the one with the highest priority is refined.
int get_refinement_priority(const std::string& key) {
  if (key == "snr_db" || key == "ebn0_db") return 2;
  return key == "beta" || key == "ratio" || key == "outputs" ? 1 : 0;
}

/// Whether the middle value is closer to that of a geometric sequence than to that of an arithmetic one.
bool is_logarithmic(const std::vector<double>& values) {
  if (values.size() < 3 || values.front() <= 0) return false;
  const std::size_t middle = values.size() / 2;
  const double fraction = static_cast<double>(middle) / static_cast<double>(values.size() - 1);
  const double geometric = values.front() * std::pow(values.back() / values.front(), fraction);
  return 2 * values[middle] < geometric + std::lerp(values.front(), values.back(), fraction);
}

/// Up to `count` evenly spaced values inside the range of `axis_values`, excluding duplicates of them.
std::vector<double> make_intermediate_values(const std::vector<double>& axis_values, std::size_t count,
                                             bool integer_valued) {
  std::vector<double> values;
  if (axis_values.size() < 2) return values;
  const bool logarithmic = is_logarithmic(axis_values);
  for (std::size_t i = 1; i <= count; ++i) {
    const double fraction = static_cast<double>(i) / static_cast<double>(count + 1);
    const double value =
        logarithmic ? axis_values.front() * std::pow(axis_values.back() / axis_values.front(), fraction)
                    : std::lerp(axis_values.front(), axis_values.back(), fraction);
    const auto above = std::lower_bound(axis_values.begin() + 1, axis_values.end() - 1, value);
    const double below = *(above - 1);
    if (std::min(value - below, *above - value) > 1e-6 * (*above - below)) {
      values.push_back(integer_valued ? std::round(value) : value);
    }
  }
  return values;
}

}  // namespace

const Axis* find_refined_axis(const Job& job) {
  if (const auto key = job.get_options().thresholds_key) return job.find_axis(*key);
  const Axis* best = nullptr;
  std::pair<std::size_t, int> best_score = {2, -1};
  for (const Axis& axis : job.axes) {
    if (!std::holds_alternative<double>(axis.values.front()) && axis.key != "outputs") continue;
    const std::pair score = {get_finite_values(axis).size(), get_refinement_priority(axis.key)};
    if (score > best_score) {
      best = &axis;
      best_score = score;
    }
  }
  return best;
}

std::vector<double> get_finite_values(const Axis& axis) {
  std::vector<double> values;
  for (const Value& value : axis.values) {
    if (std::isfinite(to_double(value))) values.push_back(to_double(value));
  }
  std::ranges::sort(values);
  return values;
}

std::size_t get_max_added_values(const Job& job, const Axis& axis) {
  const std::size_t stored_curves = job.size() / axis.values.size();
  const Axis* seeds = job.find_axis("seed");
  const std::size_t copies = seeds == nullptr || seeds == &axis ? 1 : seeds->values.size();
  const std::size_t length =
      std::min(max_computed_points / (stored_curves / copies), max_stored_points / stored_curves);
  return length - std::min(length, axis.values.size());
}

std::vector<double> make_fine_grid(const Job& job, const Axis& axis, std::span<const Jump> jumps) {
  const std::size_t max_added = get_max_added_values(job, axis);
  const std::size_t jump_count = std::min(jumps.size(), max_added / 3);
  const std::size_t intermediate_count =
      axis.values.size() >= target_value_count ? 0 : target_value_count - 1;
  std::vector<double> values = make_intermediate_values(
      get_finite_values(axis), std::min(intermediate_count, max_added - 2 * jump_count),
      is_integer_valued(job.get_point(0), axis.key));
  for (std::size_t i = 0; i < jump_count; ++i) {
    const Jump& jump = jumps[i * jumps.size() / jump_count];
    values.insert(values.end(), {jump.below, jump.above});
  }
  for (const Value& value : axis.values) values.push_back(to_double(value));
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace haarvest
