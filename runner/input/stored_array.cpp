#include "runner/input/stored_array.hpp"

#include <algorithm>
#include <format>
#include <numeric>
#include <span>

namespace haarvest {
namespace {

/// Reorders `block`, an array of `shape`, from column-major to row-major order.
void reorder_to_row_major(std::span<double> block, std::span<const Index> shape, Index real_dimensions) {
  const std::vector<double> original(block.begin(), block.end());
  std::vector<Index> strides(shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), real_dimensions, std::multiplies<>());
  std::vector<Index> position(shape.size(), 0);
  Index source = 0;
  for (auto target = block.begin(); target != block.end(); target += real_dimensions) {
    std::copy_n(original.begin() + source, real_dimensions, target);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++position[axis] < shape[axis]) break;
      source -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
}

}  // namespace

std::size_t count_real_values(const std::vector<Index>& shape, Field field) {
  return std::ranges::fold_left(shape, Index{get_dimensions(field)}, std::multiplies<>());
}

Array read_row_major(const StoredArray& stored) {
  Array array{.shape = stored.shape, .values = stored.read(), .field = stored.field};
  if (array.values.size() != count_real_values(array.shape, array.field)) {
    throw InvalidInput(std::format("it is damaged: it has {} real values, but its shape needs {}",
                                   array.values.size(), count_real_values(array.shape, array.field)));
  }
  if (stored.order == StoredArray::Order::row_major) return array;

  std::vector<Index> block_shape = stored.shape;
  if (stored.order == StoredArray::Order::matlab && stored.shape.size() == 3) {
    // The matrices H(:, :, k) are already contiguous.
    block_shape.pop_back();
    array.shape = {stored.shape[2], stored.shape[0], stored.shape[1]};
  }
  const std::size_t block = count_real_values(block_shape, array.field);
  for (std::size_t first = 0; first < array.values.size(); first += block) {
    reorder_to_row_major(std::span(array.values).subspan(first, block), block_shape,
                         get_dimensions(array.field));
  }
  return array;
}

std::vector<double> expand_sparse(const SparseColumns& sparse, const std::vector<Index>& shape, Field field) {
  const auto require = [](bool condition) {
    if (!condition)
      throw InvalidInput("it is damaged: the indices of its sparse entries do not fit its shape");
  };
  const Index real_dimensions = get_dimensions(field);
  require(shape.size() == 2 && std::ssize(sparse.starts) == shape[1] + 1);
  require(sparse.starts.front() == 0 && std::ranges::is_sorted(sparse.starts));
  require(sparse.starts.back() <=
          std::min(std::ssize(sparse.rows), std::ssize(sparse.values) / real_dimensions));
  std::vector<double> dense(count_real_values(shape, field));
  for (Index column = 0; column < shape[1]; ++column) {
    for (Index entry = sparse.starts[column]; entry < sparse.starts[column + 1]; ++entry) {
      const Index row = sparse.rows[entry];
      require(row >= 0 && row < shape[0]);
      std::copy_n(sparse.values.begin() + entry * real_dimensions, real_dimensions,
                  dense.begin() + (column * shape[0] + row) * real_dimensions);
    }
  }
  return dense;
}

}  // namespace haarvest
