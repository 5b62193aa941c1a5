// A decoder of one trial at a time. It sees H, y and the assumed model, never x. It only iterates: the
// TerminationMonitor decides convergence and divergence.
//
// One decoder serves many trials, so it allocates its vectors in its constructor.
#pragma once

#include "haarvest/channels/channel.hpp"
#include "haarvest/decoders/algorithm.hpp"
#include "haarvest/matrices/operator.hpp"
#include "haarvest/priors/prior.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/statistics/trial_result.hpp"

namespace haarvest {

/// Only what DecoderTraits::side_information requests is filled in.
struct SideInformation {
  Index nonzero_count = 0;
  std::vector<Index> support = {};  ///< ascending
};

/// What the convergence test needs beyond the change of the estimate.
struct ConvergenceState {
  double step_size = 1;  ///< 1 - damping
  /// The undamped squared step of the other messages over their variance. It too must be below `tolerance`.
  double message_change = 0;
  /// Two if the decoder has other state, which can change while the estimate does not.
  int required_stable_iterations = 2;
  bool finished = false;  ///< converged by the decoder's own test
};

template <class Scalar>
class Decoder {
 public:
  explicit Decoder(const Model& model) : model_(model), estimate_(model.inputs) {}
  virtual ~Decoder() = default;

  /// Called before `start`.
  virtual void set_side_information(const SideInformation& /*information*/) {}

  /// Begins a trial, and initialises the estimate.
  virtual void start(Operator<Scalar>& h, const Vector<Scalar>& y) = 0;

  /// Updates the estimate, and returns the decoder's own estimate of its MSE. NaN counts as divergence.
  virtual double iterate(Operator<Scalar>& h, const Vector<Scalar>& y) = 0;

  virtual ConvergenceState get_convergence_state() const { return {}; }

  const Vector<Scalar>& get_estimate() const { return estimate_; }

  /// Hard decisions are the symbols nearest to this vector, which is ideally an unbiased estimate.
  virtual const Vector<Scalar>& get_decision_statistic() const { return estimate_; }

  /// Appends what the decoder learned or chose in this trial. The mean of each becomes a result variable.
  virtual void report(std::vector<Diagnostic>& /*diagnostics*/) const {}

  // For soft outputs, after the last iteration. Each is empty if the decoder does not have it.
  /// The error variance of each entry of the decision statistic.
  virtual Vector<double> get_decision_variances() const { return {}; }
  /// The posterior probability of each symbol (row) at each input (column). It replaces the variances.
  virtual Matrix<double> get_symbol_probabilities() const { return {}; }
  virtual std::vector<MixtureComponent> get_learned_prior() const { return {}; }

 protected:
  const Model& model_;
  Vector<Scalar> estimate_;
};

/// The algorithm whose decoder is `Concrete<Scalar>(model, options...)`.
template <template <class> class Concrete, class... Options>
std::shared_ptr<const Algorithm> make_serial_algorithm(DecoderTraits traits, const Options&... options) {
  struct SerialAlgorithm final : Algorithm {
    using Algorithm::Algorithm;
    AnyScalar<Decoder> make_decoder(const Model& model, Precision precision) const override {
      return factory(model, precision);
    }
    std::function<AnyScalar<Decoder>(const Model&, Precision)> factory;
  };
  const auto result = std::make_shared<SerialAlgorithm>(std::move(traits));
  result->factory = [=](const Model& model, Precision precision) {
    return make_any<Decoder, Concrete>(model.field, precision, model, options...);
  };
  return result;
}

/// The factory that a Registration<Algorithm> takes, for a decoder `Concrete<Scalar>(model)`.
template <template <class> class Concrete>
auto algorithm(DecoderTraits traits = {}) {
  return [instance = make_serial_algorithm<Concrete>(std::move(traits))](const Model&) { return instance; };
}

}  // namespace haarvest
