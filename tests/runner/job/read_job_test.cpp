#include "runner/job_file/read_job.hpp"

#include <cmath>

#include "runner/job/limits.hpp"
#include "tests/runner/job/job_files.hpp"

namespace haarvest {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Values = std::vector<Value>;
using ReadJob = JobFiles;

std::vector<std::string> get_axis_keys(const Job& job) {
  std::vector<std::string> keys;
  keys.reserve(job.axes.size());
  for (const Axis& axis : job.axes) keys.push_back(axis.key);
  return keys;
}

TEST_F(ReadJob, FillsInDefaultsOfTheListedComponentsOnly) {
  const Job job = read(basic_job);
  EXPECT_EQ(job.size(), 1U);
  EXPECT_EQ(job.text, basic_job);
  EXPECT_EQ(job.fixed.values.at("snr_db"), Value(6.0));
  EXPECT_EQ(job.fixed.get_string("decoder"), "turbo");
  EXPECT_EQ(job.fixed.get_string("field"), "real");
  EXPECT_EQ(job.fixed.get_string("start"), "prior");
  EXPECT_EQ(job.fixed.get_integer("trials"), 100);
  EXPECT_FALSE(job.fixed.has("sparsity"));
  EXPECT_EQ(read(basic_job, {"stop_at_errors=5"}).fixed.get_integer("trials"), 10'000'000);
  EXPECT_EQ(read(basic_job, {"stop_below=1e-5"}).fixed.get_integer("trials"), 10'000'000);
  EXPECT_EQ(read(basic_job, {"stop_at_precision=0.1", "trials=7"}).fixed.get_integer("trials"), 7);
}

TEST_F(ReadJob, AxesKeepTheOrderOfTheFile) {
  const std::string text =
      "snr_db = { from = 0, to = 4, step = 2 }\nmatrix = ['wbes']\nprior = 'bpsk'\ninputs = 64\nbeta = [2, "
      "1]";
  const Job job = read(text);
  EXPECT_THAT(get_axis_keys(job), ElementsAre("snr_db", "matrix", "beta"));
  EXPECT_EQ(job.format_label(3), "snr_db=2 matrix=wbes beta=1");
  EXPECT_THAT(
      get_axis_keys(read(text, {"seed=1:2", "ratio=[0.5]", "inputs=[8]", "ebn0_db=0:1", "matrix=wbes"})),
      ElementsAre("ebn0_db", "inputs", "ratio", "seed"));
}

TEST_F(ReadJob, OverridesReplaceAndRemove) {
  const Job job =
      read(std::string(basic_job) + "stop_at_errors = 9", {"outputs=40", "ebn0_db=3", "stop_at_errors=none"});
  EXPECT_FALSE(job.fixed.has("beta") || job.fixed.has("snr_db") || job.fixed.has("stop_at_errors"));
  EXPECT_EQ(job.fixed.get_integer("outputs"), 40);
  EXPECT_EQ(job.fixed.get_integer("trials"), 100);
}

TEST_F(ReadJob, NormalizesCaseHyphensAndNumberFormats) {
  const Job job = read(
      "\xEF\xBB\xBFMatrix = 'WBES'\r\nprior = 'Bernoulli-Gaussian'\r\nsparsity = '0.1'\r\ninputs = 64.0\r\n"
      "beta = 2\r\nSNR-dB = '0:0.5:1'\r\ntrials = 1e6\r\ndecoder = ['VAMP']\r\nthresholds = 'SNR_dB'\r\n");
  EXPECT_EQ(job.fixed.get_string("matrix"), "wbes");
  EXPECT_EQ(job.fixed.get_string("prior"), "bernoulli_gaussian");
  EXPECT_EQ(job.fixed.get_string("thresholds"), "snr_db");
  EXPECT_EQ(job.fixed.get_integer("inputs"), 64);
  EXPECT_EQ(job.fixed.get_integer("trials"), 1'000'000);
  EXPECT_EQ(job.get_values("snr_db"), (Values{0.0, 0.5, 1.0}));
  EXPECT_EQ(job.get_values("decoder"), Values{"vamp"});
}

TEST_F(ReadJob, ParsesBooleanKeys) {
  EXPECT_EQ(read(std::string(basic_job) + "keep_trials = true").fixed.get_string("keep_trials"), "true");
  EXPECT_EQ(read(basic_job, {"keep_trials=False"}).fixed.get_string("keep_trials"), "false");
}

TEST_F(ReadJob, TheoryOnlyJobNeedsNoInputs) {
  EXPECT_FALSE(read(basic_job, {"inputs=none", "trials=0"}).fixed.has("inputs"));
}

TEST_F(ReadJob, FieldIsCommonToAllPoints) {
  EXPECT_EQ(read(basic_job, {"prior=[gaussian,qpsk]"}).fixed.get_string("field"), "complex");
  EXPECT_EQ(read(basic_job, {"prior=gaussian", "matrix=[wbes,dft]"}).fixed.get_string("field"), "complex");
}

TEST_F(ReadJob, AKeyAppliesToTheComponentsThatReadIt) {
  EXPECT_EQ(
      read(basic_job, {"prior=[bpsk,bernoulli_gaussian]", "sparsity=0.2", "stop_at_errors=5", "trials=9"})
          .size(),
      2U);
}

TEST_F(ReadJob, ReadsPriorTables) {
  const std::string text = std::string(basic_job) +
                           "[priors.Mine]\nweights = [3, 1]\nmeans = [0, 2.5]\nvariances = [0, 1]\n"
                           "[priors.turned]\nweights = [1, 1]\nmeans = [[0, 1], -1]\nvariances = [0, 0]\n";
  const Job real = read(text, {"prior=mine"});
  EXPECT_EQ(real.fixed.get_string("prior"), "Mine");
  EXPECT_EQ(real.fixed.get_string("field"), "real");
  EXPECT_EQ(real.fixed.arrays.size(), 1U);
  EXPECT_THAT(real.fixed.get_array("prior")->values, ElementsAre(3, 0, 0, 0, 1, 2.5, 0, 1));
  const Job complex = read(text, {"prior=turned"});
  EXPECT_EQ(complex.fixed.get_string("field"), "complex");
  EXPECT_THAT(complex.fixed.get_array("prior")->values, ElementsAre(1, 0, 1, 0, 1, -1, 0, 0));
}

constexpr const char* two_tables =
    "[priors.Mine]\nweights = [3, 1]\nmeans = [0, 2]\nvariances = [0, 1]\n"
    "[priors.other]\nweights = [1, 1]\nmeans = [1, -1]\nvariances = [0, 0]\n";

TEST_F(ReadJob, PointHasOnlyReferencedTables) {
  const Job job = read(std::string(basic_job) + two_tables, {"prior=[mine,other,bpsk]"});
  EXPECT_THAT(job.get_point(0).arrays, ElementsAre(testing::Key("Mine")));
  EXPECT_THAT(job.get_point(1).arrays, ElementsAre(testing::Key("other")));
  EXPECT_THAT(job.get_point(2).arrays, testing::IsEmpty());
}

TEST_F(ReadJob, TableShadowsBuiltInPriorButFileDoesNot) {
  const std::string rows = "\nweights = [1, 1]\nmeans = [1, -1]\nvariances = [0, 0]\n";
  const Job job = read(basic_job + ("[priors.psk8]" + rows), {"prior=psk8"});
  EXPECT_EQ(job.fixed.get_string("field"), "real");
  EXPECT_EQ(job.get_point(0).arrays.size(), 1U);
  EXPECT_THAT(get_error_message(basic_job + ("[priors.a]" + rows + "[priors.A]" + rows)),
              HasSubstr("already is a table"));
  write_file("bpsk", "2 1");
  EXPECT_THAT(get_error_message(basic_job, {"matrix=haar", "singular_values=bpsk"}), HasSubstr("rename one"));
}

TEST_F(ReadJob, OverridesDefinePriorTables) {
  const std::string text = std::string(basic_job) + two_tables;
  for (const char* table : {"priors.mine={weights=[1],means=[0],variances=[2]}",
                            R"(priors={"mine" = {"weights" = [1], "means" = [0], "variances" = [2]}})"}) {
    EXPECT_THAT(read(text, {"prior=mine", table}).fixed.get_array("prior")->values, ElementsAre(1, 0, 0, 2));
  }
  EXPECT_THAT(get_error_message(basic_job, {"priors={a={weights=[1]}}"}), HasSubstr("needs `means`"));
  EXPECT_THAT(get_error_message(basic_job, {"priors='bpsk'"}), HasSubstr("is `prior`"));
}

TEST_F(ReadJob, StridesStepAlongAnAxis) {
  const Job job = read(basic_job, {"snr_db=1:3", "seed=1:4", "beta=[1,2]"});
  EXPECT_EQ(job.format_label(job.get_stride("beta")), "beta=2 snr_db=1 seed=1");
  EXPECT_EQ(job.format_label(job.get_stride("snr_db")), "beta=1 snr_db=2 seed=1");
  EXPECT_EQ(job.get_stride("seed"), 1U);
  EXPECT_EQ(job.get_stride("inputs"), 0U);
}

TEST_F(ReadJob, SizeAndDimensionKeysOverrideEachOther) {
  const Job sized = read(basic_job, {"size=['64 X 16', 8×8, 04x2]"});
  EXPECT_EQ(sized.get_values("size"), (Values{"64x16", "8x8", "4x2"}));
  EXPECT_FALSE(sized.fixed.has("inputs") || sized.fixed.has("beta"));
  const std::string text = "matrix = 'wbes'\nprior = 'bpsk'\nsize = '8x8'\nsnr_db = 6\n";
  EXPECT_FALSE(read(text, {"inputs=16", "ratio=2"}).fixed.has("size"));
  EXPECT_THAT(get_error_message(text + "beta = 1"), HasSubstr("`beta` sets the same quantity as `size`"));
  EXPECT_THAT(get_error_message(text, {"size=[8x8,8X8]"}), HasSubstr("lists 8x8 twice"));
  EXPECT_THAT(get_error_message(text, {"size=[64,16]"}), HasSubstr("such as \"64x16\""));
}

TEST_F(ReadJob, AssumedKeysInheritValidation) {
  const Job table = read(std::string(basic_job) + two_tables, {"Assumed-Prior=[MINE,gaussian]"});
  EXPECT_EQ(table.get_values("assumed_prior"), (Values{"Mine", "gaussian"}));
  EXPECT_EQ(table.fixed.arrays.size(), 1U);
  EXPECT_EQ(read(basic_job, {"assumed_prior=bernoulli_gaussian", "assumed_sparsity=[0.1,0.5]"}).size(), 2U);
  EXPECT_TRUE(read(basic_job, {"assumed_prior=bernoulli_gaussian", "sparsity=0.1"}).fixed.has("sparsity"));
  EXPECT_FALSE(
      read(std::string(basic_job) + "assumed_snr_db = 3", {"assumed_ebn0_db=1"}).fixed.has("assumed_snr_db"));

  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"assumed_sparsity=0.1"}, "`assumed_sparsity` applies only to `prior` = bernoulli_gaussian"},
      {{"assumed_prior=bernoulli_gaussian", "assumed_sparsity=2"}, "`assumed_sparsity` must be at most 1"},
      {{"assumed_prior=gausian"}, "Did you mean gaussian?"},
      {{"assumed_prior=16-QAM"}, "Did you mean qam16?"},
      {{"assumed_snr_db=1", "assumed_ebn0_db=1"}, "sets the same quantity"},
      {{"assumed_snr=1"}, "did you mean `assumed_snr_db`?"},
      {{"asumed_prior=bpsk"}, "did you mean `assumed_prior`?"},
      {{"assumed_matrix=haar"}, "can assume only `prior`, `channel`"},
      {{"sparsit=0.1"}, "did you mean `sparsity`?"},
  };
  for (const auto& [overrides, expected_message] : cases)
    EXPECT_THAT(get_error_message(basic_job, overrides), HasSubstr(expected_message));
}

