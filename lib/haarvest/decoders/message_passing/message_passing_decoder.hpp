// Composes a Decoder of a FactorGraph, one algorithm's Iteration and, for an adaptive variant, a
// StepController.
#pragma once

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/decoders/message_passing/factor_graph.hpp"
#include "haarvest/decoders/message_passing/options.hpp"

namespace haarvest {

template <class Scalar>
using IterationFactory = std::unique_ptr<Iteration<Scalar>> (*)(const Model&, const MessagePassingOptions&);
using IterationFactories =
    std::tuple<IterationFactory<float>, IterationFactory<double>, IterationFactory<std::complex<float>>,
               IterationFactory<std::complex<double>>>;

std::shared_ptr<const Algorithm> make_message_passing_algorithm(DecoderTraits traits,
                                                                const MessagePassingOptions& options,
                                                                const IterationFactories& factories);

/// The algorithm whose iteration is `Concrete<Scalar>(model, options)`.
template <template <class> class Concrete>
std::shared_ptr<const Algorithm> make_message_passing_algorithm(DecoderTraits traits,
                                                                const MessagePassingOptions& options) {
  IterationFactories factories;
  const auto set_factory = []<class Scalar>(IterationFactory<Scalar>& factory) {
    factory = [](const Model& model,
                 const MessagePassingOptions& given) -> std::unique_ptr<Iteration<Scalar>> {
      return std::make_unique<Concrete<Scalar>>(model, given);
    };
  };
  std::apply([&](auto&... each) { (set_factory(each), ...); }, factories);
  return make_message_passing_algorithm(std::move(traits), options, factories);
}

}  // namespace haarvest
