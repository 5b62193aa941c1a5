#include "haarvest/numeric/columns.hpp"

#include <algorithm>
#include <array>

#include "haarvest/numeric/simd.hpp"

namespace haarvest {
namespace {

using simd::multiply_by_i;

/// Columns per kernel call; they share each load of the vector.
constexpr int default_width = 4;

/// A strip of rows of `width` adjacent columns. Lengths and strides count real numbers.
template <class Scalar, int width>
struct Panel {
  using Real = RealOf<Scalar>;
  using P = simd::Pack<Real>;
  std::array<const Real*, (width + 1) / panel_width> data;  // one pointer per interleaved panel
  Index length;
  Index column_stride;
  Index pack_stride;  // between consecutive packs of a column, in packs

  const Real* get_column(int column) const {
    return data[column / panel_width] + column % panel_width * column_stride;
  }
  P load(auto at, int column) const { return at.load(get_column(column) + at.first * (pack_stride - 1)); }

  /// Only long columns exceed default_width, and the hardware prefetcher is too late for them.
  void prefetch(auto at) const {
    constexpr Index prefetch_distance = 1024 / sizeof(Real);
    if constexpr (width > default_width) {
#pragma GCC unroll 8
      for (int c = 0; c < width; c += 64 / simd::pack_bytes)
        __builtin_prefetch(get_column(c) + at.first * pack_stride + prefetch_distance);
    }
  }

  template <std::size_t vectors>
  void project(std::array<const Real*, vectors> x, std::array<Scalar*, vectors> products) const {
    P re[vectors * width] = {};
    P im[vectors * width] = {};
    simd::for_each<Real>(length, [&, panel = *this](auto at) {
      panel.prefetch(at);
#pragma GCC unroll 16
      for (int i = 0; i < int{vectors} * width; ++i) {
        const P entry = at.load(x[i / width]);
        re[i] += panel.load(at, i % width) * entry;
        if constexpr (is_complex<Scalar>) im[i] -= panel.load(at, i % width) * multiply_by_i(entry);
      }
    });
#pragma GCC unroll 16
    for (int i = 0; i < int{vectors} * width; ++i) {
      products[i / width][i % width] += simd::sum(re[i]);
      if constexpr (is_complex<Scalar>) products[i / width][i % width] += Scalar(0, simd::sum(im[i]));
    }
  }

  void add(const Real* addend, const Scalar* weights, Real* out) const {
    P re[width], im[width];
#pragma GCC unroll 8
    for (int c = 0; c < width; ++c) {
      re[c] = simd::broadcast(std::real(weights[c]));
      im[c] = simd::broadcast(std::imag(weights[c]));
    }
    simd::for_each<Real>(length, [&, panel = *this](auto at) {
      panel.prefetch(at);
      P real_product = addend != nullptr ? at.load(addend) : P{};
      P imag_product{};
#pragma GCC unroll 8
      for (int c = 0; c < width; ++c) {
        real_product += re[c] * panel.load(at, c);
        if constexpr (is_complex<Scalar>) imag_product += im[c] * panel.load(at, c);
      }
      at.store(out, is_complex<Scalar> ? real_product + multiply_by_i(imag_product) : real_product);
    });
  }
};

template <class Scalar>
const RealOf<Scalar>* as_real_pointer(const Scalar* entries) {
  return reinterpret_cast<const RealOf<Scalar>*>(entries);
}

enum class Order { top_down, bottom_up };

/// Calls `visit(panel, real_offset, first_column)` over the matrix. Row strips keep the vector in cache and
/// bound the rounding error of float sums. `visit` needs `packs` registers per column; if enough are
/// available, long columns are processed 2 · default_width at a time.
template <int packs, class Scalar, class Visit>
[[gnu::flatten]] void for_each_panel(const Columns<Scalar>& matrix, Order order, Visit visit) {
  using Real = RealOf<Scalar>;
  const Index real_rows = matrix.rows * real_dimensions_v<Scalar>;
  // Short strips fit the L1 cache; columns above 128 KiB stream faster in long strips.
  const Index strip_length = (matrix.rows * sizeof(Scalar) > 131072 ? 65536 : 8192) / sizeof(Real);
  const Index stride = matrix.stride * real_dimensions_v<Scalar>;
  const bool interleaved = matrix.interleaved_panels != nullptr;
  const Index column_stride = interleaved ? simd::lanes<Real> : stride;
  const Index pack_stride = interleaved ? panel_width : 1;
  const Index strip_count = (real_rows + strip_length - 1) / strip_length;
  for (Index strip_index = 0; strip_index < strip_count; ++strip_index) {
    const Index first =
        strip_length * (order == Order::top_down ? strip_index : strip_count - 1 - strip_index);
    const Index length = std::min(strip_length, real_rows - first);
    Index column = 0;
    const auto visit_panels = [&]<int width>() {
      for (; matrix.count - column >= width; column += width) {
        Panel<Scalar, width> panel{{}, length, column_stride, pack_stride};
#pragma GCC unroll 4
        for (Index k = 0; k < (width + 1) / panel_width; ++k) {
          const Index next = column + k * panel_width;
          panel.data[k] = first * pack_stride +
                          as_real_pointer(interleaved ? matrix.interleaved_panels[next / panel_width]
                                                      : matrix.data + next * matrix.stride);
        }
        visit(panel, first, column);
      }
    };
    if constexpr (2 * default_width * packs <= (simd::pack_bytes == 64 ? 16 : 8)) {
      if (interleaved && strip_count > 1) visit_panels.template operator()<2 * default_width>();
    }
    [&]<int... i>(std::integer_sequence<int, i...>) {
      (visit_panels.template operator()<default_width - i>(), ...);
    }(std::make_integer_sequence<int, default_width>{});
  }
}

}  // namespace

template <class Scalar>
void Columns<Scalar>::project(const Scalar* x, Scalar* products) const {
  std::fill_n(products, count, Scalar{});
  for_each_panel<real_dimensions_v<Scalar>>(
      *this, Order::top_down, [&](auto panel, Index first, Index column) {
        panel.project(std::array{as_real_pointer(x) + first}, std::array{products + column});
      });
}

template <class Scalar>
void Columns<Scalar>::project(const Scalar* x, Scalar* products, const Scalar* other_x,
                              Scalar* other_products) const {
  std::fill_n(products, count, Scalar{});
  std::fill_n(other_products, count, Scalar{});
  for_each_panel<2 * real_dimensions_v<Scalar>>(
      *this, Order::top_down, [&](auto panel, Index first, Index column) {
        panel.project(std::array{as_real_pointer(x) + first, as_real_pointer(other_x) + first},
                      std::array{products + column, other_products + column});
      });
}

template <class Scalar>
void Columns<Scalar>::add(const Scalar* addend, const Scalar* weights, Scalar* out) const {
  if (count == 0 && addend == nullptr) std::fill_n(out, rows, Scalar{});
  if (count == 0 && addend != nullptr && addend != out) std::copy_n(addend, rows, out);
  // add and project usually alternate, so each starts at the rows that the other left in cache.
  for_each_panel<real_dimensions_v<Scalar>>(
      *this, Order::bottom_up, [&](auto panel, Index first, Index column) {
        const auto* source = as_real_pointer(column == 0 ? addend : out);
        panel.add(source != nullptr ? source + first : nullptr, weights + column,
                  reinterpret_cast<RealOf<Scalar>*>(out) + first);
      });
}

HAARVEST_FOR_EACH_SCALAR(struct Columns);

}  // namespace haarvest
