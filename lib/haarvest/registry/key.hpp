// The declaration of a job key, from which validation, `haarvest list` and the job reference are derived.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "haarvest/registry/parameters.hpp"

namespace haarvest {

/// An endpoint of the valid range of a numeric key.
struct Bound {
  double value;
  bool inclusive = true;
};

struct Key {
  enum class Kind {
    integer,
    real,
    string,
    number_file,  ///< the path of a text file, read into a one-dimensional Array
    matrix_file,  ///< "path.h5:/dataset", read into an Array of shape (matrices, outputs, inputs)
  };

  /// The stage of a trial that depends on the key's value.
  enum class Role {
    draw,      ///< H, x or y
    decoding,  ///< the estimate or its scoring
    budget,    ///< only the trial count, or what else is stored or computed
  };

  std::string name;
  Kind kind = Kind::real;
  std::string help;
  std::optional<Value> fallback = {};  ///< the default value
  bool required = false;
  Bound low = {-infinity, false};
  Bound high = {infinity, false};
  std::vector<std::string> choices = {};  ///< for a string; empty allows any value
  std::string units = "1";
  bool is_setting = false;  ///< a run-wide setting, which cannot be an axis
  /// Components can omit this: a decoder's keys get `decoding`, and all others `draw`.
  Role role = Role::draw;
  /// For a key added after a release: the value that reproduces the behaviour without the key. Older result
  /// files are read as having this value, and at this value the key is left out of the stream key.
  std::optional<Value> legacy_default = {};
  /// For `assumed_KEY`: the name of KEY.
  std::string base_key = {};
  /// True if the value has the units of Hᴴy, as a penalty does, and so scales with H and x.
  bool scales_with_data = false;

  /// True if the value is a file path. The key is then identified by the file's contents.
  bool is_file_path() const { return kind == Kind::number_file || kind == Kind::matrix_file; }

  /// Throws InvalidInput unless `value` matches `kind`, and the bounds or `choices`.
  void check(const Value& value) const;
};

/// The keys that belong to no component, in the order of the job reference.
const std::vector<Key>& get_common_keys();

}  // namespace haarvest
