// Joins the elements of a range into one string. Convert doubles with to_string(Value) first.
#pragma once

#include <format>
#include <ranges>
#include <string>
#include <string_view>

namespace haarvest {

template <std::ranges::input_range Range>
std::string join(Range&& elements, std::string_view separator) {
  const auto format = [](const auto& element) { return std::format("{}", element); };
  return {std::from_range, elements | std::views::transform(format) | std::views::join_with(separator)};
}

}  // namespace haarvest
