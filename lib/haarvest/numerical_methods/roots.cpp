#include "haarvest/numerical_methods/roots.hpp"

#include <algorithm>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <cstdint>

#include "haarvest/numeric/types.hpp"

namespace haarvest {
namespace {

constexpr double resolution = 0.2;

bool is_positive(const FunctionPoint& point) { return point.value > 0; }

/// Whether the residual is nearly constant, as it is over tens of decades at high SNR.
bool is_flat(const FunctionPoint& left, const FunctionPoint& middle, const FunctionPoint& right) {
  const double change = std::max(std::abs(left.value - middle.value), std::abs(right.value - middle.value));
  return right.abscissa - left.abscissa <= 20 * resolution && change <= 1e-3 * std::abs(middle.value);
}

/// Appends points between `left` and `right`, spaced by at most `resolution` wherever a root is possible.
void subdivide(const Function& residual, FunctionPoint left, FunctionPoint right,
               std::vector<FunctionPoint>& points) {
  // A non-decreasing map has no fixed point between x and its image.
  const double low = left.abscissa + std::max(left.value, 0.0);
  const double high = right.abscissa + std::min(right.value, 0.0);
  const double width = right.abscissa - left.abscissa;
  const double uncertain_width = is_positive(left) && !is_positive(right) ? high - low : width;
  if (!(low < high) || uncertain_width <= resolution) return;

  const double abscissa = std::clamp((low + high) / 2, left.abscissa + width / 4, right.abscissa - width / 4);
  const FunctionPoint middle{abscissa, residual(abscissa)};
  const bool flat_region = is_flat(left, middle, right);
  if (!flat_region) subdivide(residual, left, middle, points);
  points.push_back(middle);
  if (!flat_region) subdivide(residual, middle, right, points);
}

/// The abscissa of an extremum that may separate two roots between three points of equal sign, or NaN.
double locate_extremum(const FunctionPoint& left, const FunctionPoint& middle, const FunctionPoint& right) {
  const double sign = is_positive(middle) ? 1 : -1;
  const double left_width = middle.abscissa - left.abscissa;
  const double right_width = right.abscissa - middle.abscissa;
  const double left_slope = sign * (left.value - middle.value) / left_width;
  const double right_slope = sign * (right.value - middle.value) / right_width;
  if (left_slope <= 0 || right_slope <= 0) return quiet_nan;

  // The parabola through the three points passes `middle.value` by at most depth_bound / 4.
  const double curvature = (left_slope + right_slope) / (left_width + right_width);
  const double depth_bound = curvature * std::pow(std::max(left_width, right_width), 2);
  const double step = (left_slope / curvature - left_width) / 2;
  return sign * middle.value < depth_bound && std::abs(step) > 1e-6 ? middle.abscissa + step : quiet_nan;
}

void probe_extrema(const Function& residual, std::vector<FunctionPoint>& points) {
  int remaining_probes = 200;
  for (Index i = 1; i + 1 < std::ssize(points) && remaining_probes > 0;) {
    const double abscissa = locate_extremum(points[i - 1], points[i], points[i + 1]);
    if (std::isnan(abscissa)) {
      ++i;
    } else {
      points.insert(points.begin() + i + (abscissa > points[i].abscissa ? 1 : 0),
                    {abscissa, residual(abscissa)});
      --remaining_probes;
    }
  }
}

}  // namespace

double find_root(const Function& function, FunctionPoint left, FunctionPoint right) {
  // TOMS 748 returns immediately on an exact zero, without closing the bracket from the other side.
  const auto rounded = [&](double abscissa) {
    const double value = function(abscissa);
    return std::abs(value) > 1e-13 ? value : 0;
  };
  const auto has_converged = [](double low, double high) { return high - low < 1e-12; };
  std::uintmax_t evaluations = 100;
  const auto [low, high] = boost::math::tools::toms748_solve(
      rounded, left.abscissa, right.abscissa, left.value, right.value, has_converged, evaluations);
  return (low + high) / 2;
}

std::vector<double> find_stable_fixed_points(const Function& residual, double low, double high) {
  if (!std::isfinite(high - low) || low >= high) return {};
  bool failed = false;
  const Function checked = [&](double abscissa) {
    const double value = failed ? quiet_nan : residual(abscissa);
    failed = !std::isfinite(value);
    return failed ? 0 : value;
  };

  std::vector<FunctionPoint> points = {{low, checked(low)}};
  const FunctionPoint last{high, checked(high)};
  subdivide(checked, points.front(), last, points);
  points.push_back(last);
  probe_extrema(checked, points);

  std::vector<double> roots;
  for (std::size_t i = 1; i < points.size() && !failed; ++i) {
    if (is_positive(points[i - 1]) && !is_positive(points[i])) {
      roots.push_back(find_root(checked, points[i - 1], points[i]));
    }
  }
  if (is_positive(last)) roots.push_back(infinity);
  return failed ? std::vector<double>{} : roots;
}

}  // namespace haarvest
