#include "runner/terminal/table.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <format>
#include <functional>
#include <map>
#include <set>

#include "haarvest/decoders/message_passing/options.hpp"
#include "haarvest/experiment/model.hpp"
#include "haarvest/text/join.hpp"
#include "runner/result_file/variables.hpp"
#include "runner/terminal/line_width.hpp"
#include "runner/terminal/table_columns.hpp"

namespace haarvest {
namespace {

std::size_t get_table_width() {
  if (const char* columns = std::getenv("COLUMNS")) {
    if (const long width = std::strtol(columns, nullptr, 10); width > 0)
      return static_cast<std::size_t>(width);
  }
  return get_terminal_width(STDOUT_FILENO).value_or(120);
}

std::string format_scientific(double value, int decimals) {
  if (std::isnan(value)) return absent_cell;
  return value == 0 ? "0" : std::format("{:.{}e}", value, decimals);
}

std::string format_cell(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return format_scientific(*real, 3);
  return value == Value(integer_fill_value) ? absent_cell : to_string(value);
}

/// If a table is too wide, columns are omitted in this order, and from the right.
enum class Priority { low, medium, high, essential };

class PointTable {
 public:
  explicit PointTable(const Results& results)
      : points_(make_point_views(results)),
        variables_(list_point_variables(results)),
        columns_(make_axis_columns(results.job)),
        priorities_(columns_.size(), Priority::essential) {}

  bool any_point(const std::function<bool(const PointView&)>& predicate) const {
    return std::ranges::any_of(points_, predicate);
  }

  /// A column whose cells are all absent is not added.
  void add(Column column, Priority priority, const std::function<std::string(const PointView&)>& text) {
    for (const PointView& point : points_) column.cells.push_back(text(point));
    if (std::ranges::count(column.cells, absent_cell) == std::ssize(points_)) return;
    columns_.push_back(std::move(column));
    priorities_.push_back(priority);
  }

  void add(const std::string& name, Priority priority) {
    const auto variable = std::ranges::find(variables_, name, &Label::name);
    if (variable == variables_.end()) return;
    add({.heading = escape_control_characters(name), .left_aligned = name == "status"}, priority,
        [&](const PointView& point) { return format_cell(variable->get(point)); });
  }

  void add_interval(Interval Summary::* rate, Priority priority) {
    add({.heading = "95% interval", .left_aligned = true}, priority, [&](const PointView& point) {
      const auto [lower, mean, upper] = point.summary.*rate;
      return std::isnan(upper)
                 ? absent_cell
                 : std::format("[{}, {}]", format_scientific(lower, 2), format_scientific(upper, 2));
    });
  }

  /// Returns the headings of the omitted columns.
  std::vector<std::string> fit_to_width(std::size_t width) {
    std::size_t total = 0;
    for (const Column& column : columns_) total += column.get_width();
    std::vector<std::string> omitted;
    while (total > width + 2) {
      const auto lowest = std::min_element(priorities_.rbegin(), priorities_.rend()).base() - 1;
      if (*lowest == Priority::essential) break;
      const auto column = columns_.begin() + (lowest - priorities_.begin());
      total -= column->get_width();
      omitted.push_back(column->heading);
      columns_.erase(column);
      priorities_.erase(lowest);
    }
    return omitted;
  }

  std::string format() const { return format_columns(columns_); }

