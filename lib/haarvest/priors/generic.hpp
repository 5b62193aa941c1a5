// CRTP base that implements a prior's float and double overloads with one template each.
#pragma once

#include "haarvest/priors/prior.hpp"

namespace haarvest {

/// `Derived` defines, with the semantics documented in Prior,
///
///     template <class Real> void draw_array(Random&, std::span<Real> x) const;
///     template <class Real> double denoise_array(std::span<const Real> r, double noise_variance,
///                                                std::span<Real> estimate) const;
///
/// and bit_errors_array if it carries bits. It may define denoise_elementwise_array for speed.
template <class Derived, class Base = Prior>
class GenericPrior : public Base {
 public:
  void draw(Random& random, std::span<float> x) const override { self().draw_array(random, x); }
  void draw(Random& random, std::span<double> x) const override { self().draw_array(random, x); }

  double denoise(std::span<const float> r, double noise_variance, std::span<float> estimate) const override {
    return self().denoise_array(r, noise_variance, estimate);
  }
  double denoise(std::span<const double> r, double noise_variance,
                 std::span<double> estimate) const override {
    return self().denoise_array(r, noise_variance, estimate);
  }

  void denoise_elementwise(std::span<const float> r, std::span<const float> noise_variance, Field field,
                           std::span<float> estimate, std::span<float> variance) const override {
    self().denoise_elementwise_array(r, noise_variance, field, estimate, variance);
  }
  void denoise_elementwise(std::span<const double> r, std::span<const double> noise_variance, Field field,
                           std::span<double> estimate, std::span<double> variance) const override {
    self().denoise_elementwise_array(r, noise_variance, field, estimate, variance);
  }

  template <class Real>
  void denoise_elementwise_array(std::span<const Real> r, std::span<const Real> noise_variance, Field field,
                                 std::span<Real> estimate, std::span<Real> variance) const {
    Base::denoise_elementwise(r, noise_variance, field, estimate, variance);
  }

  std::int64_t bit_errors(std::span<const float> decision, std::span<const float> x,
                          Random& tie_break_rng) const override {
    return self().bit_errors_array(decision, x, tie_break_rng);
  }
  std::int64_t bit_errors(std::span<const double> decision, std::span<const double> x,
                          Random& tie_break_rng) const override {
    return self().bit_errors_array(decision, x, tie_break_rng);
  }

  template <class Real>
  std::int64_t bit_errors_array(std::span<const Real> /*decision*/, std::span<const Real> /*x*/,
                                Random& /*tie_break_rng*/) const {
    return 0;
  }

 private:
  friend Derived;
  template <class... Arguments>
  explicit GenericPrior(const Arguments&... arguments) : Base(arguments...) {}

  const Derived& self() const { return static_cast<const Derived&>(*this); }
};

}  // namespace haarvest
