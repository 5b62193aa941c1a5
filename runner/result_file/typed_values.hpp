// Conversion of variant Values to the homogeneous arrays that HDF5 requires.
#pragma once

#include <vector>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {

/// Calls `action` with `get_values`, which must all hold one type T, as a std::vector<T>.
auto visit_typed_values(const std::vector<Value>& values, const auto& action) {
  return std::visit(
      [&]<class T>(const T& /*first*/) {
        std::vector<T> typed;
        typed.reserve(values.size());
        for (const Value& value : values) typed.push_back(std::get<T>(value));
        return action(typed);
      },
      values.at(0));
}

}  // namespace haarvest
