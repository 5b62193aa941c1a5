// The scalar channel r = x + noise, denoised by the posterior mean g(r) of a mismatched prior and variance.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "haarvest/numerical_methods/quadrature.hpp"
#include "haarvest/priors/prior.hpp"

namespace haarvest {

/// The variance of a message's error.
struct Variances {
  double actual;
  double assumed;
};

/// Averages over x and the noise. One that cannot be computed accurately is NaN.
class MismatchedDenoiser {
 public:
  /// `true_prior` must have components. `assumed_prior` may be any prior, and must outlive this object.
  MismatchedDenoiser(const Prior& true_prior, const Prior& assumed_prior, Field field);

  struct Response {
    double error;  ///< E|g - factor x|²
    double slope;  ///< E g'
  };
  /// A slope below `negligible`, and an error below `negligible` times the noise variance, may be inaccurate.
  Response compute_response(Variances noise, std::complex<double> factor = 1, double negligible = 0) const;

  /// E|g'|²
  double compute_squared_slope(Variances noise) const;

  /// Whether the averages need two-dimensional integrals, which cost hundreds of times more.
  bool needs_planar_integral() const { return domain_ == Domain::plane; }

 private:
  /// The integration domain after symmetry reduction.
  enum class Domain { ray, line, plane };

  /// Values of r or of g.
  struct Points {
    Nodes re, im;
    std::complex<double> operator[](int i) const { return {re[i], im[i]}; }
  };

  /// Two functions are averaged at once, since they share the cost of g.
  using Pair = std::array<double, 2>;
  /// Evaluates both nonnegative integrands at `offsets`, which are r minus the mean of x's component.
  using Integrands = std::function<void(const Points& offsets, std::array<Nodes, 2>& integrands)>;

  Points denoise(std::complex<double> centre, const Points& offsets, double assumed_variance) const;
  /// The means of `integrands` given one component of x, each to 1e-9 of (its value + `tolerance_scale`). A
  /// nonzero `symmetry_axis` is the direction of a line of offsets about which both are symmetric.
  Pair integrate_component(const MixtureComponent& component, Variances noise, const Integrands& integrands,
                           Pair tolerance_scale, std::complex<double> symmetry_axis) const;
  static Pair integrate_plane(double deviation, const Integrands& integrands, Pair tolerance_scale,
                              std::complex<double> symmetry_axis);
  std::vector<double> find_breakpoints(const MixtureComponent& component, Variances noise) const;

  const Prior& assumed_prior_;
  Domain domain_;
  Field field_;       // also real if the real part represents both parts
  double scale_ = 1;  // √2 in that case, which gives the part unit power
  std::vector<MixtureComponent> true_components_, assumed_components_;
  std::vector<std::complex<double>> symmetry_axes_;  // one for each true component
};

}  // namespace haarvest
