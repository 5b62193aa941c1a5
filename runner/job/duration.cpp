#include "runner/job/duration.hpp"

#include <array>
#include <format>
#include <map>

#include "haarvest/registry/parameters.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;

// Each parser returns NaN if `text` does not have its format.

double parse_amount(std::string_view text) {
  const bool is_decimal = text.find_first_not_of("0123456789. ") == std::string_view::npos;
  return is_decimal ? parse_real(trim(text)).value_or(quiet_nan) : quiet_nan;
}

double parse_with_units(std::string_view text) {
  static const std::map<std::string_view, double> units = {{"ms", 1e-3},    {"s", 1},    {"m", minute},
                                                           {"min", minute}, {"h", hour}, {"d", day}};
  double seconds = 0;
  while (!text.empty()) {
    const std::size_t start = std::min(text.find_first_not_of("0123456789. "), text.size());
    const std::size_t end = std::min(text.find_first_of("0123456789. ", start), text.size());
    const auto unit = units.find(text.substr(start, end - start));
    if (unit == units.end()) return quiet_nan;
    seconds += parse_amount(text.substr(0, start)) * unit->second;
    text.remove_prefix(end);
  }
  return seconds;
}

double parse_clock_format(std::string_view text) {
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::vector<std::string_view> fields = split(has_days ? text.substr(dash + 1) : text, ":");
  constexpr std::array units = {hour, minute, 1.0};
  if (fields.size() > units.size()) return quiet_nan;
  double seconds = has_days ? parse_amount(text.substr(0, dash)) * day : 0;
  std::size_t unit = has_days ? 0 : units.size() - fields.size();
  for (const std::string_view field : fields) seconds += parse_amount(field) * units.at(unit++);
  return seconds;
}

}  // namespace

double parse_duration(std::string_view option, std::string_view text) {
  const std::string normalized = normalize_name(text);
  if (normalized == "unlimited" || normalized == "inf") return infinity;
  const bool has_units = text.find_first_not_of("0123456789.:- ") != std::string_view::npos;
  const double seconds = has_units ? parse_with_units(normalized) : parse_clock_format(text);
  if (seconds >= 0) return seconds;
  throw InvalidInput(std::format(
      "{} must be a time such as 60s, 90m, 1.5h, 2d, 04:00:00 or 1-00:00:00, not \"{}\"", option, text));
}

}  // namespace haarvest
