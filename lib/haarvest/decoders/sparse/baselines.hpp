// The model requirements of `lasso`, `omp` and `oracle`.
#pragma once

#include <format>

#include "haarvest/decoders/decoder.hpp"

namespace haarvest {

/// Throws InvalidInput unless the assumed channel is additive Gaussian and the prior carries no bits.
inline void require_sparse_linear_model(const Model& model) {
  const std::string& decoder = model.decoder_name;
  if (!model.channel->is_awgn()) {
    throw InvalidInput(
        std::format("`decoder` = \"{}\" requires additive noise, but `channel` = \"{}\": choose another "
                    "decoder, or set `assumed_channel` = \"awgn\" to use it with a mismatched model",
                    decoder, model.channel_name));
  }
  if (model.prior->bits() > 0) {
    throw InvalidInput(std::format(
        "`decoder` = \"{}\" requires a sparse x, but `prior` = \"{}\" is a constellation without zeros",
        decoder, model.prior_name));
  }
}

}  // namespace haarvest
