// The array shapes that a job accepts, from any source. The checks throw InvalidInput.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {

enum class Layout {
  matrices,  ///< one matrix or a stack, stored as (matrices, outputs, inputs)
  numbers,   ///< one row or one column of real numbers, stored in one dimension
};

/// Such as "4 x 6".
std::string format_shape(const std::vector<Index>& shape);

/// Checks, before an array is read, that it matches `layout` and has at most `capacity` real numbers.
void check_shape(const std::vector<Index>& shape, Field field, Layout layout, std::size_t capacity);

/// Reshapes `array` to `layout`, after `check_shape` and a check that all values are finite.
Array apply_layout(Array array, Layout layout, std::size_t capacity);

}  // namespace haarvest
