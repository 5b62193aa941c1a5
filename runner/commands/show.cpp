#include <print>

#include "runner/commands/command.hpp"
#include "runner/merge/grid_matcher.hpp"
#include "runner/output/descriptor.hpp"
#include "runner/terminal/table.hpp"

namespace haarvest {
namespace {

void print_notes(const Results& results, const std::string& table) {
  if (!results.pooled_seeds.empty()) {
    const std::vector<Value> seeds(results.pooled_seeds.begin(), results.pooled_seeds.end());
    std::println(stderr, "\nPooled over the seeds {}.", format_values(seeds));
  }
  const bool has_worst_column = table.find(" worst") < table.find('\n');
  if (!has_worst_column) return;
  std::string selections;
  for (const Axis& axis : results.job.axes) selections += axis.values.size() > 1 ? axis.key + "=... " : "";
  std::print(stderr,
             "\n`worst` is a point's worst trial; --csv has the worst {}. To look inside one:\n"
             "  haarvest replay FILE.h5 {}--trial NUMBER -o TRIAL.h5\n",
             TrialStatistics::max_worst_trials, selections);
}

}  // namespace

int execute_show(const ShowOptions& options) {
  const Results results = read_results(options.file, Traces::skip);
  if (!options.at.empty()) {
    std::print("{}", format_crossings(results, options.at, options.along, options.csv));
  } else if (options.csv) {
    print_csv(results, stdout);
  } else {
    const std::string table = format_table(results);
    std::print("{}", table);
    check_system_call(std::fflush(stdout));
    print_notes(results, table);
  }
  return exit_complete;
}

}  // namespace haarvest
