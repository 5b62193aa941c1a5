// H = U diag(s) Vᴴ with Haar U and V and fixed singular values s. Equal ones make it WBES.

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "haarvest/matrices/dense/dense_haar.hpp"
#include "haarvest/matrices/dense_operator.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/matrices/lazy/lazy_operator.hpp"
#include "haarvest/numeric/simd.hpp"
#include "haarvest/numeric/types.hpp"
#include "haarvest/random/random.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

using P = simd::Pack<float>;
using Entry = simd::Pair<P>;  // the real field leaves `im` at 0, and the compiler drops it

/// A view of one pack of a group of small matrices, one per lane. Strides are in entries.
template <Field field>
struct MatrixPack {
  float* first;
  Index row_stride, column_stride;

  float* at(Index row, Index column) const {
    return first + (row * row_stride + column * column_stride) * get_dimensions(field) * group_size;
  }
  Entry get(Index row, Index column) const {
    return {step.load(at(row, column)),
            field == Field::complex ? step.load(at(row, column) + group_size) : P{}};
  }
  void set(Index row, Index column, Entry value) const {
    step.store(at(row, column), value.re);
    if (field == Field::complex) step.store(at(row, column) + group_size, value.im);
  }
  /// sum + a·b
  static Entry add_product(Entry sum, Entry a, Entry b) {
    if (field == Field::real) return {sum.re + a.re * b.re, P{}};
    return {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
  }

  /// Gram-Schmidt with one reorthogonalisation, which maps Gaussian columns to Haar ones.
  void orthonormalise(Index rows, Index columns) const {
    for (Index column = 0; column < columns; ++column) {
      for (Index pass = 0; pass < 2 * column; ++pass) {
        const Index previous = pass < column ? pass : pass - column;
        Entry overlap{};
        for (Index row = 0; row < rows; ++row) {
          const Entry basis_entry = get(row, previous);
          overlap = add_product(overlap, {-basis_entry.re, basis_entry.im}, get(row, column));
        }
        for (Index row = 0; row < rows; ++row) {
          set(row, column, add_product(get(row, column), overlap, get(row, previous)));
        }
      }
      P power = simd::broadcast(1e-30F);
      for (Index row = 0; row < rows; ++row) {
        const Entry entry = get(row, column);
        power += entry.re * entry.re + entry.im * entry.im;
      }
      scale(rows, column, 1 / simd::sqrt(power));
    }
  }

  void scale(Index rows, Index column, P factor) const {
    for (Index row = 0; row < rows; ++row) {
      const Entry entry = get(row, column);
      set(row, column, {factor * entry.re, factor * entry.im});
    }
  }

  static constexpr simd::Step<float, true> step{0, simd::lanes<float>};
};

/// U diag(singular_values) Vᴴ with Haar U and V, in the layout of Ensemble::draw_group. There are
/// min(outputs, inputs) values, in descending order.
template <Field field>
void draw_haar_group(Random random, Index outputs, Index inputs, std::span<const double> values,
                     std::span<float> entries) {
  const Index rank = std::ssize(values), length = std::max(outputs, inputs);
  // With equal singular values, the Haar matrix of the longer side absorbs that of the shorter.
  const bool equal = values.front() == values.back();
  std::vector<float> square(equal ? 0 : rank * rank * get_dimensions(field) * group_size);
  random.normal(entries);
  if (!equal) random.normal(square);

  std::vector<Entry> old_row(equal ? 0 : rank);
  for (Index lane = 0; lane < group_size; lane += simd::lanes<float>) {
    // H or its transpose, whichever is tall.
    const MatrixPack<field> tall = outputs >= inputs ? MatrixPack<field>{&entries[lane], 1, outputs}
                                                     : MatrixPack<field>{&entries[lane], outputs, 1};
    tall.orthonormalise(length, rank);
    for (Index column = 0; column < rank; ++column) {
      tall.scale(length, column, simd::broadcast(static_cast<float>(values[column])));
    }
    if (equal) continue;

    const MatrixPack<field> rotation{&square[lane], 1, rank};
    rotation.orthonormalise(rank, rank);
    for (Index row = 0; row < length; ++row) {
      for (Index k = 0; k < rank; ++k) old_row[k] = tall.get(row, k);
      for (Index column = 0; column < rank; ++column) {
        Entry sum{};
        for (Index k = 0; k < rank; ++k)
          sum = MatrixPack<field>::add_product(sum, old_row[k], rotation.get(k, column));
        tall.set(row, column, sum);
      }
    }
  }
}

template <class Scalar>
class DenseHaarOperator final : public DenseOperator<Scalar> {
 public:
  DenseHaarOperator(Index outputs, Index inputs, std::vector<double> singular_values)
      : DenseOperator<Scalar>(outputs, inputs), singular_values_(std::move(singular_values)) {}

  void draw(const Random& random) override {
    Random stream = random.stream(first_matrix_purpose);
    this->new_entries() = DenseHaar<Scalar>::draw_with_singular_values(stream, this->outputs(),
                                                                       this->inputs(), singular_values_);
  }

