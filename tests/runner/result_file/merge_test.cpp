#include "runner/merge/merge.hpp"

#include "tests/runner/result_file/fixture.hpp"

namespace haarvest {
namespace {

class Merge : public StorageTest {
 protected:
  std::vector<MergeInput> make_parts(const std::vector<Overrides>& jobs) const {
    std::vector<MergeInput> all;
    for (const Overrides& overrides : jobs) {
      Results& results =
          all.emplace_back(MergeInput{"part" + std::to_string(all.size()), make_results(overrides)}).results;
      if (find_refined_axis(results.job) != nullptr) add_curves(results);
    }
    return all;
  }

  /// The trial count of each point, after verifying that its trials are a prefix of its model's.
  static std::vector<std::int64_t> get_verified_trial_counts(const Results& results) {
    std::vector<std::int64_t> counts;
    for (std::size_t p = 0; p < results.job.size(); ++p) {
      counts.push_back(results.point_statistics[p].trials);
      EXPECT_TRUE(results.point_statistics[p] == make_synthetic_statistics(results.job, p, counts.back()));
      EXPECT_EQ(results.setups[p], make_point_setup(results.job, p));
    }
    return counts;
  }
};

using testing::ElementsAre;

TEST_F(Merge, JoinedJobArrayEqualsSingleJob) {
  const auto make_overrides = [](const char* seed) {
    return Overrides{"matrix=[wbes,gaussian]", "snr_db=[4,2]", "thresholds=snr_db", seed};
  };
  const Results expected = make_parts({make_overrides("seed=[1,2,10]")})[0].results;

  const Results joined = join_results(
      make_parts({make_overrides("seed=1"), make_overrides("seed=[10]"), make_overrides("seed=2")}));

  EXPECT_TRUE(joined.job.axes == expected.job.axes);
  EXPECT_TRUE(joined.job.fixed.values == expected.job.fixed.values);
  EXPECT_TRUE(joined.point_statistics == expected.point_statistics);
  EXPECT_EQ(to_bit_patterns(*joined.predictions.back()), to_bit_patterns(*expected.predictions.back()));
  EXPECT_EQ(to_bit_patterns(joined.curves), to_bit_patterns(expected.curves));
}

TEST_F(Merge, SelectsPointWithMoreTrialsAndLeavesGapsEmpty) {
  const Results joined = join_results(make_parts(
      {{"snr_db=[1,2]", "trials=5"}, {"snr_db=[2,3]", "trials=8"}, {"snr_db=2", "beta=4", "trials=3"}}));

  EXPECT_THAT(get_verified_trial_counts(joined), ElementsAre(5, 0, 8, 3, 8, 0));
  EXPECT_TRUE(joined.curves.predictions.empty());
  EXPECT_EQ(resume_results(make_job({"snr_db=[1,2,3]", "beta=[2,4]", "trials=8"}), joined).job.size(), 6);
}

TEST_F(Merge, BroadcastsPointAlongUnusedKeys) {
  const Results joined =
      join_results(make_parts({{"matrix=[wbes]", "trials=3"}, {"matrix=haar", "condition=[2,3]"}}));

  EXPECT_THAT(get_verified_trial_counts(joined), ElementsAre(3, 3, 10, 10));
}

TEST_F(Merge, SelectsTightestStopRule) {
  const Job both = join_results(make_parts({{"stop_at_errors=20", "stop_at_precision=0.1"},
                                            {"stop_at_errors=30", "stop_at_precision=0.2"}}))
                       .job;
  EXPECT_EQ(both.fixed.get_integer("stop_at_errors"), 30);
  EXPECT_EQ(both.fixed.real("stop_at_precision"), 0.1);

  EXPECT_FALSE(join_results(make_parts({{"stop_at_errors=20"}, {}})).job.fixed.has("stop_at_errors"));
}

TEST_F(Merge, PreservesStoredStatusUnlessPrecisionIsTighter) {
  Results older = make_results({"stop_at_precision=0.2"});
  older.setups[0].precision_met = 0.2;
  write_results(older, Output(directory / "older.h5"));
  const auto get_merged_statuses = [&](const char* precision) {
    return get_point_statuses(join_results(
        {{"older", read_results(directory / "older.h5")}, {"other", make_results({"seed=2", precision})}}));
  };

  EXPECT_THAT(get_merged_statuses("stop_at_precision=0.3"), ElementsAre(Status::precision, Status::trials));
  EXPECT_THAT(get_merged_statuses("stop_at_precision=0.1"), ElementsAre(Status::trials, Status::trials));
}

TEST_F(Merge, ThrowsOnIncompatibleJobs) {
  EXPECT_THAT([&] { join_results(make_parts({{}, {"iterations=7"}})); },
              throws_invalid_input("`iterations`"));
  EXPECT_THAT([&] { join_results(make_parts({{}, {"prior=qpsk"}})); }, throws_invalid_input("`field`"));
  EXPECT_THAT([&] { join_results(make_parts({{"matrix=dct", "beta=2"}, {"beta=0.5"}})); },
              throws_invalid_input("the merged grid would contain"));

  std::vector<MergeInput> same_path;
  for (const char* contents : {"1 2", "1 3"}) {
    same_path.push_back(
        {"part", make_results({"matrix=haar", "singular_values=" + write_file("s.txt", contents).string()})});
  }
  EXPECT_THAT([&] { join_results(same_path); }, throws_invalid_input("`singular_values`"));
}

TEST_F(Merge, ThrowsOnDifferentRevisions) {
  const MergeInput newer = {"newer", make_results({"seed=2"})};
  const MergeInput older = {"older", with_revision(make_results({}), "matrix", "0")};
  const MergeInput with_more = {"with_more", with_revision(make_results({}), "helper", "1")};

  EXPECT_THAT([&] { join_results({older, newer}); },
              throws_invalid_input("the matrix \"wbes\" has revision 0 in older"));
  EXPECT_THAT([&] { join_results({newer, with_more}); }, throws_invalid_input("\"helper\""));
  EXPECT_THAT([&] { pool_results({{"pooled", pool_results({newer})}, with_more}); },
              throws_invalid_input("\"helper\""));
  EXPECT_EQ(pool_results({older, {"same", with_revision(newer.results, "matrix", "0")}}).setups,
            older.results.setups);
}

TEST_F(Merge, DiscardsOutdatedTheory) {
  std::vector<MergeInput> both = make_parts({{"seed=1"}, {"seed=2"}});
  both[0].results.theory_revision -= 1;

  const Results joined = join_results(both);

  EXPECT_EQ(joined.theory_revision, theory_revision);
  EXPECT_FALSE(joined.predictions[0]);
  EXPECT_TRUE(joined.predictions[1]);
  EXPECT_EQ(join_results({both[0]}).theory_revision, theory_revision - 1);
}

TEST_F(Merge, PoolsEachSeedOnce) {
  const Results pooled = pool_results(make_parts(
      {{"snr_db=[2,4]", "seed=[1,2]"}, {"snr_db=[4,2]", "seed=2", "trials=12"}, {"snr_db=[2,4]", "seed=5"}}));

  EXPECT_THAT(pooled.pooled_seeds, ElementsAre(1, 2, 5));
  ASSERT_EQ(pooled.job.size(), 2);
  const Job seeds = make_job({"snr_db=4", "seed=[1,2,5]"});
  TrialStatistics expected;
  for (std::size_t s = 0; s < 3; ++s) expected.pool(make_synthetic_statistics(seeds, s, s == 1 ? 12 : 10));
  EXPECT_TRUE(pooled.point_statistics[1] == expected);
  EXPECT_EQ(to_bit_patterns(pooled.curves),
            to_bit_patterns(make_parts({{"snr_db=[2,4]"}})[0].results.curves));
}

TEST_F(Merge, AddsOnlyNewSeedsToAPool) {
  const MergeInput pooled = {"pooled", pool_results(make_parts({{"seed=1"}, {"seed=2"}}))};

  EXPECT_EQ(pool_results({pooled, make_parts({{"seed=3"}})[0]}).point_statistics[0].trials, 30);
  EXPECT_THAT([&] { pool_results({make_parts({{"seed=2"}})[0], pooled}); },
              throws_invalid_input("`seed` = 2"));
  EXPECT_THAT([&] { pool_results({pooled, pooled}); }, throws_invalid_input("`seed` = 1"));
  EXPECT_THAT([&] { join_results({pooled, make_parts({{"seed=3"}})[0]}); }, throws_invalid_input("--pool"));
  EXPECT_THAT([&] { resume_results(make_job({}), pooled.results); }, throws_invalid_input("pooled"));
}

TEST_F(Merge, PoolThrowsOnDifferentModels) {
  EXPECT_THAT([&] { pool_results(make_parts({{"seed=1"}, {"seed=2", "beta=4"}})); },
              throws_invalid_input("`beta`"));
  EXPECT_THAT([&] { pool_results(make_parts({{"seed=1"}, {"seed=2", "decoder=tap"}})); },
              throws_invalid_input("`decoder`"));
}

}  // namespace
}  // namespace haarvest
