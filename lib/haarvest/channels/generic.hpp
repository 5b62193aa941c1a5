// CRTP base that implements a channel's float and double overloads with one template each.
#pragma once

#include "haarvest/channels/channel.hpp"

namespace haarvest {

/// `Derived` defines, with the semantics documented in Channel,
///
///     template <class Real> void transmit_array(Random&, std::span<const Real> z, std::span<Real> y) const;
///     template <class Real> double score_array(std::span<const Real> y, std::span<const Real> mean,
///                                              double variance, std::span<Real> score) const;
template <class Derived>
class GenericChannel : public Channel {
 public:
  void transmit(Random& random, std::span<const float> z, std::span<float> y) const override {
    self().transmit_array(random, z, y);
  }
  void transmit(Random& random, std::span<const double> z, std::span<double> y) const override {
    self().transmit_array(random, z, y);
  }

  double score(std::span<const float> y, std::span<const float> mean, double variance,
               std::span<float> score) const override {
    return self().score_array(y, mean, variance, score);
  }
  double score(std::span<const double> y, std::span<const double> mean, double variance,
               std::span<double> score) const override {
    return self().score_array(y, mean, variance, score);
  }

 private:
  friend Derived;
  GenericChannel() = default;

  const Derived& self() const { return static_cast<const Derived&>(*this); }
};

}  // namespace haarvest
