#include "runner/merge/merge.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <print>

#include "haarvest/statistics/stop_rule.hpp"
#include "runner/commands/command.hpp"
#include "runner/job/components.hpp"

namespace haarvest {
namespace {

std::ptrdiff_t count_unfinished_points(const Results& results) {
  return std::ranges::count(get_point_statuses(results), Status::unfinished);
}

std::string describe_stop_rule(const Job& job) {
  std::string text = std::format("trials={}", job.get_options().trials);
  for (const std::string_view key : stop_rule_keys) {
    for (const Value& value : job.get_values(key)) text += std::format(" {}={}", key, to_string(value));
  }
  return text;
}

/// Files of one study usually hold the same input matrices, which can be large, so all parts share one copy.
void share_arrays(Job& job, std::map<Digest, std::shared_ptr<const Array>>& cache) {
  for (auto& [name, array] : job.fixed.arrays)
    array = cache.try_emplace(array->get_fingerprint(), array).first->second;
}

void print_summary(const Results& merged, const std::string& name) {
  std::println(stderr, "Wrote {} points to {}.", merged.job.size(), name);
  if (!merged.pooled_seeds.empty()) {
    const std::size_t seeds = merged.pooled_seeds.size();
    std::println(stderr, "Each is the sum over {} seed{}.", seeds, seeds == 1 ? "" : "s");
  } else if (const std::ptrdiff_t unfinished = count_unfinished_points(merged); unfinished > 0) {
    std::print(stderr,
               "{} are unfinished under the merged stop rule, {}. To complete them, run a job with the "
               "merged grid on this file.\n",
               unfinished, describe_stop_rule(merged.job));
  }
  if (find_refined_axis(merged.job) != nullptr && merged.curves.predictions.empty()) {
    std::print(stderr,
               "The files' curves of theory do not cover the merged grid. Running its job on a merged file "
               "that is not pooled adds them.\n");
  }
}

}  // namespace

int execute_merge(const MergeOptions& options) {
  const Output output(options.output);
  output.check_overwrite(options.overwrite, options.inputs);
  std::vector<MergeInput> parts;
  std::map<Digest, std::shared_ptr<const Array>> arrays;
  for (const std::filesystem::path& input : options.inputs) {
    Results& results = parts.emplace_back(MergeInput{input.string(), read_results(input)}).results;
    share_arrays(results.job, arrays);
    // A pooled file does not record that a part was unfinished.
    if (options.pool && results.pooled_seeds.empty() && count_unfinished_points(results) > 0) {
      std::println(stderr, "{} is unfinished; the trials that it has are pooled.", input.string());
    }
  }
  const Results merged = options.pool ? pool_results(std::move(parts)) : join_results(std::move(parts));
  const auto replaced = output.request_backup();
  write_results(merged, output, options.inputs);
  print_summary(merged, options.output.string());
  if (replaced) std::println(stderr, "The replaced file is kept as {}.", replaced->string());
  return exit_complete;
}

}  // namespace haarvest
