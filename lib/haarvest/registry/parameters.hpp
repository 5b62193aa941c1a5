// The keys of one grid point and their values, under the names that the job file uses.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "haarvest/numeric/types.hpp"
#include "haarvest/random/digest.hpp"

namespace haarvest {

/// An error in the user's input. The message names the key and the remedy.
class InvalidInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Value = std::variant<std::int64_t, double, std::string>;

/// The shortest round-trip representation of `value`, with an exponent only below 1e-4 and from 1e16 on.
/// Strings are unquoted. This text is hashed into the stream key, so it must never change.
std::string to_string(const Value& value);

/// Values from a file or a prior table, in row-major order, with complex entries as (re, im) pairs.
struct Array {
  std::vector<Index> shape;
  std::vector<double> values;
  Field field = Field::real;

  /// A digest of `shape`, `field` and `values`. Cached on the first call: do not modify them later.
  const Digest& get_fingerprint() const;

  mutable Digest cached_fingerprint{};
};

struct Parameters {
  std::map<std::string, Value, std::less<>> values;
  /// Arrays by name: a path as written in the job, or the name of a prior table. A table has one row (weight,
  /// real part of the mean, imaginary part, variance) for each component.
  std::map<std::string, std::shared_ptr<const Array>, std::less<>> arrays = {};

  bool has(std::string_view key) const { return values.contains(key); }
  Parameters with(const std::string& key, Value value) const;

  // These throw InvalidInput if `key` is missing or has another type.
  double real(std::string_view key) const;  ///< also accepts an integer
  std::int64_t get_integer(std::string_view key) const;
  const std::string& get_string(std::string_view key) const;
  const std::shared_ptr<const Array>& get_array(std::string_view key) const;  ///< the array that `key` names
};

}  // namespace haarvest
