#include "runner/job_file/assignments.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <map>

#include "haarvest/registry/registry.hpp"
#include "runner/job/limits.hpp"
#include "runner/job/range.hpp"
#include "runner/job/strings.hpp"
#include "runner/job/values.hpp"

namespace haarvest {
namespace {

using Fields = std::map<std::string, const toml::node*>;

/// The entries of a range table or a prior table, by normalized name.
Fields parse_fields(const toml::table& table, const std::vector<std::string>& allowed) {
  Fields fields;
  for (const auto& [name, node] : table) {
    if (!find_equivalent_name(name, allowed)) {
      throw InvalidInput(
          std::format("{} is not one of {}", format_excerpt(name), format_alternatives(allowed, "`")));
    }
    if (!fields.emplace(normalize_name(name), &node).second)
      throw InvalidInput(std::format("`{}` is set twice", normalize_name(name)));
  }
  return fields;
}

Value parse_scalar(const toml::node& node, const std::string& name) {
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* real = node.as_floating_point()) return real->get();
  if (const auto* string = node.as_string()) return string->get();
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  if (node.is_time()) throw InvalidInput(std::format("`{}`: a range needs quotes, as in \"10:10:30\"", name));
  throw InvalidInput(std::format("`{}` must hold numbers or quoted strings", name));
}

double parse_number(const toml::node& node, const std::string& name) {
  return std::get<double>(to_value({.name = name, .help = ""}, parse_scalar(node, name)));
}

std::vector<double> parse_table_range(const toml::table& table, bool integer_valued) {
  const Fields fields = parse_fields(table, {"from", "to", "step", "factor", "count", "log"});
  const auto get_field = [&](const std::string& name) {
    if (!fields.contains(name)) throw InvalidInput(std::format("the range needs `{}`", name));
    return parse_number(*fields.at(name), name);
  };
  if (fields.count("step") + fields.count("factor") + fields.count("count") > 1) {
    throw InvalidInput("a range takes only one of `step`, `factor` and `count`");
  }
  if (fields.contains("log") && !(fields.at("log")->is_boolean() && fields.contains("count"))) {
    throw InvalidInput("a logarithmic range takes either `factor`, or `count` with `log = true`");
  }
  const double from = get_field("from");
  const double to = get_field("to");
  if (!fields.contains("factor") && !fields.contains("count")) {
    return make_range_by_step(from, to, fields.contains("step") ? get_field("step") : 1);
  }
  const bool logarithmic = fields.contains("log") && fields.at("log")->value_or(false);
  std::vector<double> values = fields.contains("factor")
                                   ? make_range_by_factor(from, to, get_field("factor"))
                                   : make_range_by_count(from, to, get_field("count"), logarithmic);
  if (integer_valued)
    std::ranges::transform(values, values.begin(), [](double value) { return std::round(value); });
  return values;
}

/// Appends the scalar in `node`, or all values of the range in it.
void add_item(KeyAssignment& assignment, const toml::node& node) {
  const Key& key = *assignment.key;
  const std::string text = node.value_or(std::string());
  if (!is_numeric(key) || (!node.is_table() && !text.contains(':'))) {
    assignment.values.push_back(to_value(key, parse_scalar(node, key.name)));
    return;
  }
  assignment.is_axis = true;
  const std::vector<double> range = call_with_location("`" + key.name + "`", [&] {
    return node.is_table() ? parse_table_range(*node.as_table(), key.kind == Key::Kind::integer)
                           : parse_range(text);
  });
  for (const double value : range) assignment.values.push_back(to_value(key, value));
}

KeyAssignment make_assignment(const Key& key, const toml::node& node, const std::string& location) {
  KeyAssignment assignment{&key, {}, node.is_array(), location};
  if (!node.is_array()) {
    add_item(assignment, node);
    return assignment;
  }
  for (const toml::node& item : *node.as_array()) {
    add_item(assignment, item);
    if (assignment.values.size() > limits::max_grid_points) {
      throw InvalidInput(std::format("`{}` has more values than the limit of {} grid points", key.name,
                                     limits::max_grid_points));
    }
  }
  if (assignment.values.empty()) {
    throw InvalidInput(std::format("`{}` is an empty list: give it a value, or leave the key out", key.name));
  }
  return assignment;
}

/// In TOML, a job key appended to the file becomes an entry of the last table.
void reject_job_keys(const toml::table& prior, const std::vector<std::string>& table_keys) {
  for (const auto& entry : prior) {
    const Key* key = find_key(normalize_name(entry.first));
    if (key != nullptr && !find_equivalent_name(key->name, table_keys)) {
      throw InvalidInput(std::format("`{}` is a key of the job: move it above the first table", key->name));
    }
  }
}

Array parse_prior_rows(const toml::node& node) {
  const std::vector<std::string> names = {"weights", "means", "variances"};
  if (node.is_table()) reject_job_keys(*node.as_table(), names);
  const Fields fields = node.is_table() ? parse_fields(*node.as_table(), names) : Fields{};
  const auto get_column = [&](const std::string& name) -> const toml::array& {
    const toml::array* list = fields.contains(name) ? fields.at(name)->as_array() : nullptr;
    if (list != nullptr && !list->empty()) return *list;
    throw InvalidInput(std::format("a prior needs `{}`, a list with one entry for each component", name));
  };
  const toml::array& weights = get_column("weights");
  const toml::array& means = get_column("means");
  const toml::array& variances = get_column("variances");
  if (means.size() != weights.size() || variances.size() != weights.size()) {
    throw InvalidInput(
        std::format("there are {} `weights`, {} `means` and {} `variances`: give as many of each",
                    weights.size(), means.size(), variances.size()));
  }
  Array rows{.shape = {static_cast<Index>(weights.size()), 4}, .values = {}};
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const toml::array* pair = means[i].as_array();
    if (pair != nullptr && pair->size() != 2)
      throw InvalidInput(
          std::format("entry {} of `means` has {} elements; expected a number or [re, im]", i, pair->size()));
    if (pair != nullptr) rows.field = Field::complex;
    rows.values.insert(
        rows.values.end(),
        {parse_number(weights[i], "weights"), parse_number(pair != nullptr ? (*pair)[0] : means[i], "means"),
         pair != nullptr ? parse_number((*pair)[1], "means") : 0, parse_number(variances[i], "variances")});
  }
  return rows;
}

