// Coverage of the confidence intervals with real decoders. Each model is simulated once, and each run
// resamples that population, whose mean is therefore exactly the true value.
//
// With HAARVEST_FULL_COVERAGE=1, larger populations and all models give the figures of docs/statistics.md.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <format>
#include <print>
#include <random>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/statistics/interval.hpp"
#include "haarvest/statistics/stop_rule.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest {
namespace {

const bool is_full_run = std::getenv("HAARVEST_FULL_COVERAGE") != nullptr;
const int run_count = is_full_run ? 2000 : 150;
/// The quick test allows two standard errors for its smaller run count.
const double min_coverage = is_full_run ? 0.93 : 0.93 - 2 * std::sqrt(0.93 * 0.07 / run_count);

/// Fractions of the runs.
struct Coverage {
  double ber = 0, ser = 0, mse = 0;
  double near_poisson = 0;  ///< `ber_high` is within twice the bound for independent errors
};

class Population {
 public:
  Population(const std::string& overrides, std::int64_t trials) {
    const Model model = testing::parse_model(overrides);
    scoring_ = make_scoring_options(model);
    StatisticsAccumulator builder(scoring_);
    testing::for_each_result(model, trials, [&](const TrialResult& result) {
      builder.add(std::ssize(results_), result);
      results_.push_back(result);
    });
    population_ = builder.get_statistics();
  }

  double get_ber() const { return compute_ber_interval(population_).mean; }
  double get_fer() const {
    return static_cast<double>(population_.frame_errors) / static_cast<double>(population_.trials);
  }

  Coverage measure_coverage(const StopRule& rule) const {
    std::mt19937_64 random(1);
    Coverage coverage;
    for (int run = 0; run < run_count; ++run) {
      const TrialStatistics stats = draw_run(rule, random);
      const auto count_coverage = [&](auto compute_interval) {
        const double truth = compute_interval(population_).mean;
        const auto [low, mean, high] = compute_interval(stats);
        return low <= truth && truth <= high ? 1.0 / run_count : 0.0;
      };
      coverage.ber +=
          count_coverage([](const TrialStatistics& sample) { return compute_ber_interval(sample); });
      coverage.ser += count_coverage(compute_ser_interval);
      coverage.mse += count_coverage(compute_mse_interval);
      // Byar's form of Garwood's upper limit.
      const auto next = static_cast<double>(stats.get_final_totals().bit_errors + 1);
      const double poisson = next * std::pow(1 - 1 / (9 * next) + 1.96 / (3 * std::sqrt(next)), 3);
      const double high =
          compute_ber_interval(stats).high * static_cast<double>(stats.trials * stats.bits_per_trial);
      coverage.near_poisson += high <= 2 * poisson ? 1.0 / run_count : 0.0;
    }
    return coverage;
  }

 private:
  TrialStatistics draw_run(const StopRule& rule, std::mt19937_64& random) const {
    StatisticsAccumulator builder(scoring_);
    for (std::int64_t completed_trials = 0;;) {
      for (const std::int64_t end = rule.find_next_check(completed_trials);
           completed_trials < end && builder.get_frame_errors() != rule.errors;) {
        builder.add(completed_trials++, results_[random() % results_.size()]);
      }
      if (TrialStatistics stats = builder.get_statistics(); rule.get_status(stats) != Status::unfinished)
        return stats;
    }
  }

