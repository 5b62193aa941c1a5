// Rows of a fast unitary transform, chosen at random in each trial.
#pragma once

#include <format>
#include <functional>
#include <vector>

#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/matrices/operator.hpp"
#include "haarvest/registry/model.hpp"

namespace haarvest {

/// A subclass supplies the transform F, which is √n times a unitary matrix.
template <class Scalar>
class PartialTransform : public Operator<Scalar> {
 public:
  static constexpr double lattice_spacing = 0;

  PartialTransform(Index outputs, Index inputs);

  void apply(const Vector<Scalar>& x, Vector<Scalar>& z) final;
  void adjoint(const Vector<Scalar>& z, Vector<Scalar>& x) final;
  void set_right_hand_side(const Vector<Scalar>& rhs) final;
  LmmseTraces solve(double regulariser, const Vector<Scalar>& mean, Vector<Scalar>& extrinsic_mean,
                    Vector<Scalar>* predicted) final;
  void draw(const Random& random) final;

 protected:
  /// Modifies `count` real numbers of a transform at `chunk`, whose first has the index `first`.
  using Modifier = std::function<void(RealOf<Scalar>* chunk, Index first, Index count)>;

 private:
  /// out = F in
  virtual void forward(const Vector<Scalar>& in, Vector<Scalar>& out) = 0;
  /// out = Fᴴ in
  virtual void backward(const Vector<Scalar>& in, Vector<Scalar>& out) = 0;
  /// out = Fᴴ modify(F in), where `out` may alias `in`. Returns false if F has no fused implementation.
  virtual bool filter(const Vector<Scalar>& /*in*/, Vector<Scalar>& /*out*/, const Modifier& /*modify*/) {
    return false;
  }

  void gather(Vector<Scalar>& z) const {
    for (Index i = 0; i < z.size(); ++i) z[i] = scale_ * transformed_[rows_[i]];
  }

  RealOf<Scalar> scale_;             // 1/√n
  std::vector<std::uint32_t> rows_;  // ascending
  std::vector<std::uint8_t> marked_;
  Vector<Scalar> transformed_;
  Vector<Scalar> rhs_;  // at the indices `rows_`; infinite elsewhere
};

/// The ensemble of `Transform<Scalar>`, a PartialTransform with a static `tune_fft_plans(inputs)` and a
/// constant `lattice_spacing`, √n times that of its LargeSystem. It is independent of `sampling`.
template <template <class> class Transform>
class TransformEnsemble final : public Ensemble {
 public:
  explicit TransformEnsemble(const Model& model)
      : outputs_(model.outputs), inputs_(model.inputs), beta_(model.beta) {
    if (outputs_ > inputs_) {
      throw InvalidInput(std::format(
          "`matrix` = \"{}\" keeps rows of a square transform, so it cannot have {} outputs for {} inputs: "
          "use `ratio` up to 1 (`beta` from 1), or \"wbes\"",
          model.matrix_name, outputs_, inputs_));
    }
  }

  std::shared_ptr<const Spectrum> spectrum() const override { return make_geometric_spectrum(beta_, 1); }
  bool mixes_constant_input() const override { return false; }

  LargeSystems get_large_systems(const TheoryRequirements& requirements) const override {
    // The rows are closed under conjugation, so the interference is correlated with the conjugate error of x.
    if (requirements.noncircular) return {.reason = unmixed_phases_reason};
    LargeSystems result = Ensemble::get_large_systems(requirements);
    for (LargeSystem& system : result.systems) {
      system.lattice_spacing =
          Transform<std::complex<double>>::lattice_spacing / std::sqrt(static_cast<double>(inputs_));
    }
    return result;
  }

  double memory(const Usage& usage) const override {
    // A length with a large prime factor is padded, and each FFT direction stores several padded arrays.
    return 30 * static_cast<double>(inputs_) * get_entry_bytes(Field::complex, usage.precision);
  }

  void tune_fft_plans(const Usage& usage) const override {
    dispatch_scalar(usage.field, usage.precision,
                    [&]<class Scalar>() { Transform<Scalar>::tune_fft_plans(inputs_); });
  }

  AnyScalar<Operator> make_operator(const Usage& usage) const override {
    return make_any<Operator, Transform>(usage.field, usage.precision, outputs_, inputs_);
  }

  static std::shared_ptr<const Ensemble> make(const Model& model) {
    return std::make_shared<TransformEnsemble>(model);
  }

 private:
  Index outputs_, inputs_;
  double beta_;
};

}  // namespace haarvest
