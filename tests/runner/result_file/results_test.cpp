#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <functional>
#include <random>

#include "haarvest/statistics/summary.hpp"
#include "runner/hdf5/hdf5.hpp"
#include "runner/terminal/table.hpp"
#include "tests/runner/result_file/fixture.hpp"

namespace {
std::function<void()> before_stale_read;
}

// Simulates NFS, where a read fails once another node has replaced the file. It interposes the C library's
// function for HDF5. NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pread64(int file, void* buffer, size_t count, off64_t offset) {
  if (!before_stale_read) return syscall(SYS_pread64, file, buffer, count, offset);
  std::exchange(before_stale_read, nullptr)();
  errno = ESTALE;
  return -1;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pread(int file, void* buffer, size_t count, off_t offset) {
  return pread64(file, buffer, count, offset);
}

namespace haarvest {
namespace {

class ResultFile : public StorageTest {
 protected:
  void save(const Results& results) const { write_results(results, Output(path)); }

  std::vector<double> read_variable(const std::string& name) const {
    return hdf5::read<double>(hdf5::open(hdf5::open_file(path), name));
  }

  Overrides make_random_overrides(std::mt19937& random) const {
    const std::string spectrum = write_file("größe, \"1\".txt", "1 2 3.5");
    const std::vector<Overrides> choices = {{"seed=[3,1,-9007199254740993]", "seed=[7]", "seed=2"},
                                            {"snr_db=[0.1,inf,-3]", "snr_db=0:0.7:3", "snr_db=inf"},
                                            {"beta=[2,1.1]", "beta=0.5"},
                                            {"prior=[bpsk,gaussian]", "prior=qam16", "prior=gaussian"},
                                            {"matrix=[wbes,gaussian]", "matrix=haar", "matrix=wbes"},
                                            {"trials=0", "trials=1", "trials=12"},
                                            {"stop_at_precision=0.1", "tolerance=0", "keep_trials=true"}};
    Overrides overrides;
    for (const Overrides& choice : choices) overrides.push_back(choice[random() % choice.size()]);
    if (overrides[4] == "matrix=haar") overrides.push_back("singular_values='" + spectrum + "'");
    for (std::size_t i = 1; i < overrides.size(); ++i) std::swap(overrides[i], overrides[random() % (i + 1)]);
    return overrides;
  }

  std::filesystem::path path = directory / "results.h5";
};

void expect_equal_results(const Results& read, const Results& written) {
  EXPECT_TRUE(read.job.axes == written.job.axes);
  EXPECT_TRUE(read.job.fixed.values == written.job.fixed.values);
  EXPECT_EQ(read.job.text, written.job.text);
  EXPECT_EQ(read.job.overrides, written.job.overrides);
  EXPECT_EQ(read.job.fixed.arrays.size(), written.job.fixed.arrays.size());
  for (const auto& [name, array] : written.job.fixed.arrays) {
    EXPECT_EQ(read.job.fixed.arrays.at(name)->get_fingerprint(), array->get_fingerprint());
  }
  EXPECT_TRUE(read.setups == written.setups);
  EXPECT_TRUE(read.point_statistics == written.point_statistics);
  for (std::size_t p = 0; p < written.job.size(); ++p) {
    ASSERT_EQ(read.predictions[p].has_value(), written.predictions[p].has_value());
    if (!written.predictions[p]) continue;
    EXPECT_EQ(to_bit_patterns(*read.predictions[p]), to_bit_patterns(*written.predictions[p]));
  }
  EXPECT_EQ(to_bit_patterns(read.curves), to_bit_patterns(written.curves));
  EXPECT_EQ(read.theory_revision, written.theory_revision);
  EXPECT_EQ(read.wisdom, written.wisdom);
  EXPECT_EQ(read.provenance.created, written.provenance.created);
  EXPECT_EQ(read.provenance.ranks, written.provenance.ranks);
  EXPECT_EQ(read.pooled_seeds, written.pooled_seeds);
}

TEST_F(ResultFile, RoundTripsRandomJobsExactly) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    const Overrides overrides = make_random_overrides(random);
    SCOPED_TRACE(testing::PrintToString(overrides));
    Results results = make_results(overrides);
    results.point_statistics[random() % results.job.size()] = {};
    results.predictions[random() % results.job.size()].reset();
    if (const Axis* axis = find_refined_axis(results.job)) {
      if (round % 2 == 0) results.job.fixed.values["thresholds"] = axis->key;
      if (round % 3 != 0) add_curves(results);
    }
    results.theory_revision = round;
    results.wisdom = std::string(round * 3000, 'w');
    results.provenance.ranks = round;

