// A one-bit channel hardly shows the scale of x. Only the prior moves that scale to its fixed point, by about
// one per cent in each iteration. This finds the limit of such a sequence by Aitken's extrapolation.
#pragma once

#include <array>

namespace haarvest {

class AitkenExtrapolator {
 public:
  /// Takes the power of x after one iteration. If its logarithm converges slowly and geometrically, returns
  /// the factor from this power to the limit, and resets. Otherwise returns 1.
  [[nodiscard]] double update(double power);

 private:
  // Means of ln power over groups of iterations, which cancels any oscillation. The newest is last.
  std::array<double, 4> group_means_{};
  double group_sum_ = 0;
  int iteration_count_ = 0;
};

}  // namespace haarvest