  ScoringOptions scoring_;
  std::vector<TrialResult> results_;
  TrialStatistics population_;
};

struct Case {
  std::string overrides;
  std::int64_t population;
  bool is_quick = false;  ///< also runs without HAARVEST_FULL_COVERAGE, at a fifth of the size
};

void for_each_population(const std::vector<Case>& cases, const auto& check) {
  for (const auto& [overrides, trials, is_quick] : cases) {
    if (!is_full_run && !is_quick) continue;
    SCOPED_TRACE(overrides);
    const Population population(overrides, is_full_run ? trials : trials / 5);
    if (is_full_run)
      std::println("{}: BER {:.1e}, FER {:.1e}", overrides, population.get_ber(), population.get_fer());
    check(population);
  }
}

Coverage expect_covered(const Population& population, const std::string& name, const StopRule& rule) {
  const Coverage coverage = population.measure_coverage(rule);
  if (is_full_run) {
    std::println("  {:<18} BER {:5.1f}  SER {:5.1f}  MSE {:5.1f}  near Poisson {:5.1f}", name,
                 100 * coverage.ber, 100 * coverage.ser, 100 * coverage.mse, 100 * coverage.near_poisson);
  }
  EXPECT_GE(std::min({coverage.ber, coverage.ser, coverage.mse}), min_coverage) << name;
  return coverage;
}

/// The fixed trial counts give about 1 and 30 frame errors. The worst case of `stop_below` is the true BER.
void expect_covered_under_each_rule(const Population& population) {
  const auto get_trial_count = [&](double errors) {
    return std::max<std::int64_t>(std::llround(errors / population.get_fer()), 30);
  };
  const std::int64_t max_trials = get_trial_count(is_full_run ? 100 : 40);
  expect_covered(population, "few trials", {.trials = get_trial_count(1)});
  expect_covered(population, "many trials", {.trials = get_trial_count(30)});
  expect_covered(population, "5 errors", {.trials = max_trials, .errors = 5});
  expect_covered(population, "50 errors", {.trials = max_trials, .errors = 50});
  expect_covered(population, "precision 0.4", {.trials = max_trials, .precision = 0.4});
  expect_covered(population, "below 0.9 BER",
                 {.trials = max_trials, .errors = 50, .below = 0.9 * population.get_ber()});
  expect_covered(population, "below the BER",
                 {.trials = max_trials, .errors = 50, .below = population.get_ber()});
  expect_covered(population, "below 3 BER",
                 {.trials = max_trials, .errors = 50, .below = 3 * population.get_ber()});
}

TEST(Coverage, IsNominalForSmallSystems) {
  std::vector<Case> cases;
  const auto add = [&](const std::string& size, const std::string& prior, std::array<int, 3> snr_db) {
    const std::array decoders = {"lmmse", "ep", "ml"};
    for (std::size_t d = 0; d < decoders.size(); ++d) {
      cases.push_back({std::format("matrix=gaussian size={} prior={} decoder={} snr_db={}", size, prior,
                                   decoders[d], snr_db[d]),
                       20'000, size == "4x4"});
    }
  };
  add("2x2", "qpsk", {22, 16, 14});
  add("4x4", "qam16", {36, 23, 21});
  add("8x8", "qam16", {40, 22, 20});
  add("16x16", "qpsk", {26, 12, 11});
  add("32x32", "qpsk", {26, 11, 11});
  for_each_population(cases, expect_covered_under_each_rule);
}

// The interval's constants were tuned on other models than those of these two tests.
TEST(Coverage, IsNominalNearTransitions) {
  for_each_population(
      {{"matrix=wbes prior=qpsk inputs=200 beta=1.7 ebn0_db=9.5", 20'000, true},
       {"matrix=dct prior=bpsk inputs=2048 ratio=0.55 snr_db=14", 5'000},
       {"matrix=gaussian prior=pam4 inputs=400 beta=1.2 snr_db=25", 10'000},
       {"matrix=gaussian prior=qpsk inputs=300 beta=1.5 ebn0_db=10 decoder=amp", 10'000},
       {"matrix=haar condition=5 prior=bpsk inputs=700 beta=1.5 ebn0_db=10 decoder=tap", 10'000},
       {"matrix=gaussian prior=bpsk channel=sign inputs=300 ratio=1.9 snr_db=30", 5'000}},
      expect_covered_under_each_rule);
}

TEST(Coverage, UpperBoundIsWithinTwicePoissonWithoutErrorBursts) {
  const auto check = [](const Population& population) {
    for (const std::int64_t trials : {100, 500, 3000}) {
      const Coverage coverage =
          expect_covered(population, std::format("{} trials", trials), {.trials = trials});
      EXPECT_GE(coverage.near_poisson, 0.9) << trials;
    }
  };
  for_each_population(
      {{"matrix=gaussian prior=qpsk inputs=1024 beta=1 ebn0_db=9.5 decoder=tap damping=0.5", 4'000, true},
       {"matrix=dft prior=qpsk inputs=2048 ratio=0.75 ebn0_db=10", 4'000},
       {"matrix=gaussian prior=pam4 inputs=2048 beta=0.7 snr_db=19 decoder=amp", 4'000},
       {"matrix=haar condition=3 prior=qam64 inputs=700 beta=1.02 snr_db=28 damping=0.2", 4'000},
       {"matrix=gaussian prior=qpsk inputs=512 beta=0.5 snr_db=12 decoder=lmmse", 10'000}},
      check);
}

}  // namespace
}  // namespace haarvest
