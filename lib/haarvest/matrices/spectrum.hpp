// The distribution of the n eigenvalues λ of HᴴH, zeros included, scaled so that ⟨λ⟩ = 1/β.
#pragma once

#include <memory>
#include <span>

namespace haarvest {

/// Normalized traces of the LMMSE solve at the regulariser ρ, each in [0, 1]. The last two follow from the
/// first, but are stored because the subtraction cancels when they are small.
struct LmmseTraces {
  double mean_gain;          ///< c = ⟨λ/(λ + ρ)⟩
  double normalized_mse;     ///< 1 - c: posterior over prior variance of x (the η-transform)
  double residual_fraction;  ///< 1 - βc: the fraction of the noise that remains in the residual
};

/// Sums or means over the eigenvalues λ, at the regulariser ρ.
struct EigenvalueSums {
  double gain;        ///< Σ λ/(λ + ρ)
  double complement;  ///< Σ ρ/(λ + ρ)
};

/// From gain = Σ λ/(λ + ρ) and complement = Σ ρ/(λ + ρ), both over the `rank` nonzero eigenvalues.
inline LmmseTraces make_traces(double gain, double complement, double rank, double inputs, double outputs) {
  return {gain / inputs, (inputs - rank + complement) / inputs, (outputs - rank + complement) / outputs};
}

class Spectrum {
 public:
  virtual ~Spectrum() = default;

  /// For finite ρ ≥ 0. At 0, the limit from above.
  virtual LmmseTraces compute_traces(double regulariser) const = 0;
  /// ⟨ln(1 + λ/ρ)⟩, for ρ > 0.
  virtual double compute_mean_log(double regulariser) const = 0;
};

/// The spectrum of a matrix with independent entries.
std::shared_ptr<const Spectrum> marchenko_pastur_spectrum(double beta);
/// Geometrically spaced singular values, with largest / smallest = `condition`.
std::shared_ptr<const Spectrum> make_geometric_spectrum(double beta, double condition);
/// The min(m, n) singular values have the empirical distribution of `singular_values`, in any scale. All must
/// be nonnegative, and at least one positive.
std::shared_ptr<const Spectrum> make_singular_value_spectrum(double beta,
                                                             std::span<const double> singular_values);
/// Likewise from `eigenvalues`, which are not rescaled. All may be 0.
std::shared_ptr<const Spectrum> make_eigenvalue_spectrum(double beta, std::span<const double> eigenvalues);
/// The spectrum of R_out^½ G R_in^½, where G has i.i.d. entries and Rᵢⱼ = correlation^|i - j|.
std::shared_ptr<const Spectrum> make_kronecker_spectrum(double beta, double output_correlation,
                                                        double input_correlation);

}  // namespace haarvest
