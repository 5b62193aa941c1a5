#include "haarvest/decoders/message_passing/aitken_extrapolator.hpp"

#include <algorithm>
#include <cmath>

namespace haarvest {

double AitkenExtrapolator::update(double power) {
  constexpr int group_length = 4;
  // Ratios are known no better than this, so the slowest sequences take several extrapolations.
  constexpr double ratio_uncertainty = 0.02;
  constexpr double min_slow_ratio = 0.7, max_log_factor = 1;

  group_sum_ += std::log(power);
  if (++iteration_count_ % group_length != 0) return 1;
  std::ranges::shift_left(group_means_, 1);
  group_means_.back() = group_sum_ / group_length;
  group_sum_ = 0;
  if (iteration_count_ < group_length * std::ssize(group_means_)) return 1;

  const auto [a, b, c, d] = group_means_;
  const double ratio = (d - c) / (c - b), decay = std::max(1 - ratio, ratio_uncertainty / 4);
  const bool slow = ratio > min_slow_ratio && ratio < 1 + ratio_uncertainty;
  const bool geometric = std::abs((c - b) / (b - a) - ratio) < std::max(decay, ratio_uncertainty);
  if (!slow || !geometric) return 1;
  *this = {};
  return std::exp(std::clamp((d - c) * ratio / decay, -max_log_factor, max_log_factor));
}

}  // namespace haarvest
