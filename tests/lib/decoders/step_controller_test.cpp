// The rules of the adaptive variants, on plain numbers. adaptive_variant_test.cpp has them on models.
#include "haarvest/decoders/message_passing/step_controller.hpp"

#include <gtest/gtest.h>

#include "haarvest/detectors/ep_step_controller.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

using Observation = StepController::Observation;

StepController make_controller(const std::string& keys = "", const StepControllerOptions& options = {}) {
  return {options, parse_model("matrix=wbes prior=gaussian size=8x8 snr_db=10 " + keys), {}, 1e-30};
}

struct Response {
  double damping;
  std::vector<int> restart_iterations;
};

Response observe_sequence(StepController controller, int iteration_count, auto get_observation) {
  std::vector<int> restarts;
  for (int t = 0; t < iteration_count; ++t) {
    if (controller.update(get_observation(t)).restart) restarts.push_back(t);
  }
  return {controller.get_damping(), restarts};
}

double get_final_damping(auto get_observation) {
  return observe_sequence(make_controller(), 100, get_observation).damping;
}

Observation observe_oscillation(int t) {
  return {.posterior_variance = 1 + 0.1 * (t % 2), .input_step = 0.01};
}

/// The step is far above the extrinsic variance.
Observation observe_overconfidence(int t) {
  return {.extrinsic_variance = 1e-6, .posterior_variance = 1e-200 * (t % 2), .input_step = 0.1};
}

TEST(StepController, StaysUndampedWhileStepsShrink) {
  EXPECT_EQ(get_final_damping([](int t) {
              return Observation{.posterior_variance = 1 + std::pow(-0.9, t), .input_step = std::pow(0.9, t)};
            }),
            0);
}

TEST(StepController, StaysUndampedInABottleneck) {
  EXPECT_EQ(get_final_damping([](int t) {
              return Observation{.posterior_variance = 1 - 1e-3 * t, .input_step = 1e-4 * (1 + t)};
            }),
            0);
}

TEST(StepController, StaysUndampedAtTheLevelOfRounding) {
  for (const double step : {0.0, 1e-11}) {
    EXPECT_EQ(get_final_damping([=](int t) {
                return Observation{.posterior_variance = 1 + 1e-7 * (t % 2), .input_step = step};
              }),
              0);
  }
}

TEST(StepController, HalvesTheStepOfAStalledTrialWithoutRestart) {
  const Response response = observe_sequence(make_controller(), 100, observe_oscillation);

  EXPECT_EQ(response.damping, 15.0 / 16);
  EXPECT_TRUE(response.restart_iterations.empty());
}

TEST(StepController, IgnoresAFallingVarianceThatOscillatesOrContradictsTheStep) {
  EXPECT_GT(get_final_damping([](int t) {
              return Observation{.posterior_variance = 1 + 0.1 * (t % 2) - 1e-4 * t, .input_step = 0.01};
            }),
            0);
  EXPECT_GT(get_final_damping(
                [](int t) { return Observation{.posterior_variance = 1 - 1e-3 * t, .input_step = 2}; }),
            0);
}

TEST(StepController, RestartsAnOverconfidentTrialOnlyInItsFirstHalf) {
  const Response early = observe_sequence(make_controller(), 100, observe_overconfidence);
  const Response late = observe_sequence(make_controller("iterations=80"), 80, observe_overconfidence);

  EXPECT_EQ(early.restart_iterations.size(), 4);
  EXPECT_EQ(late.damping, early.damping);
  EXPECT_EQ(late.restart_iterations,
            std::vector(early.restart_iterations.begin(), early.restart_iterations.begin() + 2));
}

TEST(StepController, CountsTheStepOfTheOutputMessage) {
  EXPECT_GT(get_final_damping(
                [](int t) { return Observation{.posterior_variance = 1.0 + t % 2, .output_change = 0.01}; }),
            0);
}

