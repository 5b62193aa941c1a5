// The message updates that `tap` and `amp` share. They differ only in their Onsager coefficients.
//
// Equation numbers are those of Fig. 1 in Kabashima's paper, whose m_x and χx are here the prior message, and
// whose m_u is the score.
#pragma once

#include "haarvest/decoders/message_passing/message_passing_decoder.hpp"

namespace haarvest {

template <class Scalar>
struct OnsagerMessages {
  /// A score that lags as much as the mean cancels each input's self-interference too late, and single inputs
  /// then oscillate. Hence the fourth power.
  OnsagerMessages(const Model& model, const MessagePassingOptions& options)
      : score(model.outputs),
        new_score(model.outputs),
        score_damping(std::pow(options.get_fixed_damping().value_or(0), 4)) {}

  void start() {
    score.setZero();
    precision = 0;
  }

  /// (43) and (32), with χ̂u as the `onsager_coefficient`.
  void predict_outputs(FactorGraph<Scalar>& graph, double onsager_coefficient) const {
    graph.h->apply(graph.prior.mean, graph.prediction.mean);
    axpby(1, graph.prediction.mean, -onsager_coefficient, score, graph.prediction.mean);
    graph.prediction.variance = onsager_coefficient;
  }

  /// (33) and (36). Writes `new_score`.
  auto denoise_outputs(const FactorGraph<Scalar>& graph) {
    return graph.output_denoiser.denoise(*graph.y, graph.prediction.mean, graph.prediction.variance,
                                         new_score);
  }

  /// Damps towards `new_score` and `new_precision`. Returns MessageSummary::output_change.
  double update_score(const FactorGraph<Scalar>& graph, double new_precision) {
    const double weight = graph.first ? 0 : score_damping;
    const double variance = graph.prediction.variance + graph.output_denoiser.get_noise_variance();
    precision = weight * precision + (1 - weight) * new_precision;
    return graph.update_output_message(score, new_score, weight, variance, variance);
  }

  /// (35) and (40).
  void compute_extrinsic(FactorGraph<Scalar>& graph, const Vector<Scalar>& output_score) const {
    graph.h->adjoint(output_score, graph.extrinsic.mean);
    axpby(1, graph.prior.mean, 1 / precision, graph.extrinsic.mean, graph.extrinsic.mean);
    graph.extrinsic.variance = 1 / precision;
  }

  Vector<Scalar> score, new_score;
  double precision = 0;  ///< χ̂x, of the extrinsic message
  double score_damping;
};

}  // namespace haarvest
