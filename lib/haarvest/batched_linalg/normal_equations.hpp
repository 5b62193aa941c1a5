// The normal equations shared by all detectors: G = HᵀH, b = Hᵀy, and solves with G plus a diagonal.
//
// A complex system is represented as a real one of twice the size, whose unknowns are the interleaved real
// and imaginary parts of x. H is column-major and interleaved in the same way.
#pragma once

#include "haarvest/batched_linalg/simd_vector.hpp"

namespace haarvest {

struct SystemShape {
  Index outputs;
  Index inputs;
  int real_dimensions;       ///< 2 in the complex field
  bool real_inputs = false;  ///< the imaginary parts of x are 0 and are not unknowns

  Index count_equations() const { return outputs * real_dimensions; }
  Index count_unknowns() const { return real_inputs ? inputs : inputs * real_dimensions; }
  /// The stride of the unknowns in the interleaved array of x.
  Index get_unknown_stride() const { return real_inputs ? real_dimensions : 1; }
};

template <class Simd>
class NormalEquations {
 public:
  explicit NormalEquations(const SystemShape& shape);

  /// `h` is not copied, and must remain valid until the next call.
  void set_matrix(const Simd* h);
  void set_right_hand_side(const Simd* y);

  Simd get_gram(Index row, Index column) const { return gram_[row * stride_ + column]; }
  Simd get_matched(Index index) const { return matched_[index]; }
  /// G and b as arrays. Row i of G starts at i · get_gram_stride().
  const SimdVector<Simd>& get_gram_data() const { return gram_; }
  Index get_gram_stride() const { return stride_; }
  const SimdVector<Simd>& get_matched_data() const { return matched_; }
  /// tr G
  Simd compute_trace() const {
    Simd sum{};
    for (Index i = 0; i < shape_.count_unknowns(); ++i) sum += get_gram(i, i);
    return sum;
  }

  /// z = H x
  void apply(const SimdVector<Simd>& x, SimdVector<Simd>& z) const;

  /// Writes b - G x.
  void compute_residual(const SimdVector<Simd>& x, SimdVector<Simd>& out) const;

  /// With A = G + diag(regulariser): replaces `vector` by A⁻¹ vector, and writes the diagonal of A⁻¹. A lane
  /// in which A is not positive definite gets NaN.
  void solve(const SimdVector<Simd>& regulariser, SimdVector<Simd>& vector,
             SimdVector<Simd>& inverse_diagonal);

  /// Replaces `vector` by A⁻¹ vector, reusing the factorisation of the last `solve`.
  void solve_factored(SimdVector<Simd>& vector);

 private:
  /// Writes entry (row, column) of HᴴH and its conjugate transpose to G.
  static void set_entry(Simd* gram, Index stride, bool paired, Index row, Index column,
                        simd::Pair<Simd> entry) {
    const auto set = [=](Index i, Index j, Simd value) {
      gram[i * stride + j] = gram[j * stride + i] = value;
    };
    if (!paired) return set(row, column, entry.re);
    const Simd imaginary = row == column ? Simd{} : entry.im;
    set(2 * row, 2 * column, entry.re);
    set(2 * row + 1, 2 * column + 1, entry.re);
    set(2 * row + 1, 2 * column, imaginary);
    set(2 * row, 2 * column + 1, -imaginary);
  }

  void substitute_forward(const SimdVector<Simd>& vector, Simd* forward_solution) const;

  /// Whether odd unknowns are imaginary parts, whose columns are i times those before them.
  bool is_complex_system() const { return shape_.count_unknowns() > shape_.inputs; }

  SystemShape shape_;
  Index padded_size_, stride_;
  const Simd* h_ = nullptr;
  SimdVector<Simd> gram_, matched_, factor_, workspace_;
};

// For one large system, the lanes hold matrix rows instead of trials.
template <>
void NormalEquations<OneLane>::set_matrix(const OneLane* h);
template <>
void NormalEquations<OneLane>::set_right_hand_side(const OneLane* y);
template <>
void NormalEquations<OneLane>::solve(const SimdVector<OneLane>& regulariser, SimdVector<OneLane>& vector,
                                     SimdVector<OneLane>& inverse_diagonal);

/// The smallest noise variance that keeps a unit-scale G + variance · I positive definite under rounding.
template <class Simd>
inline constexpr double min_resolvable_variance = std::is_same_v<simd::Lane<Simd>, float> ? 2e-6 : 1e-13;

}  // namespace haarvest
