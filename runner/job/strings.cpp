#include "runner/job/strings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <format>
#include <numeric>

namespace haarvest {
namespace {

/// The Levenshtein distance.
std::size_t compute_edit_distance(std::string_view first, std::string_view second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (character == second[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// Ignores underscores: "16_qam" is an anagram of "qam16".
bool is_anagram(std::string first, std::string second) {
  std::erase(first, '_');
  std::erase(second, '_');
  return std::ranges::is_permutation(first, second);
}

template <class T>
std::optional<T> parse_entire(std::string_view text) {
  T number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view whitespace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
  return text.substr(0, text.find_last_not_of(whitespace) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> tokens;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    tokens.push_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return tokens;
}

std::string normalize_name(std::string_view name) {
  std::string normalized(trim(name));
  for (char& character : normalized) {
    character =
        character == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  }
  return normalized;
}

std::optional<double> parse_real(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_entire<double>(text);
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse_entire<std::int64_t>(text); }

std::optional<std::string> find_equivalent_name(std::string_view name,
                                                const std::vector<std::string>& names) {
  const auto it = std::ranges::find(names, normalize_name(name), normalize_name);
  if (it == names.end()) return std::nullopt;
  return *it;
}

std::vector<std::string> find_nearest_names(std::string_view name, const std::vector<std::string>& names) {
  const std::string query = normalize_name(name);
  std::size_t min_distance = query.size() <= 3 ? 1 : 1 + query.size() / 4;
  std::vector<std::string> nearest;
  for (const std::string& candidate : names) {
    const std::string normalized = normalize_name(candidate);
    const bool is_partial_match =
        query.size() >= 3 && (normalized.contains(query) || query.starts_with(normalized));
    const std::size_t distance =
        is_partial_match || is_anagram(query, normalized) ? 1 : compute_edit_distance(query, normalized);
    if (distance > min_distance) continue;
    if (distance < min_distance) nearest.clear();
    min_distance = distance;
    if (!std::ranges::contains(nearest, candidate)) nearest.push_back(candidate);
  }
  return nearest;
}

std::string format_alternatives(const std::vector<std::string>& names, std::string_view quote) {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text += std::format("{0}{1}{0}", quote, names[i]);
  }
  return text;
}

std::string format_excerpt(std::string_view text) {
  constexpr std::size_t max_length = 80;
  return std::format("{:?}{}", text.substr(0, max_length), text.size() > max_length ? "..." : "");
}

}  // namespace haarvest
