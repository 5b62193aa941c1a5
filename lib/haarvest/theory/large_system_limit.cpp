#include "haarvest/theory/large_system_limit.hpp"

#include "haarvest/channels/channel.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/priors/circularity.hpp"

namespace haarvest {

LargeSystems get_large_systems(const Model& model, ColumnScaling scaling) {
  const auto either_prior = [&](auto test) {
    return test(*model.prior) || (!model.matched && test(*model.assumed.prior));
  };
  return model.ensemble->get_large_systems(
      {.scaling = scaling,
       .nonlinear_channel = !model.channel->is_awgn(),
       .nonzero_mean = either_prior([](const Prior& prior) { return std::norm(prior.mean()) >= 1e-12; }),
       .noncircular = either_prior([&](const Prior& prior) {
         return classify_circularity(prior, model.field) != Circularity::circular;
       })});
}

}  // namespace haarvest
