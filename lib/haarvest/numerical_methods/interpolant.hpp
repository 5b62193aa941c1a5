// Lazy piecewise Chebyshev interpolation of an expensive function of one variable.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace haarvest {

/// Interpolates the logarithm of a smooth, positive function on [0, infinity), to a relative error of about
/// 1e-11. The panels are [0, first] and the octaves above it, bisected adaptively. They are fixed, so results
/// do not depend on call order. Where the series does not converge, the function is called directly.
class Interpolant {
 public:
  /// `first` is rounded down to a power of 2. `max_depth` limits bisection. Does not call `function`.
  Interpolant(std::function<double(double)> function, double first, int max_depth = 4);
  ~Interpolant();

  /// For finite x ≥ 0. Evaluates `function` only up to the next power of 2.
  double operator()(double x) const;
  /// The integral over [from, from + length], with full relative accuracy for any `length`.
  double integrate(double from, double length) const;

 private:
  class Panel;
  int find_octave(double x) const;
  Panel& get_octave(int index) const;

  std::function<double(double)> function_;
  int first_exponent_, max_depth_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Panel>> octaves_;
};

}  // namespace haarvest
