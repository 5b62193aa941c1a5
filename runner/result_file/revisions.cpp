#include "runner/result_file/revisions.hpp"

#include <format>
#include <map>
#include <mutex>

namespace haarvest {

Revisions::Revisions(std::vector<Revision> list) {
  static std::mutex mutex;
  static std::map<std::vector<Revision>, std::string> texts;
  const std::scoped_lock guard(mutex);
  const auto [entry, inserted] = texts.try_emplace(std::move(list));
  list_ = &entry->first;
  text_ = &entry->second;
  if (!inserted) return;
  for (const auto& [part, name, revision] : *list_) {
    entry->second += std::format("{}{}={}@{}", text_->empty() ? "" : " ", part, name, revision);
  }
}

std::string RevisionChange::format_component() const { return std::format("the {} \"{}\"", part, name); }

std::vector<RevisionChange> find_revision_changes(const Revisions& before, const Revisions& after) {
  if (before == after) return {};
  std::map<std::pair<std::string, std::string>, std::pair<std::string, std::string>> components;
  for (const auto& [part, name, revision] : before.get_list()) components[{part, name}].first = revision;
  for (const auto& [part, name, revision] : after.get_list()) components[{part, name}].second = revision;
  std::vector<RevisionChange> changes;
  for (const auto& [component, revisions] : components) {
    if (revisions.first == revisions.second) continue;
    changes.push_back({component.first, component.second, revisions.first, revisions.second});
  }
  return changes;
}

std::string format_revision_change(const RevisionChange& change) {
  if (change.is_source_digest()) return std::format("the code of {} has changed", change.format_component());
  if (change.before.empty())
    return std::format("this model now uses {}, which is new", change.format_component());
  if (change.after.empty()) return std::format("this model no longer uses {}", change.format_component());
  return std::format("{} has changed from revision {} to {}", change.format_component(), change.before,
                     change.after);
}

}  // namespace haarvest
