// A matrix and the quantities derived from it. Each is computed on first use and cached, thread-safely.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "haarvest/matrices/dense/factorisation.hpp"
#include "haarvest/matrices/spectrum.hpp"

namespace haarvest {

template <class Scalar>
class DenseMatrix {
 public:
  const Matrix<Scalar>& get_entries() const { return entries_; }
  /// Returns the entries for the caller to overwrite, and invalidates the cached quantities.
  Matrix<Scalar>& new_entries(Index outputs, Index inputs);

  /// The first call takes O(n³).
  const Factorisation<Scalar>& get_factorisation() const;
  /// The eigenvalues of the Gram matrix of the nonzero columns, not normalized.
  const Spectrum& get_spectrum() const;
  /// The diagonal of (HᴴH + ρ)⁻¹ HᴴH, cached for the last ρ.
  void compute_lmmse_gains(double regulariser, std::span<RealOf<Scalar>> lmmse_gains) const;

  /// H₀ in H = H₀ diag(column scales), with nonzero columns of equal norm and tr H₀ᴴH₀ = outputs. A column of
  /// H at rounding level gets scale 0 and is 0 in H₀. A zero matrix is its own H₀, with no scales.
  const DenseMatrix& normalize_columns() const;
  /// Empty unless this matrix is a result of `normalize_columns`.
  std::span<const RealOf<Scalar>> get_column_scales() const { return column_scales_; }
  /// Counts all columns, unless this matrix is a result of `normalize_columns`.
  Index get_nonzero_column_count() const { return entries_.cols() - zero_column_count_; }

 private:
  Matrix<Scalar> entries_;
  std::vector<RealOf<Scalar>> column_scales_;
  Index zero_column_count_ = 0;

  mutable std::mutex mutex_;
  mutable std::optional<Factorisation<Scalar>> factors_;
  mutable std::shared_ptr<const Spectrum> spectrum_;
  mutable double last_regulariser_ = quiet_nan;
  mutable std::vector<RealOf<Scalar>> lmmse_gains_;
  mutable std::unique_ptr<DenseMatrix> normalized_;
};

}  // namespace haarvest
