#include "haarvest/matrices/bidiagonal.hpp"

#include "haarvest/numeric/simd.hpp"

namespace haarvest {

template <class Real>
void Bidiagonal<Real>::assign(std::span<const double> diagonal, std::span<const double> subdiagonal) {
  const auto repeat = [&](std::span<const double> values, std::vector<Real>& repeated) {
    repeated.resize(size_ * part_count_);
    for (std::size_t i = 0; i < values.size(); ++i) {
      repeated[i * part_count_] = repeated[(i + 1) * part_count_ - 1] = static_cast<Real>(values[i]);
    }
  };
  repeat(diagonal, diagonal_);
  if (subdiagonal.empty()) return subdiagonal_.clear();
  repeat(subdiagonal, subdiagonal_);  // the last row stays 0
  multipliers_.resize(size_);
  forward_solution_.resize(size_ * part_count_);
}

template <class Real>
void Bidiagonal<Real>::apply(const Real* x, Real* out) const {
  // The first `uncoupled` numbers have no subdiagonal term.
  const Index uncoupled = subdiagonal_.empty() ? size_ * part_count_ : part_count_;
  simd::for_each<Real>(uncoupled,
                       [=, a = diagonal_.data()](auto at) { at.store(out, at.load(a) * at.load(x)); });
  simd::for_each<Real>(
      size_ * part_count_ - uncoupled, [=, a = diagonal_.data(), b = subdiagonal_.data()](auto at) {
        at.store(out + uncoupled, at.load(a + uncoupled) * at.load(x + uncoupled) + at.load(b) * at.load(x));
      });
}

template <class Real>
void Bidiagonal<Real>::apply_transpose(const Real* x, Real* out) const {
  const Index coupled = subdiagonal_.empty() ? 0 : (size_ - 1) * part_count_;
  simd::for_each<Real>(coupled,
                       [=, a = diagonal_.data(), b = subdiagonal_.data(), next = x + part_count_](auto at) {
                         at.store(out, at.load(a) * at.load(x) + at.load(b) * at.load(next));
                       });
  simd::for_each<Real>(size_ * part_count_ - coupled, [=, a = diagonal_.data()](auto at) {
    at.store(out + coupled, at.load(a + coupled) * at.load(x + coupled));
  });
}

template <class Real>
EigenvalueSums Bidiagonal<Real>::solve(double regulariser, const Real* rhs, const Real* mean,
                                       Real* correction, Real* residual) {
  if (subdiagonal_.empty()) return solve_diagonal(regulariser, rhs, mean, correction, residual);
  apply(mean, residual);
  simd::for_each<Real>(size_ * part_count_,
                       [=](auto at) { at.store(residual, at.load(rhs) - at.load(residual)); });
  return part_count_ == 1 ? solve_tridiagonal<1>(regulariser, correction, residual)
                          : solve_tridiagonal<2>(regulariser, correction, residual);
}

template <class Real>
EigenvalueSums Bidiagonal<Real>::solve_diagonal(double regulariser, const Real* rhs, const Real* mean,
                                                Real* correction, Real* residual) const {
  const auto rho = static_cast<Real>(regulariser);
  const Real* a = diagonal_.data();
  const double gain = simd::sum_over<Real>(size_ * part_count_, [=](auto at) {
    const auto singular = at.load(a);
    const auto inverse = 1 / (singular * singular + rho);
    const auto u = (at.load(rhs) - singular * at.load(mean)) * inverse;
    at.store(correction, singular * u);
    at.store(residual, rho * u);
    return singular * singular * inverse;
  });
  const auto count = static_cast<double>(size_ * part_count_);
  // `complement` needs a second pass only where count - gain would cancel.
  if (gain < 0.99 * count) return {gain / part_count_, (count - gain) / part_count_};
  const double complement = simd::sum_over<Real>(
      size_ * part_count_, [=](auto at) { return rho / (at.load(a) * at.load(a) + rho); });
  return {gain / part_count_, complement / part_count_};
}

// With diagonal a and subdiagonal b, B Bᵀ + ρ = L D Lᵀ has the pivots d = a² + s, where s starts at ρ and is
// ρ + b² s/d in the next row. The sums follow from d(ln det)/dρ: with g = ρ ds/dρ and e = s - g, complement =
// Σ g/d and gain = Σ (a² + e)/d. No step subtracts, so they are accurate for any ρ. On entry, `residual`
// holds rhs - B mean.
template <class Real>
template <int part_count>
EigenvalueSums Bidiagonal<Real>::solve_tridiagonal(double regulariser, Real* correction, Real* residual) {
  EigenvalueSums sums{0, 0};
  // s = numerator/denominator, which keeps the division out of the loop-carried dependency.
  double numerator = regulariser, denominator = 1, g = regulariser, e = 0, multiplier = 0;
  double forward[part_count] = {};
  for (Index i = 0; i < size_; ++i) {
    const double a = diagonal_[i * part_count], b = subdiagonal_[i * part_count];
    const double next_denominator = a * a * denominator + numerator;  // d · denominator
    const double reciprocal = 1 / next_denominator;
    const double inverse = denominator * reciprocal, coupling = b * numerator * reciprocal;  // 1/d and b s/d
    for (int p = 0; p < part_count; ++p) {
      forward[p] = residual[i * part_count + p] - multiplier * forward[p];
      forward_solution_[i * part_count + p] = forward[p] * inverse;
    }
    multiplier = multipliers_[i] = a * b * inverse;
    sums.gain += (a * a + e) * inverse;
    sums.complement += g * inverse;
    e = coupling * coupling + multiplier * multiplier * e;
    g = regulariser + multiplier * multiplier * g;
    numerator = regulariser * next_denominator + b * b * numerator;
    denominator = next_denominator;
    if (denominator > 1e100 || denominator < 1e-100) [[unlikely]] {
      numerator *= reciprocal;
      denominator = 1;
    }
  }
  double next[part_count] = {};
  for (Index i = size_; i-- > 0;) {
    for (int p = 0; p < part_count; ++p) {
      const double u = forward_solution_[i * part_count + p] - multipliers_[i] * next[p];
      correction[i * part_count + p] =
          static_cast<Real>(diagonal_[i * part_count] * u + subdiagonal_[i * part_count] * next[p]);
      residual[i * part_count + p] = static_cast<Real>(regulariser * u);
      next[p] = u;
    }
  }
  return sums;
}

template class Bidiagonal<float>;
template class Bidiagonal<double>;

}  // namespace haarvest