    save(results);

    const Results read = read_results(path);
    expect_equal_results(read, results);
  }
}

TEST_F(ResultFile, SummaryIsUnchangedWithoutTraces) {
  const Results results = make_results({"seed=[1,2]"});
  save(results);

  const Results read = read_results(path, Traces::skip);

  ASSERT_EQ(read.point_statistics[1].trace.size(), 1);
  EXPECT_EQ(compute_summary(read.point_statistics[1]).mse.mean,
            compute_summary(results.point_statistics[1]).mse.mean);
  EXPECT_EQ(compute_summary(read.point_statistics[1]).ber.high,
            compute_summary(results.point_statistics[1]).ber.high);
}

TEST_F(ResultFile, IndexesTracesCorrectlyAcrossChunks) {
  for (const std::size_t length : {900, 20'000, 70'000}) {
    const std::string seeds = length == 900 ? "seed=1:1:31" : "seed=[1,2]";
    Results results =
        make_results({"beta=[1,2]", "snr_db=1:1:5", seeds, "iterations=" + std::to_string(length)});
    const std::size_t points = results.job.size();
    for (std::size_t p = 0; p < points; ++p) {
      if (p % 7 == 3 || p > points * 2 / 3) results.point_statistics[p] = {};
    }

    save(results);

    const std::vector<double> stored = read_variable("mse_trace");
    ASSERT_EQ(stored.size(), points * length);
    for (std::size_t p = 0; p < points; ++p) {
      const std::vector<double> trace = compute_mse_trace(results.point_statistics[p]);
      EXPECT_THAT(stored[p * length],
                  testing::NanSensitiveDoubleEq(trace.empty() ? quiet_nan : trace.front()));
      EXPECT_THAT(stored[(p + 1) * length - 1],
                  testing::NanSensitiveDoubleEq(trace.empty() ? quiet_nan : trace.back()));
    }
  }
}

TEST_F(ResultFile, AllocatesNoChunksForEmptyTraces) {
  save(make_empty_results(make_job({"seed=1:1:1000", "iterations=1"})));
  const std::size_t without_traces = std::filesystem::file_size(path);

  save(make_empty_results(make_job({"seed=1:1:1000", "iterations=1000"})));

  constexpr std::size_t one_trace_variable = std::size_t{1000} * 1000 * sizeof(double);
  EXPECT_LT(std::filesystem::file_size(path), without_traces + one_trace_variable / 100);
}

TEST_F(ResultFile, StoresCurvesInAxisOrder) {
  Results results = make_results({"matrix=[wbes,gaussian]", "snr_db=[1,2,3]", "inputs=[16,32]"});
  ASSERT_EQ(results.job.axes[1].key, "inputs");
  std::swap(results.job.axes[1], results.job.axes[2]);
  add_curves(results);

  save(results);

  // (matrix, snr_db, inputs) = (1, 2, 0) in the file is (matrix, inputs, snr_db) = (1, 0, 2) in Curves.
  EXPECT_EQ(read_variable("curves/theory_mse").at((1 * 4 + 2) * 2 + 0),
            results.curves.predictions[(1 * 2 + 0) * 4 + 2].decoder.mse);
}