 private:
  std::vector<double> singular_values_;
};

class Haar final : public Ensemble {
 public:
  /// The singular values are resampled from `list` or, if it is null, geometric with range `condition`.
  Haar(const Model& model, double condition, std::shared_ptr<const Array> list = nullptr)
      : outputs_(model.outputs),
        inputs_(model.inputs),
        beta_(model.beta),
        condition_(condition),
        list_(std::move(list)) {}

  std::shared_ptr<const Spectrum> spectrum() const override {
    return list_ ? make_singular_value_spectrum(beta_, list_->values)
                 : make_geometric_spectrum(beta_, condition_);
  }

  double get_condition_number() const override { return condition_; }

  double memory(const Usage& usage) const override {
    return usage.dense ? dense_operator_memory(outputs_, inputs_, usage)
                       : estimate_lazy_operator_memory(outputs_, inputs_, !list_ && condition_ == 1, usage);
  }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    const std::vector<double> values = compute_singular_values();
    if (usage.dense)
      return make_any<Operator, DenseHaarOperator>(usage.field, usage.precision, outputs_, inputs_, values);
    return make_lazy_operator(outputs_, inputs_, Core{values}, usage);
  }

  /// Groups are in single precision, whose rounding would perturb small or zero singular values.
  bool draws_groups() const override { return !list_ && condition_ <= 1e3; }

  void draw_group(const Random& random, Field field, std::span<float> entries) const override {
    const auto draw = field == Field::real ? draw_haar_group<Field::real> : draw_haar_group<Field::complex>;
    draw(random.stream(first_matrix_purpose), outputs_, inputs_, compute_singular_values(), entries);
  }

 private:
  std::vector<double> compute_singular_values() const {
    const Index rank = std::min(outputs_, inputs_);
    std::vector<double> values = list_ ? resample(list_->values, rank) : make_geometric_sequence(rank);
    const double power = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    for (double& value : values) value *= std::sqrt(static_cast<double>(outputs_) / power);
    return values;
  }

  std::vector<double> make_geometric_sequence(Index count) const {
    std::vector<double> values(count, 1);
    for (Index i = 1; i < count; ++i) {
      values[i] = std::pow(condition_, -static_cast<double>(i) / static_cast<double>(count - 1));
    }
    return values;
  }

  /// The r.m.s. of `count` equal slices of the sorted `list`. Unlike quantiles, it preserves outliers' power.
  static std::vector<double> resample(std::vector<double> list, Index count) {
    std::ranges::sort(list, std::greater{});
    const Index length = std::ssize(list);
    std::vector<double> values(count);
    // In units of 1/(count·length), a slice has width `length` and an element of `list` width `count`.
    for (Index position = 0; position < count * length;) {
      const Index slice = position / length, index = position / count;
      const Index end = std::min((slice + 1) * length, (index + 1) * count);
      values[slice] += static_cast<double>(end - position) * std::pow(list[index] / list[0], 2);
      position = end;
    }
    for (double& value : values) value = std::sqrt(value);
    return values;
  }

  Index outputs_, inputs_;
  double beta_;
  double condition_;
  std::shared_ptr<const Array> list_;
};

std::shared_ptr<const Ensemble> make_haar(const Model& model) {
  const double condition = model.parameters.real("condition");
  if (!model.parameters.has("singular_values")) return std::make_shared<Haar>(model, condition);
  if (condition != 1) throw InvalidInput("`condition` and `singular_values` both set the spectrum: keep one");

  const std::shared_ptr<const Array>& list = model.parameters.get_array("singular_values");
  double smallest = infinity, largest = 0;
  for (const double value : list->values) {
    if (value < 0 || !std::isfinite(value)) {
      throw InvalidInput("`singular_values` must be finite and not negative, but one is " + to_string(value));
    }
    largest = std::max(largest, value);
    if (value > 0) smallest = std::min(smallest, value);
  }
  if (largest == 0) throw InvalidInput("`singular_values` must hold at least one value above 0");
  return std::make_shared<Haar>(model, largest / smallest, list);
}

const Registration<Ensemble> wbes({.name = "wbes",
                                   .help = "Welch-bound-equality sequences: Haar, with equal singular values",
                                   .revision = "2"},
                                  [](const Model& model) { return std::make_shared<Haar>(model, 1); });

const Registration<Ensemble> haar(
    {.name = "haar",
     .help = "Haar singular vectors around a chosen spectrum",
     .keys = {{.name = "condition",
               .help = "largest over smallest singular value, geometric in between",
               .fallback = 1.0,
               .low = {1},
               .high = {1e12}},
              {.name = "singular_values",
               .kind = Key::Kind::number_file,
               .help = R"("FILE" or "FILE:NAME": values that serve as a distribution at any size)"}},
     .revision = "2"},
    make_haar);

}  // namespace
}  // namespace haarvest