TEST(StepController, StallsSoonerUnderASmallIterationLimit) {
  EXPECT_EQ(observe_sequence(make_controller(), 12, observe_oscillation).damping, 0);
  EXPECT_EQ(observe_sequence(make_controller("iterations=30"), 12, observe_oscillation).damping, 0.5);
}

TEST(StepController, RestartsOnDivergenceButNotOnOneLargeStep) {
  StepController diverging = make_controller(), recovering = make_controller();

  for (const double step : {1.0, 100.0, 90.0, 1.0})
    EXPECT_FALSE(recovering.update({.input_step = step}).restart);
  for (const double step : {1.0, 100.0}) EXPECT_FALSE(diverging.update({.input_step = step}).restart);

  EXPECT_TRUE(diverging.update({.input_step = 1e4}).restart);
  EXPECT_EQ(diverging.get_damping(), 0.5);
  diverging.start();
  EXPECT_EQ(diverging.get_damping(), 0);
}

TEST(StepController, RestartsOnSlowDivergence) {
  StepController controller = make_controller("", {.stall_iteration_limit = 48});
  double step = 1;

  while (step < 1e3 && !controller.update({.input_step = step}).restart) step *= 1.5;

  EXPECT_LT(step, 100);
}

TEST(StepController, DiscardsAHugeEstimateOnlyAfterAStall) {
  StepController controller = make_controller();

  for (const double step : {1.0, 1e4, 1e5})
    EXPECT_FALSE(controller.update({.input_step = step}).discard_estimate);

  EXPECT_TRUE(controller.update({.input_step = 1e4}).discard_estimate);
  EXPECT_FALSE(controller.update({.input_step = 1}).discard_estimate);
}

TEST(StepController, RestartsASlowTrialOnceWithoutDamping) {
  const Response response = observe_sequence(make_controller(), 40, [](int t) {
    return Observation{.posterior_variance = std::pow(0.99, t),
                       .input_step = 1e-3 * std::pow(0.99, t),
                       .converging_slowly = true};
  });

  EXPECT_EQ(response.restart_iterations.size(), 1);
  EXPECT_EQ(response.damping, 0);
}

TEST(AitkenExtrapolator, ExtrapolatesOnlySlowGeometricSequences) {
  AitkenExtrapolator slow, fast;
  double log_power = 0, factor = 1;

  for (int t = 0; t < 16; ++t) {
    log_power = -0.5 * std::pow(0.99, t);
    factor = slow.update(std::exp(log_power + 0.01 * (t % 2)));
    EXPECT_EQ(fast.update(1 + std::pow(0.8, t)), 1);
  }

  EXPECT_NEAR(std::log(factor), -log_power, 0.01);
}

/// The step size after each iteration, if the undamped steps have length 1 and this cosine between them.
std::vector<double> get_ep_step_sizes(double cosine) {
  EpStepController<OneLane> controller;
  std::vector<double> sizes;
  for (OneLane size{0.1}; sizes.size() < 40; sizes.push_back(size[0])) {
    size = controller.update({size * size, size * size, cosine * size * size}, size);
  }
  return sizes;
}

TEST(EpStepController, KeepsTenSmallStepsAndThenIncreasesThem) {
  const std::vector<double> sizes = get_ep_step_sizes(0);

  EXPECT_EQ(sizes[9], 0.1);
  EXPECT_EQ(sizes[10], 0.4);
}

TEST(EpStepController, GrowsAlignedStepsShrinksReversedOnesAndHalvesStalledOnes) {
  EXPECT_EQ(get_ep_step_sizes(1).back(), 1);
  EXPECT_DOUBLE_EQ(get_ep_step_sizes(-1)[10], 0.7 * 0.4);
  EXPECT_EQ(get_ep_step_sizes(0)[20], 0.2);
  EXPECT_EQ(get_ep_step_sizes(0).back(), 0.05);
}

}  // namespace
}  // namespace haarvest::testing