TEST_F(ResultFile, DetectsCorruption) {
  Results results = make_results({"snr_db=[1,2,3]", "seed=1:1:20", "thresholds=snr_db"});
  add_curves(results);
  save(results);
  const std::string intact = read_contents(path);
  std::mt19937 random(2);
  int rejected_count = 0;

  for (int round = 0; round < 150; ++round) {
    std::string damaged = intact;
    const std::size_t offset = random() % (intact.size() - 512);
    if (round % 2 == 0) damaged[offset] = static_cast<char>(damaged[offset] ^ (1 << (random() % 8)));
    if (round % 2 == 1) damaged.replace(offset, 512, 512, '\0');
    try {
      const Results read = read_results(write_file("damaged.h5", damaged));
      expect_equal_results(read, results);
    } catch (const InvalidInput& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("damaged.h5 is damaged"));
      ++rejected_count;
    }
  }

  EXPECT_GT(rejected_count, 30);
}

TEST_F(ResultFile, MissingColumnStaysNanAfterMoreTrials) {
  const Results results = make_results({});
  save(results);
  {
    const hdf5::Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    for (const char* column : {"state/tallies/successes.data", "state/theory/theory_ser.data"}) {
      hdf5::check(H5Ldelete(file, column, H5P_DEFAULT));
    }
  }

  Results read = read_results(path);
  read.point_statistics[0].merge(results.point_statistics[0]);

  EXPECT_TRUE(std::isnan(read.predictions[0]->decoder.ser));
  EXPECT_TRUE(std::isnan(compute_summary(read.point_statistics[0]).success_rate));
  EXPECT_DOUBLE_EQ(compute_summary(read.point_statistics[0]).nmse,
                   compute_summary(results.point_statistics[0]).nmse);
}

TEST_F(ResultFile, StoresDiagnosticsWithArbitraryNames) {
  Results results = make_results({"seed=[1,2]"});
  results.point_statistics[1].diagnostics = {{"a/b", {6}, 2}, {"mse", {8}, 2}, {"seed", {1}, 1}};

  save(results);

  EXPECT_THAT(read_variable("a_b"), testing::ElementsAre(testing::IsNan(), 3));
  EXPECT_EQ(read_variable("reported_mse").at(1), 4);
  EXPECT_EQ(read_variable("learned_sparsity").at(0),
            compute_diagnostic_mean(results.point_statistics[0], "learned_sparsity"));
  for (const char* name : {"a_b", "reported_mse"})
    EXPECT_THAT(format_table(results), testing::HasSubstr(name));
}

TEST_F(ResultFile, RetriesReadAfterRemoteReplacement) {
  save(make_results({}));
  write_results(make_results({"trials=12"}), Output(directory / "next.h5"));
  std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - std::chrono::minutes(1));
  before_stale_read = [&] { std::filesystem::rename(directory / "next.h5", path); };

  EXPECT_EQ(read_results(path).point_statistics[0].trials, 12);
  before_stale_read = nullptr;
}

TEST(Hdf5, IsInitializedBeforeMain) {
  // HDF5 assigns its type identifiers on initialisation.
  EXPECT_NE(H5T_NATIVE_DOUBLE_g, H5I_INVALID_HID);
}

TEST_F(ResultFile, ThrowsOnMissingTruncatedForeignOrNewerFile) {
  const auto read = [&] { read_results(path); };
  EXPECT_THAT(read, throws_invalid_input("No such file"));

  save(make_results({}));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  EXPECT_THAT(read, throws_invalid_input("is damaged"));

  hdf5::create_file(path).close_file();
  EXPECT_THAT(read, throws_invalid_input("is not a haarvest result file"));

  hdf5::write_attribute(hdf5::create_file(path), "format_version", format_version + 1);
  EXPECT_THAT(read, throws_invalid_input("`format_version` 3"));
}

TEST_F(ResultFile, ThrowsOnReservedAxisName) {
  Job clashing = make_job({});
  clashing.axes.push_back({"mse", {1.0, 2.0}});

  EXPECT_THAT([&] { make_empty_results(clashing); }, throws_invalid_input("`mse`"));
}

}  // namespace
}  // namespace haarvest
