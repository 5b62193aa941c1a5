// Scalar types shared by the whole library.
#pragma once

#include <complex>
#include <cstddef>
#include <limits>
#include <type_traits>

namespace haarvest {

using Index = std::ptrdiff_t;

/// Marks a value that is unavailable or not applicable.
inline constexpr double quiet_nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

enum class Field { real, complex };
enum class Precision { float32, float64 };

/// The real dimensions of one entry.
constexpr int get_dimensions(Field field) { return field == Field::complex ? 2 : 1; }

/// The size of one entry in bytes.
constexpr double get_entry_bytes(Field field, Precision precision) {
  return get_dimensions(field) * (precision == Precision::float32 ? 4.0 : 8.0);
}

template <class Scalar>
using RealOf = decltype(std::real(Scalar{}));

template <class Scalar>
inline constexpr bool is_complex = !std::is_same_v<Scalar, RealOf<Scalar>>;

template <class Scalar>
inline constexpr Index real_dimensions_v = is_complex<Scalar> ? 2 : 1;

/// Calls `action.operator()<Scalar>()` with the scalar type that `field` and `precision` select.
auto dispatch_scalar(Field field, Precision precision, auto&& action) {
  if (field == Field::real) {
    if (precision == Precision::float32) return action.template operator()<float>();
    return action.template operator()<double>();
  }
  if (precision == Precision::float32) return action.template operator()<std::complex<float>>();
  return action.template operator()<std::complex<double>>();
}

}  // namespace haarvest

/// Instantiates `class Name` or `struct Name` for the four scalar types.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is no expression
#define HAARVEST_FOR_EACH_SCALAR(name) \
  template name<float>;                \
  template name<double>;               \
  template name<std::complex<float>>;  \
  template name<std::complex<double>>
// NOLINTEND(bugprone-macro-parentheses)
