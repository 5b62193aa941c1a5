// Jobs and synthetic results for the result file tests. No trial is run.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "runner/result_file/results.hpp"
#include "tests/support/temporary_directory.hpp"

namespace haarvest {

using Overrides = std::vector<std::string>;

class StorageTest : public TemporaryDirectoryTest {
 protected:
  /// BPSK on WBES with 10 trials and no axes, before `overrides`.
  Job make_job(const Overrides& overrides) const;
  /// Each point has its `trials` and a prediction, which depend only on its model.
  Results make_results(const Overrides& overrides) const;

  std::vector<std::string> list_files() const;
};

std::string read_contents(const std::filesystem::path& path);

/// The first `trials` trials of the model at `get_point`. All except every third have a bit error.
TrialStatistics make_synthetic_statistics(const Job& job, std::size_t point, std::int64_t trials);
Prediction make_synthetic_prediction(const Job& job, std::size_t point);

/// Adds synthetic curves and thresholds in the shape that a run produces.
void add_curves(Results& results);

/// `results` with the revision of `part` set to `revision`.
Results with_revision(Results results, const std::string& part, const std::string& revision);

/// The bit pattern of each value, so that NaNs compare equal.
std::vector<std::uint64_t> to_bit_patterns(const Prediction& prediction);
std::vector<std::uint64_t> to_bit_patterns(const Curves& curves);

inline auto throws_invalid_input(const std::string& substring) {
  return testing::ThrowsMessage<InvalidInput>(testing::HasSubstr(substring));
}

}  // namespace haarvest
