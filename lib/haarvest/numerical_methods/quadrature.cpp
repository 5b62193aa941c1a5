#include "haarvest/numerical_methods/quadrature.hpp"

#include <boost/math/quadrature/gauss_kronrod.hpp>
#include <vector>

namespace haarvest {
namespace {

KronrodRule make_rule() {
  using Kronrod = boost::math::quadrature::gauss_kronrod<double, 31>;
  using Gauss = boost::math::quadrature::gauss<double, 15>;
  KronrodRule rule;
  for (int i = 0; i < KronrodRule::size; ++i) {
    const int k = i / 2;
    const double scale = k == 0 ? 0.25 : 0.5;
    rule.node[i] = (1 + (i % 2 == 0 ? 1 : -1) * Kronrod::abscissa()[k]) / 2;
    rule.weight[i] = scale * Kronrod::weights()[k];
    rule.error_weight[i] = rule.weight[i] - (k % 2 == 0 ? scale * Gauss::weights()[k / 2] : 0);
  }
  return rule;
}

struct Panel {
  double from, length, value;
  double gauss_error;  ///< the Kronrod error is about this to the power 1.5
};

Panel apply_rule(const Integrand& integrand, double from, double length) {
  const KronrodRule& rule = get_kronrod_rule();
  alignas(simd::pack_bytes) Nodes values;
  simd::for_each<double>(KronrodRule::size, [&](auto at) {
    at.store(values.data(), from + length * at.load(rule.node.data()));
  });
  integrand(values);
  simd::Pack<double> value{}, error{};
  simd::for_each<double>(KronrodRule::size, [&](auto at) {
    const auto sample = at.load(values.data());
    value += sample * at.load(rule.weight.data());
    error += sample * at.load(rule.error_weight.data());
  });
  return {from, length, length * simd::sum(value), length * std::abs(simd::sum(error))};
}

double refine(const Integrand& integrand, const Panel& panel, double scale, int remaining_depth) {
  const bool inaccurate = panel.gauss_error > 1e-9 * (scale + panel.value);
  if (!inaccurate || remaining_depth == 0) return panel.value;
  const double half = panel.length / 2;
  const Panel low = apply_rule(integrand, panel.from, half);
  const Panel high = apply_rule(integrand, panel.from + half, half);
  scale = std::max(scale, low.value + high.value);
  return refine(integrand, low, scale, remaining_depth - 1) +
         refine(integrand, high, scale, remaining_depth - 1);
}

}  // namespace

const KronrodRule& get_kronrod_rule() {
  static const KronrodRule rule = make_rule();
  return rule;
}

double integrate_smooth(const Integrand& integrand, double from, double length) {
  return apply_rule(integrand, from, length).value;
}

double integrate(const Integrand& integrand, std::span<const double> breakpoints, double tolerance_scale) {
  std::vector<Panel> panels;
  panels.reserve(breakpoints.size());
  double scale = tolerance_scale + 1e-300;  // the floor keeps underflow from causing bisection
  for (std::size_t i = 1; i < breakpoints.size(); ++i) {
    panels.push_back(apply_rule(integrand, breakpoints[i - 1], breakpoints[i] - breakpoints[i - 1]));
    scale += panels.back().value;
  }
  double total = 0;
  for (const Panel& panel : panels) total += refine(integrand, panel, scale, 14);
  return total;
}

}  // namespace haarvest
