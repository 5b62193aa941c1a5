// The stopping criteria of a point. They depend only on the statistics of a prefix of its trials.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "haarvest/registry/parameters.hpp"
#include "haarvest/statistics/trial_statistics.hpp"

namespace haarvest {

enum class Status : std::uint8_t { unfinished, trials, errors, precision, below };

inline constexpr std::array<std::string_view, 5> status_names = {"unfinished", "trials", "errors",
                                                                 "precision", "below"};

/// The first criterion that is met stops the point.
struct StopRule {
  std::int64_t trials = 0;
  std::optional<std::int64_t> errors = {};  ///< frame errors
  std::optional<double> precision = {};
  std::optional<double> below = {};  ///< BER threshold, for an upper bound stricter than the reported

  /// Parses `trials`, `stop_at_errors`, `stop_at_precision` and `stop_below`.
  static StopRule parse(const Parameters& parameters);

  Status get_status(const TrialStatistics& stats) const;

  /// Whether the rule tests an interval: at fixed trial counts about 6% apart, whatever the block sizes.
  bool has_checks() const { return precision || below; }

  /// The next trial count at which to evaluate the rule, apart from `errors`.
  std::int64_t find_next_check(std::int64_t completed_trials) const;

  /// The key of a criterion that could have stopped the point before its last trial, given only that the rule
  /// `previous` did not; or null.
  const char* find_earlier_stop_key(const StopRule& previous, const TrialStatistics& stats) const;

  /// The expected final trial count of an unfinished point. It affects scheduling, not results.
  double estimate_trials(const TrialStatistics& stats) const;
};

}  // namespace haarvest
