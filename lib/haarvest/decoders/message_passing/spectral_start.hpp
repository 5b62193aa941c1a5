// The first estimate if y does not depend on the phase of x. The prior mean would be a fixed point there.
#pragma once

#include "haarvest/decoders/message_passing/factor_graph.hpp"

namespace haarvest {

template <class Scalar>
class SpectralStart {
 public:
  /// Before each trial. A restart within a trial reuses the direction.
  void reset() { direction_.resize(0); }
  void write_extrinsic(FactorGraph<Scalar>& graph);

  /// A restart often follows from a phase that does not fit a complex constellation. The phase is then found
  /// better from the extrinsic message of least variance so far, which this keeps.
  void record_extrinsic(const GaussianMessage<Scalar>& extrinsic) {
    if (!complex_constellation_ || extrinsic.variance >= min_variance_) return;
    min_variance_ = extrinsic.variance;
    direction_ = extrinsic.mean;
  }

 private:
  Vector<Scalar> direction_;
  bool complex_constellation_ = false;  // false also if this start is not in use
  double min_variance_ = infinity;
};

}  // namespace haarvest
