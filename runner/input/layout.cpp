#include "runner/input/layout.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <functional>

#include "haarvest/text/join.hpp"

namespace haarvest {
namespace {

void require_finite(const Array& array, Layout layout) {
  const auto non_finite =
      std::ranges::find_if_not(array.values, [](double value) { return std::isfinite(value); });
  if (non_finite == array.values.end()) return;
  const std::string_view what = std::isnan(*non_finite) ? "NaN" : "infinity";
  const Index entry = (non_finite - array.values.begin()) / get_dimensions(array.field);
  if (layout == Layout::numbers)
    throw InvalidInput(std::format("value {} is {} (counting from 0)", entry, what));
  const Index rows = array.shape[1];
  const Index columns = array.shape[2];
  throw InvalidInput(std::format("matrix {} has {} in row {}, column {} (counting from 0)",
                                 entry / columns / rows, what, entry / columns % rows, entry % columns));
}

}  // namespace

std::string format_shape(const std::vector<Index>& shape) {
  if (shape.empty()) return "a single number";
  return shape.size() == 1 ? std::format("a list of {}", shape[0]) : join(shape, " x ");
}

void check_shape(const std::vector<Index>& shape, Field field, Layout layout, std::size_t capacity) {
  if (std::ranges::any_of(shape, [](Index extent) { return extent <= 0; })) {
    throw InvalidInput(std::format("it is empty ({})", format_shape(shape)));
  }
  if (layout == Layout::matrices && shape.size() != 2 && shape.size() != 3) {
    throw InvalidInput(std::format(
        "it is {}, and neither a matrix (outputs x inputs) nor a stack of matrices", format_shape(shape)));
  }
  if (layout == Layout::numbers &&
      std::ranges::count_if(shape, [](Index extent) { return extent > 1; }) > 1) {
    throw InvalidInput(std::format("it is {}, not one column or one row of numbers", format_shape(shape)));
  }
  if (layout == Layout::numbers && field == Field::complex) {
    throw InvalidInput("it holds complex numbers, not real ones");
  }
  // In floating point, because the size in a corrupt file can overflow an integer.
  const double numbers =
      std::ranges::fold_left(shape, 1.0 * get_dimensions(field), std::multiplies<double>());
  if (numbers > static_cast<double>(capacity)) {
    throw InvalidInput(std::format("its {:.0f} numbers exceed the limit on a job's input, of which {} remain",
                                   numbers, capacity));
  }
}

Array apply_layout(Array array, Layout layout, std::size_t capacity) {
  check_shape(array.shape, array.field, layout, capacity);
  if (layout == Layout::numbers) array.shape = {std::ssize(array.values)};
  if (layout == Layout::matrices && array.shape.size() == 2) array.shape.insert(array.shape.begin(), 1);
  require_finite(array, layout);
  return array;
}

}  // namespace haarvest
