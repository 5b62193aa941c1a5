// Maps the points of one job onto the grid of another, for resuming and merging.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runner/result_file/results.hpp"

namespace haarvest {

/// All keys of the job. Those that select components come first, since they determine the others.
std::vector<std::string> list_keys(const Job& job);

/// Whether the value is the path of an input file or the name of a prior table.
bool refers_to_array(const Job& job, std::string_view key, const Value& value);

/// Equal for equivalent values: a path or a table's name maps to a digest of its contents, and an alias to
/// its component's name.
Value get_identity(const Job& job, std::string_view key, const Value& value);

/// The identities of all the values that `job` has for `key`.
std::set<Value> collect_identities(const Job& job, std::string_view key);

/// Whether the key affects only the amount of computation, so that its values can share results.
bool is_effort_key(std::string_view key);

/// Whether the key is declared only by components that the job does not use.
bool is_unused_key(const Job& job, std::string_view key);

/// Such as "wbes, gaussian", truncated if long; "unset" if `get_values` is empty.
std::string format_values(const std::vector<Value>& values);

struct PointMatch {
  std::size_t source;
  std::size_t target;
};

class GridMatcher {
 public:
  explicit GridMatcher(const Job& target);

  /// The points of `source` that are in the target, each target at most once, in time linear in their count.
  /// Only the target's axes are compared. Along one that `source` lacks, every value matches. Along an extra
  /// axis of `source`, the first value is used.
  std::vector<PointMatch> find_matches(const Job& source) const;

 private:
  struct IndexedAxis {
    Axis axis;
    std::multimap<Value, std::size_t> indices;  ///< by identity
  };
  std::vector<IndexedAxis> axes_;
};

/// Moves each matched point's results to `target`. Two results of one point are prefixes of the same trial
/// sequence, so the longer is retained.
void move_points(Results&& source, const std::vector<PointMatch>& matches, Results& target);

/// Clears the predictions and the curves, unless their theory revision is `revision`.
void discard_theory_except(int revision, Results& results);

}  // namespace haarvest
