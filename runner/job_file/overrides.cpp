#include "runner/job_file/overrides.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

/// The quantities that `key` determines. Equivalent keys have one in common.
std::vector<std::string_view> get_quantities(const std::string& key) {
  if (key == "size") return {"inputs", "outputs"};
  if (key == "beta" || key == "ratio") return {"outputs"};
  if (key == "ebn0_db") return {"snr_db"};
  if (key == "assumed_ebn0_db") return {"assumed_snr_db"};
  return {key};
}

bool are_equivalent(const KeyAssignment& first, const KeyAssignment& second) {
  const std::vector<std::string_view> quantities = get_quantities(first.key->name);
  return std::ranges::find_first_of(quantities, get_quantities(second.key->name)) != quantities.end();
}

void reject_duplicates(const std::vector<KeyAssignment>& assignments) {
  for (auto later = assignments.begin(); later != assignments.end(); ++later) {
    for (auto earlier = assignments.begin(); earlier != later; ++earlier) {
      if (!are_equivalent(*earlier, *later)) continue;
      throw InvalidInput(std::format("{}: `{}` sets the same quantity as `{}` at {}: keep one",
                                     later->location, later->key->name, earlier->key->name,
                                     earlier->location));
    }
  }
}

void replace_key(std::vector<KeyAssignment>& assignments, const KeyAssignment& override) {
  const auto is_replaced = [&](const KeyAssignment& old) { return are_equivalent(old, override); };
  const auto index = std::ranges::find_if(assignments, is_replaced) - assignments.begin();
  std::erase_if(assignments, is_replaced);
  assignments.insert(assignments.begin() + index, override);
}

void replace_tables(std::vector<PriorTable>& tables, const std::vector<PriorTable>& overrides) {
  std::set<std::string> names;
  for (const PriorTable& table : overrides) names.insert(normalize_name(table.name));
  std::erase_if(tables, [&](const PriorTable& old) { return names.contains(normalize_name(old.name)); });
  tables.insert(tables.end(), overrides.begin(), overrides.end());
}

}  // namespace

JobFile apply_overrides(JobFile file, const std::vector<std::string>& overrides) {
  std::vector<KeyAssignment> replacements;
  for (const std::string& text : overrides) {
    if (is_prior_table_override(text)) {
      replace_tables(file.priors, parse_prior_tables(text));
    } else if (KeyAssignment assignment = parse_override(text); !assignment.values.empty()) {
      replacements.push_back(std::move(assignment));
    } else {
      std::erase_if(file.assignments, [&](const KeyAssignment& old) { return old.key == assignment.key; });
    }
  }
  reject_duplicates(replacements);
  reject_duplicates(file.assignments);
  for (const KeyAssignment& replacement : replacements) replace_key(file.assignments, replacement);
  return file;
}

}  // namespace haarvest