TEST(ReadJobFromMemory, NeedsNoFileAndChecksItsArrays) {
  const auto read = [](const Array& array) {
    return read_job(JobSource{
        .overrides = {"prior='gaussian'", "snr_db=10", "inputs=1", "outputs=2", "matrix_file='<H>'"},
        .arrays = {{"<H>", array}}});
  };
  const Job job = read({.shape = {2, 1}, .values = {1, 2, 3, 4}, .field = Field::complex});
  EXPECT_EQ(job.fixed.get_string("matrix"), "file");
  EXPECT_EQ(job.fixed.get_string("field"), "complex");
  EXPECT_THAT(job.fixed.get_array("matrix_file")->shape, ElementsAre(1, 2, 1));
  EXPECT_THROW(read({.shape = {2}, .values = {1, 2}}), InvalidInput);
  EXPECT_THROW(read({.shape = {2, 1}, .values = {1, infinity}}), InvalidInput);
}

TEST_F(ReadJob, ErrorsIncludeLineNumber) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"trails = 5", "did you mean `trials`?"},
      {"decodr = 'tap'", "did you mean `decoder`?"},
      {"snr = 5", "`snr_db` (signal"},
      {"snr = 5", "`ebn0_db`"},
      {"ratio = 0.5", "`ratio` sets the same quantity as `beta`"},
      {"Inputs = 5", "sets the same quantity as `inputs`"},
      {"decoder = tap", "need quotes"},
      {"decoder = 'trubo'", "Did you mean turbo?"},
      {"decoder = 3", "must be a word"},
      {"seed = []", "empty list"},
      {"seed = [1, 2, 1]", "lists 1 twice"},
      {"seed = 1.5", "must be an integer"},
      {"seed = true", "must be a number"},
      {"seed = [[1]]", "must hold numbers"},
      {"seed = 10:10:30", "needs quotes"},
      {"seed = { from = 1, to = 5, step = 0 }", "step is 0"},
      {"seed = { from = 1, stop = 5 }", "\"stop\" is not one of"},
      {"seed = { from = 1 }", "needs `to`"},
      {"damping = nan", "not NaN"},
      {"damping = 1", "below 1"},
      {"trials = [10, 20]", "cannot be an axis"},
      {"sparsity = 0.1", "applies only to `prior` = bernoulli_gaussian"},
      {"thresholds = 'beta'", "must name a numeric axis"},
      {"[priors.a]\nweights = [1]\nmeans = [0, 1]\nvariances = [1]", "as many of each"},
      {"[priors.a]\nweights = [1]\nmeans = [0]", "needs `variances`"},
      {"[priors.a]\nweights = [1]\nmeans = [0]\nvariances = [1]\ntrials = 5", "move it above"},
      {"[priors.a]\nweights = [1]\nmeans = [0]\nvariance = [1]", "\"variance\" is not one of"},
      {"seed = [1 2]", "lists need commas"},
      {"seed = '1 2'", "brackets and commas"},
  };
  for (const auto& [line, expected_message] : cases) {
    EXPECT_THAT(get_error_message(basic_job + line),
                AllOf(HasSubstr("job.toml:6: "), HasSubstr(expected_message)))
        << line;
  }
}

