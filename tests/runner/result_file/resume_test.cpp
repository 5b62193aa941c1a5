#include "haarvest/experiment/model.hpp"
#include "tests/runner/result_file/fixture.hpp"

namespace haarvest {
namespace {

/// AMP under another name, as a user-defined decoder with a newly added key.
const Registration<Algorithm> later_key(
    {.name = "later_key",
     .help = "for tests",
     .keys = {{.name = "caution", .help = "for tests", .fallback = 2.0, .legacy_default = 1.0}},
     .revision = "source-4567cdef"},
    [](const Model& model) { return make_model(model.parameters.with("decoder", "amp")).algorithm; });

class Resume : public StorageTest {
 protected:
  /// Verifies that each point is empty or has its own model's results, and counts the latter.
  int count_preserved_points(const Overrides& before, const Overrides& after) const {
    const Results results = resume_results(make_job(after), make_results(before));
    int preserved_count = 0;
    for (std::size_t p = 0; p < results.job.size(); ++p) {
      EXPECT_EQ(results.setups[p], make_point_setup(results.job, p));
      EXPECT_EQ(results.predictions[p].has_value(), results.point_statistics[p].trials > 0);
      if (!results.predictions[p]) continue;
      EXPECT_TRUE(results.point_statistics[p] ==
                  make_synthetic_statistics(results.job, p, make_job(before).get_options().trials));
      EXPECT_EQ(to_bit_patterns(*results.predictions[p]),
                to_bit_patterns(make_synthetic_prediction(results.job, p)));
      ++preserved_count;
    }
    return preserved_count;
  }

  void expect_rejected(const Overrides& before, const Overrides& after, const std::string& substring) const {
    const auto attempt = [&] { resume_results(make_job(after), make_results(before)); };
    EXPECT_THAT(attempt, throws_invalid_input(substring));
    EXPECT_THAT(attempt, throws_invalid_input("--overwrite"));
  }

