// All theoretical predictions for one model.
#pragma once

#include "haarvest/theory/decoder_prediction.hpp"

namespace haarvest {

struct Prediction {
  DecoderPrediction decoder;
  double replica_mse = quiet_nan;
  double replica_ber = quiet_nan;
  double mutual_information = quiet_nan;  ///< bits per output
  double scalar_ber = quiet_nan;          ///< without interference between inputs

  /// Calls `visit(name, description, units, members...)` for each result variable except the traces.
  /// `members` lead from a Prediction to the value. MPI messages, result files and tables derive from this.
  static void for_each_variable(const auto& visit) {
    const auto decoder_member = &Prediction::decoder;
    visit("theory_mse", "predicted MSE of the decoder", "1", decoder_member, &DecoderPrediction::mse);
    visit("theory_ber", "predicted BER of the decoder", "1", decoder_member, &DecoderPrediction::ber);
    visit("theory_ser", "predicted SER of the decoder", "1", decoder_member, &DecoderPrediction::ser);
    visit("theory_aligned_nmse", "predicted NMSE after the best scaling", "1", decoder_member,
          &DecoderPrediction::aligned_nmse);
    visit("theory_note", "why theory is missing", "1", decoder_member, &DecoderPrediction::reason);
    visit("replica_mse", "Bayes-optimal MSE", "1", &Prediction::replica_mse);
    visit("replica_ber", "Bayes-optimal BER", "1", &Prediction::replica_ber);
    visit("mutual_information", "mutual information per output", "bit", &Prediction::mutual_information);
    visit("scalar_ber", "BER without interference", "1", &Prediction::scalar_ber);
  }

  void serialize(auto& archive, unsigned /*version*/) {
    for_each_variable([&](auto /*name*/, auto /*description*/, auto /*units*/, auto... members) {
      archive&((*this).*....*members);
    });
    archive & decoder.mse_trace & decoder.ber_trace;
  }
};

Prediction predict(const Model& model);

}  // namespace haarvest