std::string format_location(const toml::source_region& source, const std::string& file) {
  return std::format("{}:{}", file, source.begin.line);
}

PriorTable parse_prior_table(std::string_view name, const toml::node& node,
                             const std::string& source_location) {
  const std::string location = std::format("{}: [priors.{}]", source_location, name);
  return {std::string(name), call_with_location(location, [&] { return parse_prior_rows(node); }), location};
}

toml::table parse_toml(std::string_view text, const std::string& file) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::vector<std::string_view> lines = split(text, "\n");
    const std::string_view line =
        lines[std::clamp<std::size_t>(error.source().begin.line, 1, lines.size()) - 1];
    const bool unquoted = line.contains('=') && line.find_first_of("\"'") == std::string_view::npos;
    if (error.description().contains("'prior.")) {
      throw InvalidInput(file + ": the table of a prior is [priors.NAME], not [prior.NAME]");
    }
    throw InvalidInput(std::format(
        "{}: {} is not valid TOML. {}{}", format_location(error.source(), file), format_excerpt(line),
        error.description(),
        unquoted ? ". In a job file, strings and ranges need quotes, and lists need commas" : ""));
  }
}

/// Splits `text` at the commas outside quotes and braces.
std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  char closing = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (closing != 0) {
      if (text[i] == closing) closing = 0;
    } else if (text[i] == '"' || text[i] == '\'' || text[i] == '{') {
      closing = text[i] == '{' ? '}' : text[i];
    } else if (text[i] == ',') {
      items.push_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  if (const std::string_view last = trim(text.substr(start)); !last.empty()) items.push_back(last);
  return items;
}

/// Appends a command-line item: as a TOML value if it parses as one, otherwise as a string.
void append_item(toml::array& items, const Key& key, std::string_view text) {
  if (text.empty()) throw InvalidInput(std::format("`{}` lacks a value", key.name));
  const bool delimited = text.find_first_of("\"'{[") == 0;
  try {
    const toml::table parsed = toml::parse(std::format("value = {}", text));
    const toml::node& node = *parsed.get("value");
    if (delimited || (is_numeric(key) && node.is_number())) {
      node.visit([&](const auto& value_node) { items.push_back(value_node); });
      return;
    }
  } catch (const toml::parse_error& error) {
    if (delimited) throw InvalidInput(std::format("`{}`: {}", key.name, error.description()));
  }
  items.push_back(text);
}

}  // namespace

JobFile parse_job_file(std::string_view text, const std::string& name) {
  const toml::table table = parse_toml(text, name);
  std::vector<const toml::key*> keys_by_line;
  for (const auto& entry : table) keys_by_line.push_back(&entry.first);
  std::ranges::sort(keys_by_line, {}, [](const toml::key* key) { return key->source().begin.line; });

  JobFile file;
  for (const toml::key* toml_key : keys_by_line) {
    const toml::node& node = *table.get(*toml_key);
    if (normalize_name(*toml_key) == "priors" && node.is_table()) {
      for (const auto& [prior, rows] : *node.as_table()) {
        file.priors.push_back(parse_prior_table(prior, rows, format_location(prior.source(), name)));
      }
      continue;
    }
    const std::string location = format_location(toml_key->source(), name);
    file.assignments.push_back(
        call_with_location(location, [&] { return make_assignment(get_key(*toml_key), node, location); }));
  }
  return file;
}

bool is_prior_table_override(std::string_view text) {
  return normalize_name(text.substr(0, text.find_first_of(".="))) == "priors";
}

std::vector<PriorTable> parse_prior_tables(std::string_view text) {
  const std::string location = "argument " + format_excerpt(text);
  const toml::table parsed = parse_toml(text, location);
  const toml::table* tables_by_name = parsed.size() == 1 ? parsed.cbegin()->second.as_table() : nullptr;
  if (tables_by_name == nullptr) {
    throw InvalidInput(location +
                       ": `priors` holds tables by name, each with `weights`, `means` and `variances`. "
                       "The key that chooses a prior is `prior`");
  }
  std::vector<PriorTable> tables;
  for (const auto& [name, rows] : *tables_by_name) tables.push_back(parse_prior_table(name, rows, location));
  return tables;
}

KeyAssignment parse_override(std::string_view text) {
  const std::string location = "argument " + format_excerpt(text);
  return call_with_location(location, [&]() -> KeyAssignment {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos)
      throw InvalidInput("expected key=value, with no spaces outside quotes");
    const Key& key = get_key(trim(text.substr(0, equals)));
    const std::string_view value = trim(text.substr(equals + 1));
    if (normalize_name(value) == "none" && !find_equivalent_name(value, key.choices))
      return {&key, {}, false, location};
    toml::array items;
    if (!value.starts_with('[') || !value.ends_with(']')) {
      append_item(items, key, value);
      return make_assignment(key, items[0], location);
    }
    for (const std::string_view item : split_list(value.substr(1, value.size() - 2)))
      append_item(items, key, item);
    return make_assignment(key, items, location);
  });
}

}  // namespace haarvest
