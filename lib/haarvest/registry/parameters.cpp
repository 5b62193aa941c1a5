#include "haarvest/registry/parameters.hpp"

#include <charconv>
#include <format>

namespace haarvest {
namespace {

const Value& find_value(const Parameters& parameters, std::string_view key) {
  const auto it = parameters.values.find(key);
  if (it == parameters.values.end()) throw InvalidInput(std::format("`{}` is required", key));
  return it->second;
}

template <class T>
const T& get_as(const Value& value, std::string_view key, std::string_view kind_name) {
  if (const auto* stored = std::get_if<T>(&value)) return *stored;
  throw InvalidInput(std::format("`{}` must be {}, not {}", key, kind_name, to_string(value)));
}

}  // namespace

std::string to_string(const Value& value) {
  const double* number = std::get_if<double>(&value);
  if (number == nullptr)
    return std::visit([](const auto& stored) { return std::format("{}", stored); }, value);
  const bool positional = *number == 0 || (std::abs(*number) >= 1e-4 && std::abs(*number) < 1e16);
  std::array<char, 32> buffer;
  const auto notation = positional ? std::chars_format::fixed : std::chars_format::scientific;
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), *number, notation).ptr};
}

const Digest& Array::get_fingerprint() const {
  if (cached_fingerprint == Digest{}) {
    std::string text = std::format("{} {}", to_hex(digest(values)), get_dimensions(field));
    for (const Index extent : shape) text += std::format(" {}", extent);
    cached_fingerprint = digest(text);
  }
  return cached_fingerprint;
}

Parameters Parameters::with(const std::string& key, Value value) const {
  Parameters copy = *this;
  copy.values[key] = std::move(value);
  return copy;
}

double Parameters::real(std::string_view key) const {
  const Value& value = find_value(*this, key);
  if (const auto* stored = std::get_if<std::int64_t>(&value)) return static_cast<double>(*stored);
  return get_as<double>(value, key, "a number");
}

std::int64_t Parameters::get_integer(std::string_view key) const {
  return get_as<std::int64_t>(find_value(*this, key), key, "an integer");
}

const std::string& Parameters::get_string(std::string_view key) const {
  return get_as<std::string>(find_value(*this, key), key, "a word");
}

const std::shared_ptr<const Array>& Parameters::get_array(std::string_view key) const {
  const auto it = arrays.find(get_string(key));
  if (it == arrays.end()) throw InvalidInput(std::format("`{}`: no data for \"{}\"", key, get_string(key)));
  return it->second;
}

}  // namespace haarvest
