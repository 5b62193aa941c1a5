#include "tests/runner/result_file/fixture.hpp"

#include <bit>
#include <fstream>
#include <sstream>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/experiment/stream_key.hpp"
#include "runner/job_file/read_job.hpp"
#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

double hash_to_double(const Parameters& parameters) {
  return compute_stream_key(make_model(parameters.with("seed", std::int64_t{1})))[0] / 7e9;
}

void append_bits(const std::vector<double>& numbers, std::vector<std::uint64_t>& bits) {
  bits.push_back(numbers.size());
  for (const double number : numbers) bits.push_back(std::bit_cast<std::uint64_t>(number));
}

}  // namespace

Job StorageTest::make_job(const Overrides& overrides) const {
  const std::string path = write_file("job.toml", R"(# Größe
matrix = "wbes"
prior = "bpsk"
inputs = 16
beta = 2
snr_db = 6
iterations = 6
trials = 10
)");
  return read_job({.file = path, .overrides = overrides});
}

Results StorageTest::make_results(const Overrides& overrides) const {
  Results results = make_empty_results(make_job(overrides));
  for (std::size_t p = 0; p < results.job.size(); ++p) {
    results.point_statistics[p] = make_synthetic_statistics(results.job, p, results.job.get_options().trials);
    results.predictions[p] = make_synthetic_prediction(results.job, p);
  }
  return results;
}

std::vector<std::string> StorageTest::list_files() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(directory))
    names.push_back(entry.path().filename());
  return names;
}

std::string read_contents(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

TrialStatistics make_synthetic_statistics(const Job& job, std::size_t point, std::int64_t trials) {
  const Model model = make_model(job.get_point(point));
  const std::uint32_t key = compute_stream_key(model)[0];
  StatisticsAccumulator builder(make_scoring_options(model));
  for (std::int64_t trial = 0; trial < trials; ++trial) {
    const std::int64_t mixed = key / (trial + 1);
    TrialResult result{
        .mse = {}, .bit_errors = {}, .diverged = mixed % 5 == 0, .unconverged = mixed % 7 == 0};
    for (std::int64_t t = 0; t <= mixed % 6; ++t) {
      result.mse.push_back(static_cast<double>(mixed % 1009) / static_cast<double>(3001 + t));
      result.bit_errors.push_back(trial % 3 == 2 ? 0 : model.prior->bits() * (1 + (mixed + t) % 4));
    }
    result.symbol_errors = (result.bit_errors.back() + 1) / 2;
    result.aligned_mse = result.mse.back() / 2;
    result.diagnostics = {{"learned_sparsity", static_cast<double>(mixed % 11)}};
    builder.add(trial, result);
  }
  TrialStatistics stats = builder.get_statistics();
  stats.seconds = static_cast<double>(trials) / 4;
  return trials == 0 ? TrialStatistics{} : stats;
}

Prediction make_synthetic_prediction(const Job& job, std::size_t point) {
  const double number = hash_to_double(job.get_point(point));
  return {.decoder = {.mse = number,
                      .ber = number / 2,
                      .mse_trace = {1, 0.5, number},
                      .ber_trace = {number / 2},
                      .ser = number / 7,
                      .reason = "why not"},
          .replica_mse = number / 3,
          .replica_ber = quiet_nan,
          .mutual_information = number / 5,
          .scalar_ber = number / 6};
}

void add_curves(Results& results) {
  const Axis& axis = *find_refined_axis(results.job);
  const Job others = remove_axis(results.job, axis.key);
  Curves& curves = results.curves = {axis.key, get_finite_values(axis), {}, {}};
  curves.values.insert(curves.values.begin() + 1, (curves.values[0] + curves.values[1]) / 2);
  for (std::size_t row = 0; row < others.size(); ++row) {
    double number = 0;
    for (const double value : curves.values) {
      number = hash_to_double(others.get_point(row).with(axis.key, value));
      curves.predictions.push_back({.decoder = {.mse = number}, .replica_mse = number / 2});
    }
    if (results.job.get_options().thresholds_key)
      curves.thresholds.push_back({number, quiet_nan, number / 2, number / 3});
  }
}

Results with_revision(Results results, const std::string& part, const std::string& revision) {
  for (PointSetup& setup : results.setups) {
    std::vector<Revision> list = setup.revisions.get_list();
    const auto entry = std::ranges::find(list, part, &Revision::part);
    (entry != list.end() ? *entry : list.emplace_back(Revision{part, part, ""})).revision = revision;
    setup.revisions = Revisions(list);
  }
  return results;
}

std::vector<std::uint64_t> to_bit_patterns(const Prediction& prediction) {
  std::vector<std::uint64_t> bits;
  for (const Variable<Prediction>& variable : get_theory_variables()) {
    std::ranges::copy(to_string(variable.get(prediction)), std::back_inserter(bits));
  }
  append_bits(prediction.decoder.mse_trace, bits);
  append_bits(prediction.decoder.ber_trace, bits);
  return bits;
}

std::vector<std::uint64_t> to_bit_patterns(const Curves& curves) {
  std::vector<std::uint64_t> bits(curves.key.begin(), curves.key.end());
  append_bits(curves.values, bits);
  for (const Thresholds& entry : curves.thresholds)
    append_bits({entry.algorithmic, entry.optimal, entry.spinodal, entry.l1}, bits);
  for (const Prediction& prediction : curves.predictions)
    std::ranges::copy(to_bit_patterns(prediction), std::back_inserter(bits));
  return bits;
}

}  // namespace haarvest

// HDF5 leaks its cache when it cannot write or parse a file, which these tests cause deliberately.
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5"; }
