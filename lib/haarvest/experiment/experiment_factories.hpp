// The three ways to feed trials to the driver, among which make_experiment chooses.
#pragma once

#include "haarvest/experiment/experiment.hpp"

namespace haarvest {

/// H as an Operator, for a Decoder.
std::unique_ptr<Experiment> make_serial_experiment(const Model& model, const Usage& usage);

/// The entries of H with a trial in each SIMD lane, for a Detector.
std::unique_ptr<Experiment> make_lane_experiment(const Model& model, const Usage& usage);

/// Batches of trials as arrays, for a BatchAlgorithm.
std::unique_ptr<Experiment> make_batch_experiment(const Model& model, const Usage& usage);

/// The replay of the only trial in `batch`.
Replay make_replay(TrialBatch batch, Array estimate, const TrialResult& result);

}  // namespace haarvest
