// Matrices from `matrix_file`. Trials cycle through the dataset in a random order.

#include <any>
#include <format>
#include <map>
#include <mutex>
#include <numeric>

#include "haarvest/matrices/datasets/dataset_theory.hpp"
#include "haarvest/matrices/dense_operator.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

/// Cached by fingerprint, since all grid points share the dataset and its analysis is slow.
std::shared_ptr<const DatasetTheory> get_dataset_theory(const std::shared_ptr<const Array>& array) {
  static std::mutex mutex;
  static std::map<Digest, std::shared_ptr<const DatasetTheory>> cache;
  const std::scoped_lock lock(mutex);
  if (const auto it = cache.find(array->get_fingerprint()); it != cache.end()) return it->second;
  std::erase_if(cache, [](const auto& entry) { return !entry.second->get_dataset().is_shared(); });
  return cache.emplace(array->get_fingerprint(), std::make_shared<DatasetTheory>(MatrixDataset(array)))
      .first->second;
}

/// Upper bound on the bytes of a matrix, its column-normalized form and both factorisations.
double estimate_cached_bytes(const MatrixDataset& dataset, double entry_bytes) {
  return 6 * static_cast<double>(dataset.outputs() * dataset.inputs()) * entry_bytes + 2000;
}

/// The number of matrices cached per process: as many as fit in 1e9 bytes, but at least 4.
Index get_cache_capacity(const MatrixDataset& dataset, double entry_bytes) {
  return std::min(dataset.size(),
                  std::max<Index>(4, static_cast<Index>(1e9 / estimate_cached_bytes(dataset, entry_bytes))));
}

/// The leading matrices of a dataset in one scalar type, each with its cached factorisations.
template <class Scalar>
class MatrixCache {
 public:
  explicit MatrixCache(const MatrixDataset& dataset)
      : matrices_(get_cache_capacity(dataset, sizeof(Scalar))) {}

  /// Null if `index` is beyond the cache's capacity.
  const DenseMatrix<Scalar>* find(const MatrixDataset& dataset, Index index) {
    if (index >= std::ssize(matrices_)) return nullptr;
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<DenseMatrix<Scalar>>& matrix = matrices_[index];
    if (!matrix) {
      matrix = std::make_unique<DenseMatrix<Scalar>>();
      dataset.copy_matrix(index, matrix->new_entries(dataset.outputs(), dataset.inputs()));
    }
    return matrix.get();
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<DenseMatrix<Scalar>>> matrices_;
};

// Grid points share one cache, until one needs another dataset or scalar type.
std::mutex shared_cache_mutex;
Digest shared_cache_fingerprint;
std::any shared_cache;

template <class Scalar>
std::shared_ptr<MatrixCache<Scalar>> get_cache(const MatrixDataset& dataset, const Digest& fingerprint) {
  using Pointer = std::shared_ptr<MatrixCache<Scalar>>;
  const std::scoped_lock lock(shared_cache_mutex);
  if (fingerprint != shared_cache_fingerprint || std::any_cast<Pointer>(&shared_cache) == nullptr) {
    shared_cache = std::make_shared<MatrixCache<Scalar>>(dataset);
    shared_cache_fingerprint = fingerprint;
  }
  return std::any_cast<Pointer>(shared_cache);
}

/// A uniformly random permutation of `count` indices (Fisher-Yates shuffle).
std::vector<Index> make_permutation(Index count, Random random) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (Index i = 1; i < count; ++i)
    std::swap(order[i], order[random.below(static_cast<std::uint32_t>(i + 1))]);
  return order;
}

template <class Scalar>
class DatasetOperator final : public DenseOperator<Scalar> {
 public:
  DatasetOperator(const MatrixDataset& dataset, const Digest& fingerprint, std::int64_t seed)
      : DenseOperator<Scalar>(dataset.outputs(), dataset.inputs()),
        dataset_(dataset),
        cache_(get_cache<Scalar>(dataset, fingerprint)),
        order_(make_permutation(dataset.size(), Random(digest(std::format("stack order {}", seed)), 0))) {}

  void draw(const Random& random) override {
    const Index index = order_[random.trial() % dataset_.size()];
    if (index == current_index_) return;
    current_index_ = index;
    if (const DenseMatrix<Scalar>* cached = cache_->find(dataset_, index))
      return this->attach_matrix(*cached);
    dataset_.copy_matrix(index, this->new_entries());
  }

 private:
  MatrixDataset dataset_;
  std::shared_ptr<MatrixCache<Scalar>> cache_;
  std::vector<Index> order_;
  Index current_index_ = -1;
};

class FileEnsemble final : public Ensemble {
 public:
  FileEnsemble(const Model& model, const std::string& name, const std::shared_ptr<const Array>& array)
      : fingerprint_(array->get_fingerprint()),
        theory_(get_dataset_theory(array)),
        seed_(model.options.seed) {
    const MatrixDataset& dataset = theory_->get_dataset();
    if (dataset.outputs() != model.outputs || dataset.inputs() != model.inputs) {
      throw InvalidInput(
          std::format("`matrix_file` \"{0}\" holds {5} of the shape {1} x {2} (outputs x inputs), but the "
                      "job has {3} x {4}: set `outputs` = {1} and `inputs` = {2}, or {6}",
                      name, dataset.outputs(), dataset.inputs(), model.outputs, model.inputs,
                      dataset.size() == 1 ? "a matrix" : std::format("{} matrices", dataset.size()),
                      dataset.size() == 1 ? "store the matrix transposed"
                                          : "store the stack as (matrices, outputs, inputs)"));
    }
    if (model.field == Field::real && dataset.field() == Field::complex) {
      throw InvalidInput(std::format("`matrix_file` \"{}\" is complex, but the job's `field` is real", name));
    }
  }

  std::shared_ptr<const Spectrum> spectrum() const override { return theory_->get_pooled_spectrum(); }
  bool mixes_constant_input() const override { return false; }
  LargeSystems get_large_systems(const TheoryRequirements& requirements) const override {
    return theory_->get_large_systems(requirements);
  }
  DiscreteDistribution get_column_powers() const override { return theory_->get_column_powers(); }

  double memory(const Usage& usage) const override {
    const MatrixDataset& dataset = theory_->get_dataset();
    const double entry = get_entry_bytes(usage.field, usage.precision);
    // In addition to the cache, theory factorises one matrix at a time in double precision.
    return static_cast<double>(get_cache_capacity(dataset, entry)) * estimate_cached_bytes(dataset, entry) +
           dense_operator_memory(dataset.outputs(), dataset.inputs(),
                                 {dataset.field(), Precision::float64, true, true, 0});
  }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    return make_any<Operator, DatasetOperator>(usage.field, usage.precision, theory_->get_dataset(),
                                               fingerprint_, seed_);
  }

 private:
  Digest fingerprint_;
  std::shared_ptr<const DatasetTheory> theory_;
  std::int64_t seed_;
};

const Registration<Ensemble> file(
    {.name = "file",
     .help = "your own matrices, from a file",
     .keys =
         {{.name = "matrix_file",
           .kind = Key::Kind::matrix_file,
           .help =
               R"("FILE" or "FILE:NAME": one matrix (outputs x inputs) or a stack, in HDF5, MAT, NPY, NPZ or text)",
           .required = true}},
     .revision = "2"},
    [](const Model& model) {
      return std::make_shared<FileEnsemble>(model, model.parameters.get_string("matrix_file"),
                                            model.parameters.get_array("matrix_file"));
    });

}  // namespace
}  // namespace haarvest
