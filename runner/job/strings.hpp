// String utilities for user input: case-insensitive names, numbers, and suggestions for typos.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace haarvest {

std::string_view trim(std::string_view text);

/// The trimmed substrings between any of the `separators`, including empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Trims, converts to lower case, and replaces hyphens by underscores. Names are compared in this form.
std::string normalize_name(std::string_view name);

/// Empty unless all of `text` is a number, such as 6, +.5, 1e6 or Inf.
std::optional<double> parse_real(std::string_view text);

/// Empty unless all of `text` is digits, with an optional minus sign.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// The element of `names` that equals `name` after normalization.
std::optional<std::string> find_equivalent_name(std::string_view name, const std::vector<std::string>& names);

/// The elements of `names` of which `name` may be a typo or a substring.
std::vector<std::string> find_nearest_names(std::string_view name, const std::vector<std::string>& names);

/// Such as "a, b or c", with each of `names` enclosed in `quote`.
std::string format_alternatives(const std::vector<std::string>& names, std::string_view quote = "");

/// A prefix of `text` for a message, quoted and with control characters escaped.
std::string format_excerpt(std::string_view text);

}  // namespace haarvest
