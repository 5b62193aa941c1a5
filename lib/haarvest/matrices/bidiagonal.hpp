// A real, square, lower bidiagonal matrix B in H = U B V. Every matrix has that factorisation, in which the
// regularised solve takes O(n) and no SVD.
#pragma once

#include <span>
#include <vector>

#include "haarvest/matrices/spectrum.hpp"
#include "haarvest/numeric/types.hpp"

namespace haarvest {

/// Acts on arrays of real numbers, with `part_count` (1 or 2) per entry.
template <class Real>
class Bidiagonal {
 public:
  Bidiagonal(Index size, int part_count) : size_(size), part_count_(part_count) {}

  Index size() const { return size_; }

  /// `subdiagonal[i]` is entry (i + 1, i). An empty `subdiagonal` gives a diagonal matrix.
  void assign(std::span<const double> diagonal, std::span<const double> subdiagonal);

  /// out = B x
  void apply(const Real* x, Real* out) const;
  /// out = Bᵀ x
  void apply_transpose(const Real* x, Real* out) const;

  /// With u = (B Bᵀ + ρ)⁻¹ (rhs - B mean): correction = Bᵀ u and residual = ρ u.
  EigenvalueSums solve(double regulariser, const Real* rhs, const Real* mean, Real* correction,
                       Real* residual);

 private:
  EigenvalueSums solve_diagonal(double regulariser, const Real* rhs, const Real* mean, Real* correction,
                                Real* residual) const;
  template <int part_count>
  EigenvalueSums solve_tridiagonal(double regulariser, Real* correction, Real* residual);

  Index size_;
  int part_count_;
  std::vector<Real> diagonal_, subdiagonal_;  // each value repeated `part_count_` times
  std::vector<double> multipliers_;           // subdiagonal of L in B Bᵀ + ρ = L D Lᵀ
  std::vector<double> forward_solution_;      // (L D)⁻¹ times the residual
};

}  // namespace haarvest
