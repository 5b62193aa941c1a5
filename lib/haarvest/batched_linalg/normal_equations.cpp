// Batches of small systems, one per lane, and the members shared with the large-system specialisation.
#include "haarvest/batched_linalg/normal_equations.hpp"

#include <algorithm>
#include <array>

#include "haarvest/batched_linalg/blas.hpp"
#include "haarvest/batched_linalg/tiles.hpp"

namespace haarvest {
namespace {

using namespace tiles;

Index round_up(Index size, Index multiple) { return (size + multiple - 1) / multiple * multiple; }

/// The products of four rows with a vector, over their first `length` columns.
template <class Simd>
std::array<Simd, tile_size> dot_rows(const Simd* rows, Index stride, const Simd* vector, Index length) {
  std::array<Simd, tile_size> sums{};
  if constexpr (std::is_same_v<Simd, OneLane>) {
    unroll<tile_size>([&](Index a) { sums[a] = dot(rows + a * stride, vector, length); });
  } else {
    for (Index k = 0; k < length; ++k) {
      unroll<tile_size>([&](Index a) { sums[a] += rows[a * stride + k] * vector[k]; });
    }
  }
  return sums;
}

/// The 2 × 2 block leftᴴ right, in row-major order.
template <bool complex, class Simd>
std::array<simd::Pair<Simd>, 4> dot_columns(std::array<const Simd*, 2> left, std::array<const Simd*, 2> right,
                                            Index length) {
  std::array<simd::Pair<Simd>, 4> sums{};
  for (Index k = 0; k < length; k += complex ? 2 : 1) {
    unroll<4>([&](Index pair) {
      const Simd *a = left[pair / 2] + k, *b = right[pair % 2] + k;
      sums[pair].re += a[0] * b[0];
      if constexpr (complex) {
        sums[pair].im += a[0] * b[1];
        sums[pair].re += a[1] * b[1];
        sums[pair].im -= a[1] * b[0];
      }
    });
  }
  return sums;
}

}  // namespace

// G is padded to a multiple of tile_size with an identity block. The odd stride avoids cache set conflicts.
template <class Simd>
NormalEquations<Simd>::NormalEquations(const SystemShape& shape)
    : shape_(shape),
      padded_size_(round_up(shape.count_unknowns(), tile_size)),
      stride_(round_up(padded_size_, tile_rows<Simd>) + 1),
      gram_(padded_size_ * stride_),
      matched_(padded_size_),
      factor_(gram_.size()),
      workspace_((tile_size + 2) * stride_) {
  for (Index i = shape.count_unknowns(); i < padded_size_; ++i) gram_[i * stride_ + i] = splat<Simd>(1);
}

template <class Simd>
[[gnu::flatten]] void NormalEquations<Simd>::set_matrix(const Simd* h) {
  h_ = h;
  const Index length = shape_.count_equations(), last = shape_.inputs - 1, stride = stride_;
  Simd* const gram = gram_.data();
  const bool paired = this->is_complex_system();
  for (Index i = 0; i <= last; i += 2) {
    for (Index j = 0; j <= i; j += 2) {
      const std::array rows{i, std::min(i + 1, last)}, columns{j, std::min(j + 1, last)};
      const std::array left{h + rows[0] * length, h + rows[1] * length};
      const std::array right{h + columns[0] * length, h + columns[1] * length};
      const auto sums =
          paired ? dot_columns<true>(left, right, length) : dot_columns<false>(left, right, length);
      unroll<4>([&](Index pair) {
        const Index row = rows[pair / 2], column = columns[pair % 2];
        if (row >= column) set_entry(gram, stride, paired, row, column, sums[pair]);
      });
    }
  }
}

template <class Simd>
[[gnu::flatten]] void NormalEquations<Simd>::set_right_hand_side(const Simd* y) {
  const Index length = shape_.count_equations(), last = shape_.inputs - 1;
  for (Index i = 0; i <= last; i += 2) {
    const std::array inputs{i, std::min(i + 1, last)};
    const std::array left{h_ + inputs[0] * length, h_ + inputs[1] * length};
    const auto sums = is_complex_system() ? dot_columns<true>(left, {y, y}, length)
                                          : dot_columns<false>(left, {y, y}, length);
    unroll<2>([&](Index k) {
      matched_[is_complex_system() ? 2 * inputs[k] : inputs[k]] = sums[2 * k].re;
      if (is_complex_system()) matched_[2 * inputs[k] + 1] = sums[2 * k].im;
    });
  }
}

template <class Simd>
void NormalEquations<Simd>::apply(const SimdVector<Simd>& x, SimdVector<Simd>& z) const {
  const Index length = shape_.count_equations();
  std::ranges::fill(z, Simd{});
  for (Index input = 0; input < shape_.inputs; ++input) {
    const Simd* column = h_ + input * length;
    const Simd re = x[is_complex_system() ? 2 * input : input];
    axpy(re, column, z.data(), length);
    for (Index k = 0; is_complex_system() && k < length; k += 2) {
      z[k] -= column[k + 1] * x[2 * input + 1];
      z[k + 1] += column[k] * x[2 * input + 1];
    }
  }
}

template <class Simd>
[[gnu::flatten]] void NormalEquations<Simd>::compute_residual(const SimdVector<Simd>& x,
                                                              SimdVector<Simd>& out) const {
  const Index size = shape_.count_unknowns();
  for (Index i = 0; i < size; i += tile_size) {
    const auto products = dot_rows(&gram_[i * stride_], stride_, x.data(), size);
    unroll<tile_size>([&](Index a) {
      if (i + a < size) out[i + a] = matched_[i + a] - products[a];
    });
  }
}

/// Writes L⁻¹ vector, including the padding, to `forward_solution`.
template <class Simd>
void NormalEquations<Simd>::substitute_forward(const SimdVector<Simd>& vector, Simd* forward_solution) const {
  const Index size = shape_.count_unknowns();
  for (Index i = 0; i < padded_size_; i += tile_size) {
    const Simd* const rows = &factor_[i * stride_];
    auto block = dot_rows(rows, stride_, forward_solution, i);
    unroll<tile_size>([&](Index a) { block[a] = (i + a < size ? vector[i + a] : Simd{}) - block[a]; });
    solve_diagonal_tile(block, rows + i, stride_);
    unroll<tile_size>([&](Index a) { forward_solution[i + a] = block[a]; });
  }
}

template <class Simd>
[[gnu::flatten]] void NormalEquations<Simd>::solve_factored(SimdVector<Simd>& vector) {
  Simd* const solved = workspace_.data();
  substitute_forward(vector, solved);
  for (Index i = shape_.count_unknowns() - 1; i >= 0; --i) {
    const Simd* const row = &factor_[i * stride_];
    const Simd value = vector[i] = solved[i] * row[i];
    axpy(-value, row, solved, i);
  }
}

template <class Simd>
[[gnu::flatten]] void NormalEquations<Simd>::solve(const SimdVector<Simd>& regulariser,
                                                   SimdVector<Simd>& vector,
                                                   SimdVector<Simd>& inverse_diagonal) {
  const Index size = shape_.count_unknowns(), padded = padded_size_, stride = stride_;
  Simd* const factor = factor_.data();
  Simd* const inverse_rows = workspace_.data();
  Simd* const forward_solution = inverse_rows + tile_size * stride;  // L⁻¹ vector

  for (Index i = 0; i < padded; i += tile_size) {
    Simd* const rows = factor + i * stride;
    for (Index j = 0; j < i; j += tile_size) {
      Tile<Simd> tile = load(&gram_[i * stride + j], stride);
      subtract_products(tile, rows, factor + j * stride, stride, 0, j);
      solve_and_store(tile, rows, factor, stride, j);
    }
    Tile<Simd> diagonal = load(&gram_[i * stride + i], stride);
    unroll<tile_size>([&](Index a) { diagonal[a][a] += i + a < size ? regulariser[i + a] : Simd{}; });
    subtract_products(diagonal, rows, rows, stride, 0, i);
    factorise_tile(diagonal);
    store(diagonal, rows + i, stride);
  }
  substitute_forward(vector, forward_solution);

  for (Index i = 0; i < padded; i += tile_size) {
    const auto sums = invert_rows(inverse_rows, factor, forward_solution, stride, i, padded, [i](Index j) {
      Tile<Simd> tile{};
      if (j == i) unroll<tile_size>([&](Index a) { tile[a][a] += 1; });
      return tile;
    });
    unroll<tile_size>([&](Index a) {
      if (i + a < size) vector[i + a] = sums.solution[a], inverse_diagonal[i + a] = sums.inverse_diagonal[a];
    });
  }
}

HAARVEST_FOR_EACH_SIMD(class NormalEquations);

}  // namespace haarvest
