#include "haarvest/random/chi.hpp"

#include <algorithm>
#include <cmath>

#include "haarvest/numeric/simd.hpp"

// χ² is twice a gamma variable of shape a = dof/2, drawn as in Marsaglia and Tsang, "A simple method for
// generating gamma variables", 2000. With d = a - 1/3, x normal and t = x/√(9d), the proposal d(1 + t)³ is
// accepted with probability exp(x²/2 + d - d(1 + t)³ + 3d ln(1 + t)).
namespace haarvest {
namespace {

double draw_normal(Random& random) {
  double value = 0;
  random.normal({&value, 1});
  return value;
}

/// Rejection sampling whose first proposal uses the normal `x` and the uniform `u`.
double draw_chi_by_rejection(Random& random, double dof, double x, double u) {
  if (dof < 2) return std::abs(x);
  const double d = dof / 2 - 1.0 / 3;
  for (;; x = draw_normal(random), u = random.uniform()) {
    const double root = 1 + x / std::sqrt(9 * d);
    const double cube = root * root * root;
    if (root > 0 && std::log(u) < x * x / 2 + d * (1 - cube + std::log(cube))) return std::sqrt(2 * d * cube);
  }
}

}  // namespace

void draw_chi(Random& random, double first, double step, double scale, std::span<double> values) {
  using P = simd::Pack<double>;
  constexpr Index block = Random::block_words;
  for (Index offset = 0; offset < std::ssize(values); offset += block) {
    double x[block], u[block];
    std::uint32_t words[block];
    random.normal(x);
    random.bits(words);
    for (Index i = 0; i < block; ++i) u[i] = (words[i] + 0.5) * 0x1p-32;

    // Squeeze test, which nearly always accepts: the exponent is at least -3d t⁴/(4 min(1, 1 + t)).
    const Index count = std::min(block, std::ssize(values) - offset);
    double* out = values.data() + offset;
    const auto dof = [=](auto index) { return first - step * (index + static_cast<double>(offset)); };
    simd::for_each<double>(count, [&](auto at) {
      const P d = dof(simd::generate<double>([&](int i) { return at.first + i; })) / 2 - 1.0 / 3;
      const P t = at.load(x) / simd::sqrt(9 * d);
      const P margin = (1 - at.load(u)) * simd::min(1 + t, simd::broadcast(1.0)) - 0.75 * d * t * t * t * t;
      const P proposal = scale * (1 + t) * simd::sqrt(2 * d * (1 + t));
      at.store(out, (d < 0.5 ? P{} : margin) > 0 ? proposal : P{});
    });
    for (Index i = 0; i < count; ++i) {
      if (out[i] == 0)
        out[i] = scale * draw_chi_by_rejection(random, dof(static_cast<double>(i)), x[i], u[i]);
    }
  }
}

}  // namespace haarvest
