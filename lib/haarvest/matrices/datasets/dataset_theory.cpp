#include "haarvest/matrices/datasets/dataset_theory.hpp"

#include <format>
#include <numeric>

#include "haarvest/matrices/datasets/randomness.hpp"

namespace haarvest {
namespace {

/// Whether `test` holds for every matrix, in double precision. Stops at the first failure.
bool holds_for_all(const MatrixDataset& dataset, auto test) {
  const auto test_all = [&]<class Scalar>(DenseMatrix<Scalar>&& matrix) {
    for (Index index = 0; index < dataset.size(); ++index) {
      dataset.copy_matrix(index, matrix.new_entries(dataset.outputs(), dataset.inputs()));
      if (!test(std::as_const(matrix))) return false;
    }
    return true;
  };
  return dataset.field() == Field::real ? test_all(DenseMatrix<double>())
                                        : test_all(DenseMatrix<std::complex<double>>());
}

/// tr HᴴH / outputs
double compute_power(const auto& matrix) {
  return squared_norm(matrix.get_entries()) / static_cast<double>(matrix.get_entries().rows());
}

/// One matrix as H₀ diag(a), before its distributions are condensed.
struct MatrixStatistics {
  MatrixStatistics(const auto& matrix, const auto& core)
      : eigenvalues(core.get_factorisation().compute_eigenvalues()),
        lattice_spacing(2 * find_common_step(as_real_span(matrix.get_entries()))) {
    const double unit = compute_power(core);
    for (double& eigenvalue : eigenvalues) eigenvalue /= unit;
    for (const double gain : core.get_column_scales()) {
      if (gain > 0) powers.push_back(gain * gain);
    }
    if (core.get_column_scales().empty()) powers.assign(core.get_nonzero_column_count(), unit);

    const auto column_count = static_cast<double>(powers.size());
    const auto compute_mean_log = [&](const std::vector<double>& values, double offset) {
      const auto term = [&](double value) { return std::log(offset + value); };
      return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{}, term) / std::ssize(values);
    };
    features = {std::log(compute_power(matrix)), compute_mean_log(powers, 0),
                compute_mean_log(eigenvalues, 0.01), std::log(column_count)};
  }

  std::vector<double> eigenvalues;  ///< of H₀
  std::vector<double> powers;       ///< a² of the nonzero columns
  double lattice_spacing;           ///< the largest possible, as for a Hadamard matrix
  /// Each changes the inputs' log SNR with a slope of about 1.
  std::array<double, 4> features;
};

/// Matrices that share a large system, and their feature of largest variance.
struct Cluster {
  explicit Cluster(std::span<MatrixStatistics> matrices) : members(matrices) {
    for (std::size_t k = 0; k < members.front().features.size(); ++k) {
      double mean = 0, squares = 0;
      for (const MatrixStatistics& member : members)
        mean += member.features[k] / static_cast<double>(members.size());
      for (const MatrixStatistics& member : members) squares += std::norm(member.features[k] - mean);
      if (squares > scatter) std::tie(feature, centroid, scatter) = std::tuple(k, mean, squares);
    }
  }

  std::span<MatrixStatistics> members;
  std::size_t feature = 0;
  double centroid = 0, scatter = 0;
};

/// Divisive clustering: repeatedly splits the cluster of largest scatter at its centroid.
std::vector<Cluster> cluster_matrices(std::span<MatrixStatistics> matrices) {
  std::vector<Cluster> clusters = {Cluster(matrices)};
  while (clusters.size() < DatasetTheory::max_systems) {
    Cluster& widest = *std::ranges::max_element(clusters, {}, &Cluster::scatter);
    if (widest.scatter < 1e-14) break;
    const auto is_below = [&](const auto& member) {
      return member.features[widest.feature] < widest.centroid;
    };
    const auto boundary = std::partition(widest.members.begin(), widest.members.end(), is_below);
    const Cluster upper({boundary, widest.members.end()});
    widest = Cluster({widest.members.begin(), boundary});
    clusters.push_back(upper);
  }
  return clusters;
}

LargeSystem pool_cluster(std::span<const MatrixStatistics> members, const MatrixDataset& dataset) {
  std::vector<double> eigenvalues;
  DiscreteDistribution powers;
  double lattice_spacing = 0;
  for (const MatrixStatistics& member : members) {
    eigenvalues.append_range(member.eigenvalues);
    for (const double power : member.powers) powers.push_back({power, 1});
    lattice_spacing = std::max(lattice_spacing, member.lattice_spacing);
  }
  const auto count = static_cast<double>(members.size()), total_columns = static_cast<double>(powers.size());
  for (WeightedPoint& power : powers) power.weight /= total_columns;
  return {.spectrum = make_eigenvalue_spectrum(total_columns / count / static_cast<double>(dataset.outputs()),
                                               eigenvalues),
          .powers = condense_powers(std::move(powers)),
          .nonzero_column_fraction = total_columns / count / static_cast<double>(dataset.inputs()),
          .weight = count / static_cast<double>(dataset.size()),
          .lattice_spacing = lattice_spacing};
}

}  // namespace