TEST_F(ReadJob, ErrorForPriorTableSuggestsPriors) {
  EXPECT_THAT(get_error_message(std::string(basic_job) + "[prior.a]\nweights = [1]"),
              HasSubstr("[priors.NAME]"));
}

TEST_F(ReadJob, ErrorsForConflictingKeysGiveRemedy) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"beta=1", "ratio=1"}, "keep one"},
      {{"matrix=haar", "singular_values=[1,2]"}, "the name of a file"},
      {{"decoder=[turbo,oamp]"}, "turbo twice, counting its aliases"},
      {{"matrix=dft", "prior=qpsk", "beta=[1,0.5]"}, "(at beta=0.5)"},
      {{"matrix=dft", "prior=gaussian", "field=real"}, "`field`"},
      {{"field=real", "prior=qpsk"}, "\"qpsk\" is complex"},
      {{"prior=gaussian", "ebn0_db=3"}, "use `snr_db`"},
      {{"matrix=hadamard", "inputs=100"}, "`inputs`"},
      {{"prior=bernoulli_gaussian"}, "`sparsity` is required"},
      {{"prior=gaussian", "stop_at_errors=5"}, "use `stop_at_precision`"},
      {{"prior=gaussian", "stop_below=1e-5"}, "`stop_below` needs a prior that carries bits"},
      {{"prior=[gaussian,bpsk]", "stop_at_errors=5"}, "also set `trials`"},
      {{"matrix=[wbes,haar]", "beta=[1,2]", "thresholds=matrix"}, "choose `beta`"},
      {{"matrix=wbes,haar"}, "brackets"},
      {{"inputs=none"}, "`inputs` is required"},
      {{"snr_db=none"}, "one of `snr_db`, `ebn0_db` is required"},
  };
  for (const auto& [overrides, expected_message] : cases)
    EXPECT_THAT(get_error_message(basic_job, overrides), HasSubstr(expected_message));
}

