#include "runner/job_file/named_arrays.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "haarvest/registry/registry.hpp"
#include "haarvest/text/join.hpp"
#include "runner/input/input_files.hpp"
#include "runner/job/limits.hpp"
#include "runner/job/strings.hpp"

namespace haarvest {
namespace {

[[noreturn]] void throw_unknown_component(const std::string& key, const std::string& name,
                                          const Parameters& tables) {
  std::vector<std::string> names;
  for (const Description* component : get_components(key)) names.push_back(component->name);
  for (const auto& table : tables.arrays) {
    if (refers_to_array(key, table.first, tables)) names.push_back(table.first);
  }
  const std::vector<std::string> nearest = find_nearest_names(name, names);
  std::string suggestion =
      nearest.empty() ? "" : std::format(". Did you mean {}?", format_alternatives(nearest));
  if (name.contains(',')) suggestion = ". A list takes brackets";
  throw InvalidInput(std::format("`{}` must be {}, not {}{}", key, format_alternatives(names),
                                 format_excerpt(name), suggestion));
}

/// The registry treats any array with a prior's name as that prior's table, so a file must not have the name.
bool is_name_in_use(const std::string& reference, const Parameters& data,
                    const std::vector<KeyAssignment>& assignments) {
  const Parameters with_reference{.values = {}, .arrays = {{reference, nullptr}}};
  return data.arrays.contains(reference) || std::ranges::any_of(assignments, [&](const KeyAssignment& other) {
           return !get_components(other.key->name).empty() &&
                  refers_to_array(other.key->name, reference, with_reference) &&
                  std::ranges::contains(other.values, Value(reference));
         });
}

Array load_input_array(const Key& key, const std::string& reference, const std::filesystem::path& directory,
                       std::map<std::string, Array>& in_memory, std::size_t capacity) {
  const Layout layout = key.kind == Key::Kind::matrix_file ? Layout::matrices : Layout::numbers;
  if (auto entry = in_memory.extract(reference))
    return apply_layout(std::move(entry.mapped()), layout, capacity);
  if (std::error_code ignored; parse_real(reference) && !exists(directory / reference, ignored)) {
    throw InvalidInput(
        std::format("give the name of a file that holds the numbers, not the number {}", reference));
  }
  return read_input(directory, reference, layout, capacity);
}

std::string describe_array(const Array& array) {
  if (array.shape.size() == 1) return std::format("{} values", array.shape[0]);
  return std::format("{} {} {} of {} outputs x {} inputs", array.shape[0],
                     array.field == Field::complex ? "complex" : "real",
                     array.shape[0] == 1 ? "matrix" : "matrices", array.shape[1], array.shape[2]);
}

}  // namespace

Parameters resolve_prior_tables(JobFile& file) {
  Parameters all_tables;
  std::map<std::string, std::string> spellings;
  for (PriorTable& table : file.priors) {
    // A table may shadow a built-in prior, so that adding a built-in prior never breaks a job.
    if (!spellings.emplace(normalize_name(table.name), table.name).second) {
      throw InvalidInput(table.location + ": there already is a table of this name: choose another");
    }
    all_tables.arrays[table.name] = std::make_shared<Array>(std::move(table.rows));
  }
  Parameters used_tables;
  for (KeyAssignment& assignment : file.assignments) {
    const std::string& key = assignment.key->name;
    if (get_components(key).empty()) continue;
    for (Value& value : assignment.values) {
      const std::string reference = to_string(value);
      const auto table = spellings.find(normalize_name(reference));
      if (table != spellings.end() && refers_to_array(key, table->second, all_tables)) {
        value = table->second;
        used_tables.arrays.insert(*all_tables.arrays.find(table->second));
      } else if (find_component(key, reference) == nullptr) {
        call_with_location(assignment.location, [&] { throw_unknown_component(key, reference, all_tables); });
      }
    }
  }
  return used_tables;
}

void add_input_arrays(Parameters& data, const std::vector<KeyAssignment>& assignments,
                      const std::filesystem::path& directory, std::map<std::string, Array> in_memory) {
  std::size_t capacity = limits::max_input_numbers;
  std::map<std::string, Key::Kind> kind_by_reference;
  for (const KeyAssignment& assignment : assignments) {
    const Key& key = *assignment.key;
    if (!key.is_file_path()) continue;
    for (const Value& value : assignment.values) {
      const std::string reference = to_string(value);
      if (kind_by_reference.contains(reference) && kind_by_reference[reference] == key.kind) continue;
      call_with_location(std::format("{}: `{}`", assignment.location, key.name), [&] {
        if (is_name_in_use(reference, data, assignments)) {
          throw InvalidInput("a prior or another key's file has this name: rename one");
        }
        Array array = load_input_array(key, reference, directory, in_memory, capacity);
        capacity -= array.values.size();
        data.arrays[reference] = std::make_shared<Array>(std::move(array));
      });
      kind_by_reference[reference] = key.kind;
    }
  }
}

std::vector<std::string> describe_input_arrays(const Job& job) {
  std::set<std::string> file_keys;
  for (const Description* ensemble : get_components("matrix")) {
    for (const Key& key : ensemble->keys) {
      if (key.is_file_path()) file_keys.insert(key.name);
    }
  }
  std::vector<std::string> fields;
  for (const Value& field : job.get_values("field")) fields.push_back(to_string(field));
  std::vector<std::string> lines;
  for (const std::string& key : file_keys) {
    for (const Value& value : job.get_values(key)) {
      const std::string reference = to_string(value);
      lines.push_back(std::format("{}: {}; field = {}", reference,
                                  describe_array(*job.fixed.arrays.at(reference)), join(fields, ", ")));
    }
  }
  return lines;
}

}  // namespace haarvest