  Overrides make_spectrum_overrides(const std::string& name, const std::string& contents) const {
    return {"matrix=haar", "singular_values=" + write_file(name, contents).string()};
  }
};

TEST_F(Resume, PreservesPointsWhenGridGrows) {
  EXPECT_EQ(count_preserved_points({}, {"trials=20"}), 1);
  EXPECT_EQ(count_preserved_points({"snr_db=[2,4]", "seed=[1,2]"}, {"snr_db=[5,4,3,2]", "seed=[2,3,1]"}), 4);
  EXPECT_EQ(
      count_preserved_points({"snr_db=[2,4]"}, {"snr_db=[2,4]", "matrix=[gaussian,wbes]", "seed=[5,1]"}), 2);
  EXPECT_EQ(count_preserved_points({"seed=[3]"}, {"seed=3"}), 1);
}

TEST_F(Resume, AcceptsReorderedAxes) {
  Results stored = make_results({"snr_db=[2,4,6]", "seed=[1,2]"});
  Job reordered = stored.job;
  std::swap(reordered.axes[0], reordered.axes[1]);

  const Results results = resume_results(reordered, stored);

  for (std::size_t p = 0; p < 6; ++p)
    EXPECT_TRUE(results.point_statistics[p] == make_synthetic_statistics(reordered, p, 10));
}

TEST_F(Resume, AcceptsTheKeysOfANewComponent) {
  EXPECT_EQ(count_preserved_points({}, {"matrix=[haar,wbes]", "condition=[10,100]"}), 2);
}

TEST_F(Resume, ThrowsOnDroppedValueOrChangedKey) {
  expect_rejected({"snr_db=[2,4]"}, {"snr_db=[2,5]"}, "`snr_db` = 4");
  expect_rejected({"seed=[1,2]"}, {"seed=1"}, "`seed` = 2");
  expect_rejected({}, {"inputs=32"}, "`inputs` is 32 in the job, but 16 in the file");
  expect_rejected({"matrix=haar", "condition=10"}, {}, "`matrix`");
  expect_rejected({"matrix=haar"}, {"matrix=haar", "condition=10"}, "`condition`");
  expect_rejected({"channel=quantizer", "bits=2"}, {"channel=quantizer", "bits=2", "step=0.5"}, "`step`");
  expect_rejected({"prior=gaussian"}, {"prior=[gaussian,qpsk]"}, "`field`");
  expect_rejected({"damping=0"}, {}, "`damping`");
  expect_rejected({}, {"iterations=7"}, "`iterations`");
  expect_rejected({}, {"tolerance=0"}, "`tolerance`");
  expect_rejected({}, {"sampling=dense"}, "`sampling`");
  expect_rejected({}, {"arithmetic=double"}, "`arithmetic`");
}

// Of 10 synthetic trials, 7 have errors.
TEST_F(Resume, AcceptsStopRuleThatStopsNoPointEarlier) {
  EXPECT_EQ(count_preserved_points({"stop_at_errors=7"}, {"stop_at_errors=7", "trials=99"}), 1);
  EXPECT_EQ(count_preserved_points({"stop_at_errors=7"}, {"stop_at_errors=8"}), 1);
  EXPECT_EQ(count_preserved_points({"stop_at_errors=7"}, {}), 1);
  EXPECT_EQ(count_preserved_points({}, {"stop_at_errors=8"}), 1);
  EXPECT_EQ(count_preserved_points({"trials=2"}, {"stop_at_errors=2"}), 1);
  EXPECT_EQ(count_preserved_points({}, {"stop_at_precision=0.5"}), 1);
  EXPECT_EQ(count_preserved_points({"trials=99", "stop_at_precision=0.02"},
                                   {"trials=99", "stop_at_precision=0.01"}),
            1);
}

TEST_F(Resume, ThrowsOnStopRuleThatCouldStopEarlier) {
  expect_rejected({}, {"trials=9"}, "`trials`");
  expect_rejected({}, {"stop_at_errors=6"}, "`stop_at_errors`");
  expect_rejected({"trials=9"}, {"stop_at_errors=6"}, "`stop_at_errors`");  // met at the 8th of 9 trials
  expect_rejected({"trials=99"}, {"trials=99", "stop_at_precision=0.5"}, "`stop_at_precision`");
  expect_rejected({"trials=99", "stop_at_precision=0.01"}, {"trials=99", "stop_at_precision=0.5"},
                  "`stop_at_precision`");
}

TEST_F(Resume, AppliesLegacyDefaultToOlderFile) {
  Results older = make_results({"decoder=later_key", "caution=1"});
  older.job.fixed.values.erase("caution");
  write_results(older, Output(directory / "older.h5"));
  const Results stored = read_results(directory / "older.h5");

  EXPECT_THAT([&] { resume_results(make_job({"decoder=later_key"}), stored); },
              throws_invalid_input("`caution` is 2 in the job, but 1 in the file"));
  const Results extended = resume_results(make_job({"decoder=later_key", "caution=[2,1]"}), stored);
  EXPECT_EQ(extended.point_statistics[0].trials, 0);
  EXPECT_EQ(extended.point_statistics[1].trials, 10);
}

TEST_F(Resume, ThrowsOnNewTrialsAtChangedRevision) {
  const Results stored = with_revision(make_results({}), "decoder", "0");
  const auto throws_revision_error =
      throws_invalid_input("the decoder \"turbo\" has changed from revision 0");

  EXPECT_THAT([&] { resume_results(make_job({"trials=11"}), stored); }, throws_revision_error);
  EXPECT_THAT([&] { resume_results(make_job({"snr_db=[6,7]"}), stored); }, throws_revision_error);
  const Results extended = resume_results(make_job({"decoder=[turbo,amp]"}), stored);
  EXPECT_EQ(extended.setups[0], stored.setups[0]);
  EXPECT_EQ(extended.setups[1], make_point_setup(extended.job, 1));
}

TEST_F(Resume, InvalidatesResultsOfChangedUserCode) {
  const Results stored = with_revision(make_results({"decoder=later_key"}), "decoder", "source-0123abcd");
  const Results theory =
      with_revision(make_results({"decoder=later_key", "trials=0"}), "decoder", "source-0123abcd");

  EXPECT_THAT([&] { resume_results(make_job({"decoder=later_key"}), stored); },
              throws_invalid_input("the code of the decoder \"later_key\" has changed"));
  EXPECT_FALSE(resume_results(make_job({"decoder=later_key"}), theory).predictions[0]);
}

TEST_F(Resume, DiscardsOnlyOutdatedTheory) {
  Results stored = make_results({"snr_db=[2,4]"});
  add_curves(stored);
  stored.theory_revision -= 1;

  const Results results = resume_results(stored.job, stored);

  EXPECT_TRUE(results.point_statistics == stored.point_statistics);
  EXPECT_FALSE(results.predictions[0]);
  EXPECT_TRUE(results.curves.predictions.empty());
  EXPECT_EQ(results.theory_revision, theory_revision);
}

TEST_F(Resume, ComparesInputFilesByContents) {
  EXPECT_EQ(count_preserved_points(make_spectrum_overrides("a.txt", "1 2"),
                                   make_spectrum_overrides("b.txt", "1.0\n2.0")),
            1);

  const Results stored = make_results(make_spectrum_overrides("a.txt", "1 2"));
  EXPECT_THAT([&] { resume_results(make_job(make_spectrum_overrides("a.txt", "1 3")), stored); },
              throws_invalid_input("the contents of `singular_values`"));
}

TEST_F(Resume, PreservesCurvesOnlyForSameAxesAndThresholds) {
  Results stored = make_results({"snr_db=[2,4]"});
  add_curves(stored);

  EXPECT_EQ(to_bit_patterns(resume_results(make_job({"snr_db=[2,4]", "trials=20"}), stored).curves),
            to_bit_patterns(stored.curves));
  EXPECT_TRUE(resume_results(make_job({"snr_db=[2,4,6]"}), stored).curves.predictions.empty());
  EXPECT_TRUE(
      resume_results(make_job({"snr_db=[2,4]", "thresholds=snr_db"}), stored).curves.predictions.empty());
}

}  // namespace
}  // namespace haarvest