TEST_F(ReadJob, ThrowsOnExceededLimit) {
  EXPECT_THAT(get_error_message(basic_job + std::string(limits::max_job_file_bytes, '\n')),
              HasSubstr("limit of 4 MiB"));
  EXPECT_THAT(get_error_message(basic_job, {"snr_db=0:1e-12:10"}), HasSubstr("limit is 1000000"));
  EXPECT_THAT(get_error_message(basic_job, {"snr_db=0:0.001:10", "seed=1:100"}), HasSubstr("1000100 points"));
  EXPECT_THAT(get_error_message(basic_job, {"inputs=1e12"}), HasSubstr("`inputs` must be at most 268435456"));
  EXPECT_THROW(read_job({.file = "/dev/zero"}), InvalidInput);
  EXPECT_THROW(read_job({.file = directory}), InvalidInput);
  EXPECT_THROW(read_job({.file = directory / "missing.toml"}), InvalidInput);
}

TEST(ParseAssignment, AcceptsJobFileSyntaxWithOptionalQuotes) {
  const std::vector<std::pair<std::string, Values>> cases = {
      {"matrix=WBES", {"wbes"}},
      {"matrix = [wbes, 'haar', \"dft\",]", {"wbes", "haar", "dft"}},
      {"snr_db=6", {6.0}},
      {"snr_db=[-.5,+1.,Inf]", {-0.5, 1.0, infinity}},
      {"snr_db=10:10:30", {10.0, 20.0, 30.0}},
      {"snr_db=[0:2,{from=4,to=8,step=4},inf]", {0.0, 1.0, 2.0, 4.0, 8.0, infinity}},
      {"inputs={from=64,to=256,factor=2}", {64, 128, 256}},
      {"inputs={from=10,to=100,count=3,log=true}", {10, 32, 100}},
      {"trials=1_000", {1000}},
      {"seed=007", {7}},
      {"seed=9223372036854775807", {INT64_MAX}},
      {"singular_values=1e3", {"1e3"}},
      {"singular_values=['a,b.txt',My File.txt]", {"a,b.txt", "My File.txt"}},
      {"matrix_file=Codes-1.h5:/a=b", {"Codes-1.h5:/a=b"}},
  };
  for (const auto& [text, values] : cases) EXPECT_EQ(parse_assignment(text).values, values) << text;
  EXPECT_EQ(parse_assignment("EbN0-dB=1").key, "ebn0_db");
  EXPECT_FALSE(std::signbit(std::get<double>(parse_assignment("snr_db=-0.0").values[0])));
}

TEST(ParseAssignment, ThrowsOnInvalidOrAmbiguousText) {
  for (const char* text :
       {"seed", "seed=", "=1", "seed=[1,,2]", "seed=[1", "snr_db=1,5", "snr_db=5dB", "snr_db=1:2:3:4",
        "snr_db=1:", "snr_db=1e999", "seed=1e17", "seed=9223372036854775808", "seed=1:0.5:2", "matrix='a"}) {
    EXPECT_THROW(parse_assignment(text), InvalidInput) << text;
  }
}

}  // namespace
}  // namespace haarvest
