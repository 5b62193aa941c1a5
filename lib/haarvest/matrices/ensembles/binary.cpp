// Independent chips of ±1, in each part if complex: the random spreading sequences of CDMA.
#include "haarvest/matrices/dense_operator.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {
namespace {

double compute_chip_amplitude(Index inputs, Index part_count) {
  return 1 / std::sqrt(static_cast<double>(inputs * part_count));
}

/// One block of random words gives 32 rows of 64 chips; row k uses bit k of each word.
template <class Real>
void draw_chips(const Random& trial, double amplitude, std::span<Real> chips) {
  constexpr Index row = Random::block_words, batch = 32 * row;
  Random random = trial.stream(first_matrix_purpose);
  alignas(simd::pack_bytes) std::uint32_t words[row];
  for (Index first = 0; first < std::ssize(chips); first += batch) {
    random.bits(words);
    const auto chip = simd::broadcast(static_cast<Real>(amplitude));
    simd::for_each<Real>(
        std::min(batch, std::ssize(chips) - first), [&words, &chip, out = &chips[first]](auto at) {
          const auto word = simd::load_words<Real>(words + at.first % row);
          at.store(out, ((word >> static_cast<int>(at.first / row)) & 1) != 0 ? chip : -chip);
        });
  }
}

template <class Scalar>
class BinaryOperator final : public DenseOperator<Scalar> {
 public:
  using DenseOperator<Scalar>::DenseOperator;

  void draw(const Random& random) override {
    draw_chips(random, compute_chip_amplitude(this->inputs(), real_dimensions_v<Scalar>),
               as_real_span(this->new_entries()));
  }
};

class Binary final : public Ensemble {
 public:
  explicit Binary(const Model& model)
      : outputs_(model.outputs),
        inputs_(model.inputs),
        beta_(model.beta),
        chip_(compute_chip_amplitude(inputs_, get_dimensions(model.field))) {}

  std::shared_ptr<const Spectrum> spectrum() const override { return marchenko_pastur_spectrum(beta_); }
  bool independent_entries() const override { return true; }
  bool factorises_each_trial() const override { return true; }

  LargeSystems get_large_systems(const TheoryRequirements& /*requirements*/) const override {
    return {.systems = {{.spectrum = spectrum(), .lattice_spacing = chip_}}};
  }

  double memory(const Usage& usage) const override { return dense_operator_memory(outputs_, inputs_, usage); }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    return make_any<Operator, BinaryOperator>(usage.field, usage.precision, outputs_, inputs_);
  }

  bool draws_groups() const override { return true; }
  void draw_group(const Random& random, Field /*field*/, std::span<float> entries) const override {
    draw_chips(random, chip_, entries);
  }

 private:
  Index outputs_, inputs_;
  double beta_;
  double chip_;
};

const Registration<Ensemble> binary({.name = "binary",
                                     .help = "independent chips of ±1, in each part if complex",
                                     .revision = "1"},
                                    [](const Model& model) { return std::make_shared<Binary>(model); });

}  // namespace
}  // namespace haarvest
