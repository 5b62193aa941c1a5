// The specialisation for one large system. A pack holds adjacent matrix rows, and four packs form a panel:
// row a · width + lane of a panel is panel[a · stride + column][lane].
#include <algorithm>

#include "haarvest/batched_linalg/blas.hpp"
#include "haarvest/batched_linalg/normal_equations.hpp"
#include "haarvest/batched_linalg/tiles.hpp"

namespace haarvest {
namespace {

using namespace tiles;
using Rows = simd::Pack<double>;

constexpr int width = lane_count<Rows>;
constexpr Index panel_rows = tile_rows<OneLane>;

/// The offset within a column of pack `a` of a panel, relative to the panel's first row.
constexpr simd::Step<double, true> get_row_step(Index a) { return {a * width, width}; }

/// Loads a tile of a panel from a column-major matrix with leading dimension `stride`.
Tile<Rows> load_columns(const double* columns, Index stride) {
  Tile<Rows> tile;
  unroll<tile_size>([&](Index a) {
    unroll<tile_size>([&](Index b) { tile[a][b] = get_row_step(a).load(columns + b * stride); });
  });
  return tile;
}

void store_columns(const Tile<Rows>& tile, double* columns, Index stride) {
  unroll<tile_size>([&](Index a) {
    unroll<tile_size>([&](Index b) { get_row_step(a).store(columns + b * stride, tile[a][b]); });
  });
}

/// Copies the first `count` entries of a panel's `row` to the contiguous array `target`.
void copy_row(const Rows* panel, Index stride, Index row, Index count, double* target) {
  for (Index k = 0; k < count; ++k) target[k] = panel[row / width * stride + k][row % width];
}

/// Fills `panel` with `length` entries of the real system's columns from index `first`. The column of an
/// imaginary part is i times that of its real part.
void fill_panel(const double* columns, bool paired, Index first, Index unknowns, Index length, Index stride,
                Rows* panel) {
  for (Index row = 0; row < std::min(panel_rows, unknowns - first); ++row) {
    const double* const column = columns + (paired ? (first + row) / 2 : first + row) * stride;
    double* const target = reinterpret_cast<double*>(panel + row / width * stride) + row % width;
    if (paired && row % 2 == 1) {
      for (Index k = 0; k < length; k += 2)
        target[k * width] = -column[k + 1], target[(k + 1) * width] = column[k];
    } else {
      for (Index k = 0; k < length; ++k) target[k * width] = column[k];
    }
  }
}

}  // namespace

// H is processed in row strips so that a panel fits the L1 cache. Only the columns of G for real parts are
// computed; those for imaginary parts follow from them.
template <>
[[gnu::flatten]] void NormalEquations<OneLane>::set_matrix(const OneLane* h) {
  h_ = h;
  constexpr Index strip = 128, stride = strip + 1;
  const Index equations = shape_.count_equations(), inputs = shape_.inputs,
              real_dimensions = is_complex_system() ? 2 : 1;
  std::vector<double> columns((inputs + tile_size) * stride);
  SimdVector<Rows> panel(tile_size * stride);
  double* const negated = as_doubles(factor_.data());  // -G, in the columns of H and below the diagonal
  std::ranges::fill(factor_, OneLane{});

  for (Index first = 0; first < equations; first += strip) {
    const Index length = std::min(strip, equations - first);
    for (Index j = 0; j < inputs; ++j)
      std::copy_n(as_doubles(h) + j * equations + first, length, &columns[j * stride]);
    for (Index i = 0; i < shape_.count_unknowns(); i += panel_rows) {
      fill_panel(columns.data(), is_complex_system(), i, shape_.count_unknowns(), length, stride,
                 panel.data());
      for (Index j = 0; j < std::min(inputs, (i + panel_rows) / real_dimensions); j += tile_size) {
        Tile<Rows> tile = load_columns(negated + j * stride_ + i, stride_);
        subtract_products(tile, panel.data(), &columns[j * stride], stride, 0, length);
        store_columns(tile, negated + j * stride_ + i, stride_);
      }
    }
  }

  // Transposed entries lie in different rows, so `width` columns are written together.
  for (Index first = 0; first < inputs; first += width) {
    for (Index row = first; row < inputs; ++row) {
      for (Index column = first; column < std::min(first + width, row + 1); ++column) {
        const OneLane* const entry = &factor_[column * stride_ + row * real_dimensions];
        set_entry(gram_.data(), stride_, is_complex_system(), row, column,
                  {-entry[0], -entry[real_dimensions - 1]});
      }
    }
  }
}

template <>
void NormalEquations<OneLane>::set_right_hand_side(const OneLane* y) {
  const Index length = shape_.count_equations();
  SimdVector<OneLane> rotated(is_complex_system() ? length : 0);  // -i y
  for (Index k = 0; k < std::ssize(rotated); k += 2) rotated[k] = y[k + 1], rotated[k + 1] = -y[k];
  for (Index i = 0; i < shape_.count_unknowns(); ++i) {
    matched_[i] = dot(h_ + (is_complex_system() ? i / 2 : i) * length,
                      is_complex_system() && i % 2 == 1 ? rotated.data() : y, length);
  }
}

template <>
[[gnu::flatten]] void NormalEquations<OneLane>::solve(const SimdVector<OneLane>& regulariser,
                                                      SimdVector<OneLane>& vector,
                                                      SimdVector<OneLane>& inverse_diagonal) {
  const Index size = shape_.count_unknowns(), padded = padded_size_, stride = stride_;
  double* const factor = as_doubles(factor_.data());
  SimdVector<Rows> workspace(tile_size * stride);
  Rows* const panel = workspace.data();

  for (Index i = 0; i < padded; i += panel_rows) {
    const Index end = std::min(i + panel_rows, padded);
    for (Index j = 0; j < end; j += tile_size) {
      // In the panel's diagonal block, each tile needs the four rows of L that were just computed.
      for (Index row = j; j >= i && row < j + tile_size; ++row)
        copy_row(panel, stride, row - i, j, factor + row * stride);
      Tile<Rows> tile = load_columns(as_doubles(&gram_[j * stride + i]), stride);
      subtract_products(tile, panel, factor + j * stride, stride, 0, j);
      if (j >= i) {
        store(tile, panel + j, stride);
        double* const tile_start = factor + j * stride + j;
        for (Index a = 0; a < tile_size; ++a) {
          copy_row(panel + j, stride, j - i + a, tile_size, tile_start + a * stride);
          if (j + a < size) tile_start[a * stride + a] += regulariser[j + a][0];
        }
        Tile<double> diagonal = load(tile_start, stride);
        factorise_tile(diagonal);
        store(diagonal, tile_start, stride);
      }
      solve_and_store(tile, panel, factor, stride, j);
    }
  }
  substitute_forward(vector, workspace_.data());

  const Rows lane_indices = simd::generate<double>([](int lane) { return lane; });
  for (Index i = 0; i < padded; i += panel_rows) {
    const auto sums =
        invert_rows(panel, factor, as_doubles(workspace_.data()), stride, i, padded, [&](Index j) {
          Tile<Rows> tile{};
          unroll<tile_size>([&](Index a) {
            unroll<tile_size>([&](Index b) {
              tile[a][b] = lane_indices == static_cast<double>(j + b - i - a * width) ? Rows{} + 1 : Rows{};
            });
          });
          return tile;
        });
    for (Index row = 0; row < std::min(panel_rows, size - i); ++row) {
      vector[i + row][0] = sums.solution[row / width][row % width];
      inverse_diagonal[i + row][0] = sums.inverse_diagonal[row / width][row % width];
    }
  }
}

}  // namespace haarvest