 private:
  std::vector<PointView> points_;
  std::vector<Variable<PointView>> variables_;
  std::vector<Column> columns_;
  std::vector<Priority> priorities_;
};

void add_error_rates(PointTable& table, Priority replica_priority) {
  table.add("ber", Priority::essential);
  table.add_interval(&Summary::ber, Priority::high);
  table.add("theory_ber", Priority::high);
  table.add("replica_ber", replica_priority);
  // With one bit per symbol, the SER equals the BER.
  if (table.any_point([](const PointView& point) { return point.setup.bits != 1; })) {
    table.add("ser", Priority::high);
    table.add("theory_ser", Priority::low);
  }
}

void add_squared_errors(PointTable& table, Priority replica_priority) {
  table.add("mse", Priority::essential);
  table.add_interval(&Summary::mse, Priority::high);
  if (table.any_point(
          [](const PointView& point) { return point.summary.mse.mean > 1.5 * point.summary.mse_median; })) {
    table.add("mse_median", Priority::high);
  }
  table.add("theory_mse", Priority::high);
  table.add("replica_mse", replica_priority);
  if (table.any_point(
          [](const PointView& point) { return point.summary.nmse > 1.5 * point.summary.aligned_nmse; })) {
    table.add("aligned_nmse", Priority::medium);
  }
  if (table.any_point([](const PointView& point) {
        return point.summary.success_rate > 0 && point.summary.success_rate < 1;
      })) {
    table.add("success_rate", Priority::low);
  }
}

void add_convergence_columns(PointTable& table, const Results& results) {
  for (const Variable<PointView>& diagnostic : list_diagnostic_variables(results))
    table.add(diagnostic.name, Priority::medium);
  if (table.any_point([](const PointView& point) { return point.statistics.diverged > 0; }))
    table.add("diverged", Priority::essential);
  if (table.any_point([](const PointView& point) { return point.statistics.unconverged > 0; }))
    table.add("unconverged", Priority::medium);
  table.add({"worst"}, Priority::medium,
            [](const PointView& point) { return format_cell(get_worst_trial(point.statistics, 0)); });
}

void select_columns(PointTable& table, const Results& results) {
  const bool simulated = table.any_point([](const PointView& point) { return point.statistics.trials > 0; });
  const Priority replica_priority = simulated ? Priority::low : Priority::medium;
  table.add("trials", Priority::essential);
  add_error_rates(table, replica_priority);
  if (!simulated || table.any_point([](const PointView& point) { return point.setup.bits == 0; })) {
    add_squared_errors(table, replica_priority);
  }
  if (simulated) {
    add_convergence_columns(table, results);
  } else {
    table.add("mutual_information", Priority::medium);
  }
  const bool unfinished =
      table.any_point([](const PointView& point) { return point.status == "unfinished"; });
  table.add("status", unfinished ? Priority::essential : Priority::medium);
}

std::string format_threshold_table(const Results& results) {
  const std::optional<std::string> key = results.job.get_options().thresholds_key;
  if (!key || results.curves.thresholds.empty()) return "";
  std::vector<Column> columns = make_axis_columns(remove_axis(results.job, *key));
  for (const Variable<Thresholds>& variable : get_threshold_variables()) {
    Column column{variable.name};
    for (const Thresholds& thresholds : results.curves.thresholds) {
      const double value = std::get<double>(variable.get(thresholds));
      column.cells.push_back(std::isnan(value) ? absent_cell : std::format("{:#.6g}", value));
    }
    // A dash means that the transition does not exist, but `threshold_l1` applies only to a sparse prior.
    const bool empty = std::ranges::count(column.cells, absent_cell) == std::ssize(column.cells);
    if (!empty || variable.name != "threshold_l1") columns.push_back(std::move(column));
  }
  return std::format("\nThresholds of {}:\n{}", *key, format_columns(columns));
}

void add_missing_theory_notes(const Results& results, std::vector<std::string>& notes) {
  constexpr std::size_t max_reasons = 8;
  std::map<std::string, std::vector<std::size_t>> points_by_reason;
  for (std::size_t p = 0; p < results.predictions.size(); ++p) {
    const std::optional<Prediction>& prediction = results.predictions[p];
    if (prediction && !prediction->decoder.reason.empty())
      points_by_reason[prediction->decoder.reason].push_back(p);
  }
  const std::size_t end = notes.size() + max_reasons;
  for (const auto& [reason, points] : points_by_reason) {
    if (notes.size() == end) {
      notes.emplace_back("`show --csv` gives the other reasons, as `theory_note`.");
      return;
    }
    const std::string first = results.job.format_label(points.front());
    const std::string location = points.size() == results.job.size() ? ""
                                 : points.size() == 1
                                     ? " at " + first
                                     : std::format(" at {} points, such as {}", points.size(), first);
    notes.push_back(std::format("Theory is missing{}: {}.", location, reason));
  }
}

/// If `variant` is an axis, its column says the same.
void add_variant_note(const Job& job, std::vector<std::string>& notes) {
  if (job.find_axis("variant") != nullptr || !selects_adaptive_variant(job.get_point(0))) return;
  std::vector<std::string> names;
  for (const Value& name : job.get_values("decoder")) {
    const Description* decoder = find_component("decoder", to_string(name));
    if (decoder != nullptr && std::ranges::contains(decoder->keys, "variant", &Key::name))
      names.push_back(to_string(name));
  }
  if (names.empty()) return;
  notes.push_back(
      std::format(R"(Adaptive variant: {}. For the published algorithm, set `variant` = "published".)",
                  join(names, ", ")));
}

/// The revision of an adaptive variant belongs to the model's algorithm, not to a registered component.
void add_variant_changes(const Results& results, std::size_t point, std::set<std::string>& changes) {
  try {
    const Revisions current(get_revisions(make_model(results.job.get_point(point))));
    for (const RevisionChange& change : find_revision_changes(results.setups[point].revisions, current)) {
      if (change.part == adaptive_variant_part) changes.insert(format_revision_change(change));
    }
  } catch (const InvalidInput&) {
    return;  // this program lacks one of the point's components
  }
}

void add_revision_notes(const Results& results, std::vector<std::string>& notes) {
  std::map<const std::vector<Revision>*, std::size_t> lists;  // each with its first point
  for (std::size_t p = 0; p < results.setups.size(); ++p) {
    if (results.point_statistics[p].trials > 0) lists.emplace(&results.setups[p].revisions.get_list(), p);
  }
  std::set<std::string> changes;
  for (const auto& [list, point] : lists) {
    add_variant_changes(results, point, changes);
    for (const auto& [role, name, revision] : *list) {
      const Description* component = find_component(role, name);
      if (component == nullptr || component->revision.empty() || component->revision == revision) continue;
      changes.insert(format_revision_change(RevisionChange{role, name, revision, component->revision}));
    }
  }
  if (!changes.empty()) {
    notes.push_back(std::format("Since these trials were run, {}. A new run may give other numbers.",
                                join(changes, ", and ")));
  }
  if (results.theory_revision < theory_revision) {
    notes.emplace_back(
        results.pooled_seeds.empty()
            ? "The theory is of an older revision. Run the job again to bring it up to date."
            : "The theory is of an older revision. Run the seeds' jobs again, then pool them again.");
  }
}

}  // namespace

std::string format_table(const Results& results) {
  const std::size_t width = get_table_width();
  PointTable table(results);
  select_columns(table, results);
  std::vector<std::string> notes;
  if (const std::vector<std::string> omitted = table.fit_to_width(width); !omitted.empty()) {
    notes.push_back(
        std::format("Columns omitted to fit the width: {}; see `show --csv`.", join(omitted, ", ")));
  }
  add_variant_note(results.job, notes);
  add_missing_theory_notes(results, notes);
  add_revision_notes(results, notes);

  std::string text = table.format() + format_threshold_table(results) + (notes.empty() ? "" : "\n");
  for (const std::string& note : notes) text += wrap_text(escape_control_characters(note), width) + '\n';
  return text;
}

}  // namespace haarvest
