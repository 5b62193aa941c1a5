// The revisions of the code that produced a point's trials. Trials of different revisions are never merged.
#pragma once

#include <string>
#include <vector>

#include "haarvest/experiment/stream_key.hpp"

namespace haarvest {

/// An interned list of revisions, since a grid has many points but few distinct lists.
class Revisions {
 public:
  Revisions() : Revisions(std::vector<Revision>{}) {}
  explicit Revisions(std::vector<Revision> list);

  const std::vector<Revision>& get_list() const { return *list_; }
  /// Such as "matrix=wbes@1 prior=bpsk@1 channel=awgn@1 decoder=turbo@2".
  const std::string& get_text() const { return *text_; }

  bool operator==(const Revisions& other) const { return list_ == other.list_; }

 private:
  const std::vector<Revision>* list_;
  const std::string* text_;
};

/// A component whose revision differs between two lists. A revision is empty if the component is absent.
struct RevisionChange {
  std::string part;
  std::string name;
  std::string before;
  std::string after;

  /// Such as: the decoder "turbo".
  std::string format_component() const;
  /// Whether `after` is a digest of user-defined code, in C++ or Python.
  bool is_source_digest() const { return after.starts_with("source-") || after.starts_with("python-"); }
};

/// Both lists must be of the same model.
std::vector<RevisionChange> find_revision_changes(const Revisions& before, const Revisions& after);

/// Such as: the decoder "turbo" has changed from revision 1 to 2.
std::string format_revision_change(const RevisionChange& change);

}  // namespace haarvest