std::shared_ptr<const Spectrum> DatasetTheory::get_pooled_spectrum() const {
  const std::scoped_lock lock(mutex_);
  if (pooled_spectrum_) return pooled_spectrum_;
  std::vector<double> eigenvalues;
  holds_for_all(dataset_, [&](const auto& matrix) {
    eigenvalues.append_range(matrix.get_factorisation().compute_eigenvalues());
    return true;
  });
  const double beta = static_cast<double>(dataset_.inputs()) / static_cast<double>(dataset_.outputs());
  return pooled_spectrum_ = make_eigenvalue_spectrum(beta, eigenvalues);
}

DiscreteDistribution DatasetTheory::get_column_powers() const {
  const std::scoped_lock lock(mutex_);
  if (!column_powers_.empty()) return column_powers_;
  const double beta = static_cast<double>(dataset_.inputs()) / static_cast<double>(dataset_.outputs());
  const double weight = 1 / static_cast<double>(dataset_.size() * dataset_.inputs());
  DiscreteDistribution powers;
  holds_for_all(dataset_, [&](const auto& matrix) {
    for (const auto& column : matrix.get_entries().colwise())
      powers.push_back({beta * squared_norm(column), weight});
    return true;
  });
  return column_powers_ = condense_powers(std::move(powers));
}

DatasetTheory::Analysis DatasetTheory::analyze(bool normalize) const {
  Analysis analysis;
  std::vector<MatrixStatistics> statistics;
  const auto find_violation = [&](const auto& matrix, const auto& core) -> const char* {
    if (core.get_nonzero_column_count() < min_inputs || dataset_.outputs() < min_outputs ||
        compute_power(matrix) == 0) {
      return "is too small for the randomness tests that the theory needs";
    }
    if (!normalize && !RandomnessTests{core}.has_equal_column_powers())
      return "has unequal column norms, which this decoder does not normalize";
    return RandomnessTests{core}.mixes_inputs() ? nullptr : "has correlated or structured columns";
  };
  const bool holds = holds_for_all(dataset_, [&](const auto& matrix) {
    const auto& core = normalize ? matrix.normalize_columns() : matrix;
    if (const char* violation = find_violation(matrix, core)) {
      analysis.systems.reason = std::format("{} matrix {}", dataset_.size() == 1 ? "the" : "a", violation);
      return false;
    }
    analysis.mixes_phases = analysis.mixes_phases && RandomnessTests{core}.mixes_phases();
    statistics.emplace_back(matrix, core);
    return true;
  });
  if (!holds) return analysis;
  for (const Cluster& cluster : cluster_matrices(statistics))
    analysis.systems.systems.push_back(pool_cluster(cluster.members, dataset_));
  return analysis;
}

LargeSystems DatasetTheory::get_large_systems(const TheoryRequirements& requirements) const {
  const std::scoped_lock lock(mutex_);
  const bool normalize = requirements.scaling == ColumnScaling::measured;
  std::optional<Analysis>& cached = normalize ? normalized_ : unnormalized_;
  if (!cached) cached = analyze(normalize);
  if (cached->systems.systems.empty()) return cached->systems;
  if (requirements.noncircular && !cached->mixes_phases) return {.reason = unmixed_phases_reason};
  if (!requirements.nonlinear_channel) return cached->systems;

  if (requirements.nonzero_mean)
    return {.reason = "a nonzero prior mean may give outputs that are not identically distributed"};
  // A channel's theory assumes output power 1. The power of a random matrix has deviation √(2/entries).
  const double tolerance =
      0.02 + 5 * std::sqrt(2 / static_cast<double>(dataset_.outputs() * dataset_.inputs()));
  if (!outputs_are_iid_) {
    outputs_are_iid_ = holds_for_all(dataset_, [&](const auto& matrix) {
      return std::abs(compute_power(matrix) - 1) <= tolerance && RandomnessTests{matrix}.mixes_outputs();
    });
  }
  if (!*outputs_are_iid_)
    return {.reason = "this channel's theory needs identically distributed outputs that mix many inputs"};
  return cached->systems;
}

}  // namespace haarvest
