// The statistics of a dataset that theory needs. Each is computed on first use and cached.
#pragma once

#include <mutex>
#include <optional>

#include "haarvest/matrices/datasets/matrix_dataset.hpp"
#include "haarvest/matrices/large_system.hpp"

namespace haarvest {

class DatasetTheory {
 public:
  explicit DatasetTheory(MatrixDataset dataset) : dataset_(std::move(dataset)) {}

  const MatrixDataset& get_dataset() const { return dataset_; }

  /// The eigenvalues of all matrices, pooled. Valid only for a linear functional of the spectrum, such as the
  /// MSE of a linear estimate, for which it is exact.
  std::shared_ptr<const Spectrum> get_pooled_spectrum() const;
  /// The distribution of the squared column norm over all matrices, normalized to mean 1.
  DiscreteDistribution get_column_powers() const;

  /// One system per matrix, if all pass RandomnessTests. Beyond `max_systems` matrices, one per cluster.
  LargeSystems get_large_systems(const TheoryRequirements& requirements) const;

  static constexpr std::size_t max_systems = 128;
  /// With fewer nonzero columns or outputs, the tests have too little statistical power.
  static constexpr Index min_inputs = 48, min_outputs = 24;

 private:
  struct Analysis {
    LargeSystems systems;
    bool mixes_phases = true;
  };

  Analysis analyze(bool normalize) const;

  MatrixDataset dataset_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Spectrum> pooled_spectrum_;
  mutable DiscreteDistribution column_powers_;
  mutable std::optional<Analysis> normalized_, unnormalized_;
  mutable std::optional<bool> outputs_are_iid_;
};

}  // namespace haarvest
