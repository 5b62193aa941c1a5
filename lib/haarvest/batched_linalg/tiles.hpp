// Kernels of a blocked Cholesky factorisation A = L Lᵀ, on 4 × 4 tiles held in registers.
//
// For a batch of small systems, each lane of a `Simd` is a different system, and an Entry of L is a `Simd`.
// For one large system, each lane is a different row of the same matrix, and an Entry is a double.
#pragma once

#include <array>
#include <cmath>

#include "haarvest/batched_linalg/simd_vector.hpp"

namespace haarvest::tiles {

inline constexpr Index tile_size = 4;

template <class Simd>
using Tile = std::array<std::array<Simd, tile_size>, tile_size>;

/// Calls `action` on 0 to count - 1, unrolled, so that arrays indexed by it can live in registers.
template <Index count, class Action>
[[gnu::always_inline]] inline void unroll(Action action) {
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) action(i);
}

/// tile -= left rightᵀ, over the columns from `first` up to `end`.
template <class Simd, class Entry>
void subtract_products(Tile<Simd>& tile, const Simd* left, const Entry* right, Index stride, Index first,
                       Index end) {
  constexpr Index rows = simd::pack_bytes == 64 ? 4 : 2;  // limited by the register count
  unroll<tile_size / rows>([&](Index half) {
    for (Index k = first; k < end; ++k) {
      unroll<rows>([&](Index row) {
        const Index a = half * rows + row;
        unroll<tile_size>([&](Index b) { tile[a][b] -= left[a * stride + k] * right[b * stride + k]; });
      });
    }
  });
}

// The Cholesky factor L is stored with the reciprocals of its diagonal.

/// row ← row L⁻ᵀ, where `diagonal` points to a diagonal tile of L.
template <class Simd, class Entry>
void solve_diagonal_tile(std::array<Simd, tile_size>& row, const Entry* diagonal, Index stride) {
  unroll<tile_size>([&](Index b) {
    unroll<tile_size>([&](Index c) {
      if (c < b) row[b] -= row[c] * diagonal[b * stride + c];
    });
    row[b] *= diagonal[b * stride + b];
  });
}

template <class Simd>
void factorise_tile(Tile<Simd>& tile) {
  using simd::sqrt, std::sqrt;
  unroll<tile_size>([&](Index b) {
    tile[b][b] = 1 / sqrt(tile[b][b]);
    unroll<tile_size>([&](Index a) {
      if (a <= b) return;
      tile[a][b] *= tile[b][b];
      unroll<tile_size>([&](Index c) {
        if (b < c && c <= a) tile[a][c] -= tile[a][b] * tile[c][b];
      });
    });
  });
}

template <class Simd>
Tile<Simd> load(const Simd* source, Index stride) {
  Tile<Simd> tile;
  unroll<tile_size>(
      [&](Index a) { unroll<tile_size>([&](Index b) { tile[a][b] = source[a * stride + b]; }); });
  return tile;
}

template <class Simd>
void store(const Tile<Simd>& tile, Simd* target, Index stride) {
  unroll<tile_size>(
      [&](Index a) { unroll<tile_size>([&](Index b) { target[a * stride + b] = tile[a][b]; }); });
}

/// One step of rows ← rows L⁻ᵀ: solves `tile` with the diagonal tile of L at `column`, and stores it there.
template <class Simd, class Entry>
void solve_and_store(Tile<Simd>& tile, Simd* rows, const Entry* factor, Index stride, Index column) {
  unroll<tile_size>(
      [&](Index a) { solve_diagonal_tile(tile[a], factor + column * stride + column, stride); });
  store(tile, rows + column, stride);
}

template <class Simd>
struct RowSolution {
  std::array<Simd, tile_size> solution{}, inverse_diagonal{};
};

/// Writes four `rows` of X = L⁻ᵀ (0 before column `first`), and returns their entries of A⁻¹ v and diag(A⁻¹),
/// by A⁻¹ = X Xᵀ. `forward_solution` is L⁻¹ v; `identity(j)` is the identity's tile at column j.
template <class Simd, class Entry, class Identity>
RowSolution<Simd> invert_rows(Simd* rows, const Entry* factor, const Entry* forward_solution, Index stride,
                              Index first, Index end, Identity identity) {
  for (Index j = first; j < end; j += tile_size) {
    Tile<Simd> tile = identity(j);
    subtract_products(tile, rows, factor + j * stride, stride, first, j);
    solve_and_store(tile, rows, factor, stride, j);
  }
  RowSolution<Simd> sums;
  for (Index k = first; k < end; ++k) {
    unroll<tile_size>([&](Index a) {
      sums.solution[a] += rows[a * stride + k] * forward_solution[k];
      sums.inverse_diagonal[a] += rows[a * stride + k] * rows[a * stride + k];
    });
  }
  return sums;
}

/// The rows of the matrix that one tile covers.
template <class Simd>
inline constexpr Index tile_rows = tile_size * (std::is_same_v<Simd, OneLane> ? simd::lanes<double> : 1);

}  // namespace haarvest::tiles
