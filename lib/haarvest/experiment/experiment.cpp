#include "haarvest/experiment/experiment.hpp"

#include <algorithm>

#include "haarvest/decoders/batch_algorithm.hpp"
#include "haarvest/detectors/detector.hpp"
#include "haarvest/experiment/draw.hpp"
#include "haarvest/experiment/experiment_factories.hpp"
#include "haarvest/experiment/operator_options.hpp"

namespace haarvest {

std::unique_ptr<Experiment> make_experiment(const Model& model) {
  const Usage usage = make_usage(model);
  if (dynamic_cast<const BatchAlgorithm*>(model.algorithm.get()) != nullptr)
    return make_batch_experiment(model, usage);
  if (has_detector(model)) return make_lane_experiment(model, usage);
  return make_serial_experiment(model, usage);
}

Replay make_replay(TrialBatch batch, Array estimate, const TrialResult& result) {
  for (Array* array : {&batch.matrices, &batch.x, &batch.y}) array->shape.erase(array->shape.begin());
  return {std::move(batch.matrices), std::move(batch.x), std::move(batch.y), std::move(estimate), result,
          batch.noise_variance};
}

TrialBatch draw_batch(const Model& model, std::int64_t first, Index count) {
  TrialBatch batch = allocate_batch(model, count);
  const Usage usage = make_usage(model);
  if (usage.dense) {
    dispatch_scalar(usage.field, usage.precision, [&]<class Scalar>() {
      Draw<Scalar> draw(model, usage);
      for (Index index = 0; index < count; ++index) {
        draw.select_trial(first + index);
        draw.write_to_batch(batch, index);
      }
    });
    return batch;
  }
  // A lazy matrix is drawn along the directions that the decoder takes, so the decoder must run.
  const std::unique_ptr<Experiment> experiment = make_experiment(model);
  for (Index index = 0; index < count; ++index) {
    const Replay trial = experiment->replay(first + index);
    const auto insert = [index](const Array& single, Array& all) {
      std::ranges::copy(single.values, all.values.begin() + index * std::ssize(single.values));
    };
    insert(trial.matrix, batch.matrices);
    insert(trial.x, batch.x);
    insert(trial.y, batch.y);
  }
  return batch;
}

}  // namespace haarvest
