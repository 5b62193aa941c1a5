#include "haarvest/numerical_methods/interpolant.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "haarvest/numeric/special.hpp"
#include "haarvest/numerical_methods/quadrature.hpp"

namespace haarvest {
namespace {

constexpr int term_count = 16;

/// Entry [k][j] is the Chebyshev polynomial T_k at node j, so row 1 holds the nodes.
const auto& get_chebyshev_table() {
  static const auto table = [] {
    std::array<std::array<double, term_count>, term_count> values;
    for (int k = 0; k < term_count; ++k) {
      for (int j = 0; j < term_count; ++j)
        values[k][j] = std::cos(std::numbers::pi * k * (j + 0.5) / term_count);
    }
    return values;
  }();
  return table;
}

}  // namespace

class Interpolant::Panel {
 public:
  Panel(const std::function<double(double)>& function, double low, double high, int remaining_depth)
      : function_(function), low_(low), high_(high), remaining_depth_(remaining_depth) {
    std::array<double, term_count> logs;
    const auto& table = get_chebyshev_table();
    for (int j = 0; j < term_count; ++j)
      logs[j] = std::log2(function(midpoint() + (high - low) / 2 * table[1][j]));
    for (int k = 0; k < term_count; ++k) {
      for (int j = 0; j < term_count; ++j) series_[k] += logs[j] * table[k][j] * (2.0 / term_count);
    }
    converged_ = std::abs(series_[term_count - 1]) + std::abs(series_[term_count - 2]) < 2e-10;
    if (std::ranges::none_of(logs, [](double value) { return std::isfinite(value); })) remaining_depth_ = 0;
  }

  double get_high() const { return high_; }

  double evaluate(double x) {
    if (converged_) return std::exp2(evaluate_log2(x));
    return remaining_depth_ == 0 ? function_(x) : get_half(x > midpoint()).evaluate(x);
  }

  double integrate(double from, double length) {
    if (converged_)
      return integrate_smooth(make_simd_integrand([&](auto x) { return simd::exp2(evaluate_log2(x)); }), from,
                              length);
    if (remaining_depth_ == 0)
      return integrate_smooth(make_scalar_integrand(std::cref(function_)), from, length);
    const double lower = std::clamp(midpoint() - from, 0.0, length);
    return (lower > 0 ? get_half(false).integrate(from, lower) : 0) +
           (lower < length ? get_half(true).integrate(from + lower, length - lower) : 0);
  }

  double get_total_integral() {
    if (!total_integral_) total_integral_ = integrate(low_, high_ - low_);
    return *total_integral_;
  }

 private:
  double midpoint() const { return low_ + (high_ - low_) / 2; }

  Panel& get_half(bool upper) {
    std::unique_ptr<Panel>& panel = halves_[upper ? 1 : 0];
    const double low = upper ? midpoint() : low_, high = upper ? high_ : midpoint();
    if (!panel) panel = std::make_unique<Panel>(function_, low, high, remaining_depth_ - 1);
    return *panel;
  }

  /// Clenshaw's recurrence.
  template <class T>
  T evaluate_log2(T x) const {
    const T t = (x - midpoint()) * (2 / (high_ - low_));
    T next{}, current{};
    for (int k = term_count - 1; k > 0; --k)
      next = std::exchange(current, 2 * t * current + (series_[k] - next));
    return t * current + (series_[0] / 2 - next);
  }

  const std::function<double(double)>& function_;
  double low_, high_;
  int remaining_depth_;
  bool converged_;
  std::array<double, term_count> series_{};
  std::optional<double> total_integral_;
  std::array<std::unique_ptr<Panel>, 2> halves_;
};

Interpolant::Interpolant(std::function<double(double)> function, double first, int max_depth)
    : function_(std::move(function)), first_exponent_(std::ilogb(first)), max_depth_(max_depth) {}

Interpolant::~Interpolant() = default;

int Interpolant::find_octave(double x) const {
  if (x == 0) return 0;
  int exponent = 0;
  if (std::frexp(x, &exponent) == 0.5) --exponent;
  return std::max(exponent - first_exponent_, 0);
}

Interpolant::Panel& Interpolant::get_octave(int index) const {
  if (index >= std::ssize(octaves_)) octaves_.resize(index + 1);
  if (!octaves_[index]) {
    const double high = std::ldexp(1.0, first_exponent_ + index);
    octaves_[index] = std::make_unique<Panel>(function_, index == 0 ? 0 : high / 2, high, max_depth_);
  }
  return *octaves_[index];
}

double Interpolant::operator()(double x) const {
  const std::scoped_lock lock(mutex_);
  return get_octave(find_octave(x)).evaluate(x);
}

double Interpolant::integrate(double from, double length) const {
  const std::scoped_lock lock(mutex_);
  const int first = find_octave(from);
  const int last = find_octave(from + length);
  if (first == last) return get_octave(first).integrate(from, length);
  double total = get_octave(first).integrate(from, get_octave(first).get_high() - from);
  for (int index = first + 1; index < last; ++index) total += get_octave(index).get_total_integral();
  const double edge = get_octave(last).get_high() / 2;
  return total + get_octave(last).integrate(edge, length - (edge - from));
}

}  // namespace haarvest
