#include "runner/job/range.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "haarvest/registry/parameters.hpp"
#include "runner/job/limits.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

/// The precision of values without a short decimal form, such as thirds and roots.
constexpr int significant_digits = 12;

double round_to_decimals(double value, int decimals) {
  return parse_real(std::format("{:.{}f}", value, std::max(decimals, 0))).value_or(value) + 0.0;  // never -0
}

double round_to_significant_digits(double value, double magnitude) {
  return round_to_decimals(value,
                           significant_digits - 1 - static_cast<int>(std::floor(std::log10(magnitude))));
}

int count_decimals(double value) {
  int decimals = 0;
  while (round_to_decimals(value, decimals) != value) ++decimals;
  return decimals;
}

/// Unless `get_condition_number`, throws `message` with each {} replaced by one of `get_values`.
void require(bool condition, std::string_view message, auto... values) {
  if (condition) return;
  const auto throw_error = [&](const auto&... texts) {
    throw InvalidInput(std::vformat(message, std::make_format_args(texts...)));
  };
  throw_error(to_string(values)...);
}

void require_finite(double from, double to, double spacing) {
  require(std::isfinite(to - from) && std::isfinite(spacing),
          "a range needs finite numbers; inf can follow it in a list, as in [\"0:10:30\", inf]");
}

void require_positive(double from, double to) {
  require(from > 0 && to > 0, "a logarithmic range needs `from` and `to` above 0, not {} and {}", from, to);
}

/// Evaluates `value_at` at 0, 1, ... up to `steps`, the possibly fractional index of `to`.
template <class ValueAt>
std::vector<double> tabulate(double from, double to, double steps, ValueAt value_at) {
  if (steps >= limits::max_grid_points) {
    throw InvalidInput(std::format("the range has {:.7g} values, and the limit is {} grid points",
                                   std::floor(steps) + 1, limits::max_grid_points));
  }
  const double nearest = std::round(steps);
  const bool includes_end = std::abs(steps - nearest) < 1e-9 || value_at(nearest) == to;
  std::vector<double> values(static_cast<std::size_t>(includes_end ? nearest : steps) + 1, from);
  require(values.size() > 1 || from == to,
          "the range's first step already passes its end; as text, the order is \"from:step:to\"");
  for (std::size_t i = 1; i < values.size(); ++i) values[i] = value_at(static_cast<double>(i));
  if (includes_end) values.back() = to;
  return values;
}

}  // namespace

std::vector<double> make_range_by_step(double from, double to, double step) {
  require_finite(from, to, step);
  require(step != 0, "the range's step is 0: give the distance between values");
  require(step > 0 || to <= from, "the range ascends, so its step must be positive, not {}", step);
  step = std::copysign(step, to - from);
  const int decimals = std::max(count_decimals(from), count_decimals(step));
  return tabulate(from, to, (to - from) / step,
                  [=](double i) { return round_to_decimals(from + i * step, decimals); });
}

std::vector<double> make_range_by_factor(double from, double to, double factor) {
  require_finite(from, to, factor);
  require_positive(from, to);
  require(factor > 0 && factor != 1, "the range's `factor` must be positive and other than 1, not {}",
          factor);
  require(factor > 1 || to <= from, "the range ascends, so its `factor` must be above 1, not {}", factor);
  const double steps = (std::log(to) - std::log(from)) / std::log(factor);
  return tabulate(from, to, std::abs(steps), [=](double i) {
    const double value = from * std::pow(factor, std::copysign(i, steps));
    return std::isnormal(value) ? round_to_significant_digits(value, value) : value;
  });
}

std::vector<double> make_range_by_count(double from, double to, double count, bool logarithmic) {
  require_finite(from, to, count);
  require(count >= 2 && count == std::floor(count),
          "the range's `count` must be an integer of at least 2, not {}", count);
  require(from != to, "a range with `count` needs different ends, but `from` and `to` are both {}", from);
  if (logarithmic) require_positive(from, to);
  return tabulate(from, to, count - 1, [=](double i) {
    const double fraction = i / (count - 1);
    if (!logarithmic) {
      return round_to_significant_digits(std::lerp(from, to, fraction),
                                         std::max(std::abs(from), std::abs(to)));
    }
    const double value = std::exp(std::lerp(std::log(from), std::log(to), fraction));
    return round_to_significant_digits(value, value);
  });
}

}  // namespace haarvest
