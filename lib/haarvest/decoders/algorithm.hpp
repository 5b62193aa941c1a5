// A decoding algorithm, configured for one model. It makes decoders and declares what they need.
#pragma once

#include <optional>

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/theory/decoder_prediction.hpp"

namespace haarvest {

template <class Scalar>
class Decoder;

/// What a decoder is given about x itself, beyond its prior.
enum class SideInformationKind { none, nonzero_count, support };

struct DecoderTraits {
  /// The large-system prediction, if one is known.
  std::function<DecoderPrediction(const Model&)> forecast = {};
  /// False if the first iteration is the result.
  bool iterative = true;
  /// True if, under additive Gaussian noise, rotating y and the rows of H together changes nothing. That
  /// rotation is then skipped, which halves the cost of a lazy matrix.
  bool rotation_invariant = false;
  SideInformationKind side_information = SideInformationKind::none;
  /// True if it reads every entry of H, so that lazy sampling gains nothing.
  bool reads_entries = false;
  /// Under `arithmetic = "auto"`, a smaller noise variance selects double precision. Rounding in single
  /// precision acts as noise near -125 dB, and must stay far below the true noise.
  double min_float_noise_variance = 1e-6;
  /// An upper bound on the products with H or its adjoint per iteration, averaged over a trial.
  Index products_per_iteration = 2;
  /// Lets a lazy matrix take a cheaper form, if the decoder is also rotation invariant.
  AccessPattern access_pattern = AccessPattern::any;
  /// Set only for an adaptive variant: the revision of what it adds to the published algorithm.
  std::optional<int> adaptive_revision = {};
};

class Algorithm {
 public:
  explicit Algorithm(DecoderTraits declared) : traits(std::move(declared)) {}
  virtual ~Algorithm() = default;

  /// `model` must outlive the decoder. A DetectorAlgorithm and a BatchAlgorithm have other factories.
  virtual AnyScalar<Decoder> make_decoder(const Model& model, Precision /*precision*/) const {
    throw std::logic_error("decoder \"" + model.decoder_name + "\" has no per-trial interface");
  }

  const DecoderTraits traits;
};

inline Index get_iteration_limit(const Model& model) {
  return model.algorithm->traits.iterative ? model.options.max_iterations : 1;
}

}  // namespace haarvest
