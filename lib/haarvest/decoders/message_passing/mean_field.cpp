// Naive mean field: each input is denoised with the others' means subtracted as if they were exact. It is the
// "No SRC" curve in Kabashima's Fig. 3.
#include "haarvest/decoders/message_passing/message_passing_decoder.hpp"
#include "haarvest/decoders/requirements.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class MeanField final : public Iteration<Scalar> {
 public:
  MeanField(const Model& model, const MessagePassingOptions& /*options*/) : score_(model.outputs) {}

  // Under additive noise, r = x + β Hᴴ(y - Hx). A column has the power 1/β, so an input's own term cancels.
  MessageSummary iterate(FactorGraph<Scalar>& graph) override {
    graph.h->apply(graph.prior.mean, graph.prediction.mean);
    graph.output_denoiser.denoise(*graph.y, graph.prediction.mean, 0, score_, CurvatureFloor::if_singular);
    graph.h->adjoint(score_, graph.extrinsic.mean);
    graph.extrinsic.variance = graph.beta * graph.output_denoiser.get_noise_variance();
    axpby(1, graph.prior.mean, graph.extrinsic.variance, graph.extrinsic.mean, graph.extrinsic.mean);
    const double posterior = graph.denoise_inputs();
    return {posterior, graph.update_prior(1, 0, graph.model.inputs)};
  }

  int get_required_stable_iterations(const FactorGraph<Scalar>& /*graph*/) const override { return 1; }

 private:
  Vector<Scalar> score_;
};

std::shared_ptr<const Algorithm> make_mean_field(const Model& model) {
  require_observed_phase(model);
  return make_message_passing_algorithm<MeanField>({.access_pattern = AccessPattern::products_only},
                                                   parse_message_passing_options(model));
}

const Registration<Algorithm> mean_field({.name = "mean_field",
                                          .help = "plain mean field, with no cancellation of self-reactions",
                                          .keys = {make_start_key(), make_damping_key(0.0)},
                                          .revision = "2"},
                                         make_mean_field);

}  // namespace
}  // namespace haarvest
