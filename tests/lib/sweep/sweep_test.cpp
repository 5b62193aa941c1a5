// Compares decoders with theory and baselines on random models. Each comparison starts with few trials, and
// adds more only while its z-score exceeds `retry_z_score`.
//
// HAARVEST_SWEEP=3000 runs models 1 to 3000 instead of the default 30; HAARVEST_SWEEP=17-17 runs model 17.
#include <gtest/gtest.h>

#include <cstdlib>
#include <format>
#include <print>

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/theory/prediction.hpp"
#include "tests/lib/sweep/random_model.hpp"

namespace haarvest::testing {
namespace {

/// Algorithm 1 of Rangan, Schniter and Fletcher (2019), and under other channels its generalised form. It
/// clamps the denoisers' derivatives to (0, 1), and has no other safeguard.
template <class Scalar>
class TextbookVamp final : public Decoder<Scalar> {
  using Decoder<Scalar>::estimate_, Decoder<Scalar>::model_;

 public:
  explicit TextbookVamp(const Model& model)
      : Decoder<Scalar>(model),
        r1_(model.inputs),
        r2_(model.inputs),
        p1_(model.outputs),
        p2_(model.outputs) {}

  void start(Operator<Scalar>& h, const Vector<Scalar>& /*y*/) override {
    r2_ = estimate_.setConstant(to_scalar<Scalar>(model_.prior->mean()));
    r2_variance_ = p1_variance_ = model_.prior->variance();
    h.apply(r2_, p1_);
  }

  double iterate(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    constexpr double variance_floor = rounding_variance<Scalar>;
    double p2_variance = std::max(model_.noise_variance, variance_floor);
    if (model_.channel->is_awgn()) {
      p2_ = y;
    } else {
      const double curvature =
          std::max(model_.channel->score(as_real_span(y), as_real_span(std::as_const(p1_)), p1_variance_,
                                         as_real_span(p2_)),
                   1e-6);
      axpby(1, p1_, 1 / curvature, p2_, p2_);
      p2_variance = std::max(1 / curvature - p1_variance_, p2_variance);
    }

    h.set_right_hand_side(p2_);
    const LmmseTraces traces = h.solve(p2_variance / r2_variance_, r2_, r1_, &p1_);
    const double r1_variance =
        std::max(r2_variance_ * traces.normalized_mse / traces.mean_gain, variance_floor);
    p1_variance_ =
        std::max(p2_variance * model_.beta * traces.mean_gain / traces.residual_fraction, variance_floor);

    const double posterior =
        model_.prior->denoise(as_real_span(std::as_const(r1_)), r1_variance, as_real_span(estimate_));
    const double slope = std::min(posterior / r1_variance, 1 - 1e-5);
    axpby(1 / (1 - slope), estimate_, -slope / (1 - slope), r1_, r2_);
    r2_variance_ = std::max(r1_variance * slope / (1 - slope), variance_floor);
    return posterior;
  }

  const Vector<Scalar>& get_decision_statistic() const override { return r1_; }

 private:
  Vector<Scalar> r1_, r2_, p1_, p2_;
  double r2_variance_ = 1, p1_variance_ = 1;
};

const Registration<Algorithm> textbook_vamp({.name = "textbook_vamp",
                                             .help = "a baseline for turbo",
                                             .revision = "1"},
                                            algorithm<TextbookVamp>({.rotation_invariant = true}));

/// Above `retry_z_score`, which a single outlier trial must exceed, a comparison gets more trials. The other
/// two thresholds apply at the maximum trial count.
constexpr double retry_z_score = 0.8, warning_z_score = 2.5, failure_z_score = 4.5;

/// The per-trial errors of a job, computed on demand.
class TrialErrors {
 public:
  explicit TrialErrors(const std::string& job)
      : model(parse_model_with_arrays(job)), experiment_(make_experiment(model)) {}

  void run_trials_up_to(Index trials) {
    const auto bits = static_cast<double>(model.inputs * std::max(model.prior->bits(), 1));
    while (std::ssize(mse) < trials) {
      for (const TrialResult& result : experiment_->run_block(std::ssize(mse), trials - std::ssize(mse))) {
        mse.push_back(result.mse.back());
        ber.push_back(static_cast<double>(result.bit_errors.back()) / bits);
        max_relative_mse = std::max(max_relative_mse, result.mse.back() / (1 + result.signal_power));
        squared_norm_error.add(std::pow(std::sqrt(result.signal_power) - 1, 2));
      }
    }
  }

  const Model model;
  std::vector<double> mse, ber;
  double max_relative_mse = 0;    ///< the maximum over trials of MSE / (1 + signal power)
  SampleMean squared_norm_error;  ///< (‖x‖/√n - 1)²

 private:
  std::unique_ptr<Experiment> experiment_;
};

using Metric = std::vector<double> TrialErrors::*;

SampleMean compute_sample_mean(const std::vector<double>& values) {
  SampleMean mean;
  for (const double value : values) mean.add(value);
  return mean;
}

double compute_expected_nonzero_count(const Model& model) {
  return model.parameters.real("sparsity") * static_cast<double>(model.inputs);
}

/// Whether even the exact posterior can have a lower error at a lower SNR. This holds for a nonlinear
/// channel, and for a mismatched model of an x with few nonzeros: a fixed support then differs strongly from
/// the assumed prior, and the interference from `csi_error` from the assumed noise.
bool can_noise_reduce_error(const Model& model) {
  const Parameters& parameters = model.parameters;
  const bool has_few_nonzeros = parameters.has("sparsity") && compute_expected_nonzero_count(model) < 3;
  return !model.channel->is_awgn() ||
         (has_few_nonzeros && (parameters.get_string("support") == "fixed" || model.csi_error > 0));
}

TEST(ExactPosterior, MseCanIncreaseWithSnrUnderCsiError) {
  const auto compute_mse = [](const std::string& snr) {
    Parameters parameters = parse_parameters(
        "matrix=haar condition=500 size=12x6 prior=rare csi_error=0.14 decoder=exact snr_db=" + snr);
    parameters.arrays["rare"] =
        std::make_shared<Array>(Array{{3, 4}, {1, -1, 0, 0, 40, 0, 0, 0, 1, 1, 0, 0}});
    return simulate(make_model(parameters), 20000).mse;
  };

  const SampleMean low_snr = compute_mse("8"), high_snr = compute_mse("40");

  EXPECT_GT(high_snr.get_mean(), low_snr.get_mean() + 4 * compute_difference_stderr(high_snr, low_snr));
}

class Sweep {
 public:
  void check_model(std::int64_t model_index) {
    model_index_ = model_index;
    const RandomModel random_model = draw_random_model(model_index);
    TrialErrors tested(random_model.format_job());
    const Parameters& parameters = tested.model.parameters;
    tested.run_trials_up_to(2);
    if (!std::isfinite(tested.mse[0] + tested.mse[1]))
      report_failure(random_model.format_job(), "the MSE of trial 0 or 1 is not finite");
    if (random_model.inputs >= min_large_system_inputs) compare_with_theory(random_model);

    const bool is_default_turbo = parameters.get_string("decoder") == "turbo" && !parameters.has("damping");
    const bool is_matched =
        tested.model.matched && (!parameters.has("learn") || parameters.get_string("learn") == "none");
    // If a fixed support size rounds to 0, the decoder that weights y least has the lowest error.
    const bool is_signal_zero = parameters.has("support") && parameters.get_string("support") == "fixed" &&
                                compute_expected_nonzero_count(tested.model) < 0.5;
    if (is_signal_zero || !is_matched || !(is_default_turbo || parameters.get_string("decoder") == "ep"))
      return;
    const Metric metric = tested.model.prior->bits() > 0 ? &TrialErrors::ber : &TrialErrors::mse;
    // The baselines solve with the unnormalized H, which is slow if H is large and has unequal powers.
    if (!tested.model.channel->is_phase_invariant() &&
        (tested.model.power_spread_db == 0 || random_model.inputs < min_large_system_inputs)) {
      if (is_default_turbo)
        compare_with_baseline("textbook VAMP", random_model, tested,
                              TrialErrors(random_model.format_job() + " decoder=textbook_vamp"), metric, 0.1);
      if (metric == &TrialErrors::ber)
        compare_with_baseline("lmmse", random_model, tested,
                              TrialErrors(random_model.format_job() + " decoder=lmmse"), metric, 0.05);
    }
    // A single outlier inflates the standard error with the mean, so check the maximum too.
    tested.run_trials_up_to(8192 / random_model.inputs);
    if (tested.max_relative_mse > 1000)
      report_failure(random_model.format_job(),
                     std::format("a trial has MSE / (1 + signal power) = {:.3g}", tested.max_relative_mse));
    if (!can_noise_reduce_error(tested.model)) {
      const double lower_snr_db = std::min(parameters.real("snr_db"), 60.0) - 8;
      compare_with_baseline(
          "a lower SNR", random_model, tested,
          TrialErrors(std::format("{} snr_db={:.1f}", random_model.format_job(), lower_snr_db)), metric,
          0.05);
    }
  }

  /// The number of comparisons in each category.
  std::map<std::string, int> counts;

 private:
  void report_failure(const std::string& job, const std::string& message) {
    ++counts["failures"];
    ADD_FAILURE() << std::format("model {}: {}: {}", model_index_, job, message);
  }

  void check_z_score(double z_score, const std::string& job, const std::string& message) {
    if (z_score >= failure_z_score) return report_failure(job, message);
    if (z_score < warning_z_score) return;
    ++counts["warnings, within sampling error"];
    std::println("warning: model {}: {}: {}", model_index_, job, message);
  }

  /// Paired test. Fails if the `tested` errors exceed the `baseline` errors by more than the fraction
  /// `margin`.
  void compare_with_baseline(const std::string& name, const RandomModel& random_model, TrialErrors& tested,
                             TrialErrors&& baseline, Metric metric, double margin) {
    ++counts["compared with " + name];
    const Index initial_trials = std::clamp<Index>(8192 / random_model.inputs, 4, 512);
    double z_score = 0;
    for (Index trials = initial_trials; trials <= 64 * initial_trials; trials *= 4) {
      tested.run_trials_up_to(trials);
      baseline.run_trials_up_to(trials);
      SampleMean difference;
      for (Index t = 0; t < trials; ++t)
        difference.add((tested.*metric)[t] - (1 + margin) * (baseline.*metric)[t] - 1e-10);
      z_score = difference.get_mean() / difference.get_stderr();
      if (!(z_score > retry_z_score)) return;
    }
    check_z_score(
        z_score, random_model.format_job(),
        std::format("mean error {:.3g} exceeds {:.3g} of {}", compute_sample_mean(tested.*metric).get_mean(),
                    compute_sample_mean(baseline.*metric).get_mean(), name));
  }

  /// Where the predicted MSE jumps or leaves 1, a finite system has trials on either side, and converges
  /// slowly.
  static bool is_near_phase_transition(const RandomModel& random_model) {
    const auto compute_mse = [&](double factor) {
      try {
        return predict(parse_model_with_arrays(random_model.format_job(factor))).decoder.mse;
      } catch (const InvalidInput&) {
        return predict(parse_model_with_arrays(random_model.format_job())).decoder.mse;
      }
    };
    const double undersampled_mse = compute_mse(0.85), oversampled_mse = compute_mse(1.15);
    return std::isnan(undersampled_mse + oversampled_mse) ||
           (undersampled_mse > 3 * oversampled_mse && undersampled_mse > 0.005) ||
           (undersampled_mse > 0.9999 && oversampled_mse < 0.9999);
  }

  /// The deviation from `predicted` in standard errors, beyond a 5% finite-size tolerance. `rare_event_size`
  /// is the per-input contribution of one error event that is too rare to occur in these trials.
  static double compute_z_score(const std::vector<double>& values, double predicted, double rare_event_size) {
    if (std::isnan(predicted)) return 0;
    const SampleMean mean = compute_sample_mean(values);
    const double error = std::hypot(mean.get_stderr(), std::sqrt(predicted * rare_event_size / mean.count));
    return (std::abs(mean.get_mean() - predicted) - 0.05 * predicted - 1e-8) / std::max(error, 1e-12);
  }

  /// The squared error of a rare event at one input. If `is_below_theory`, the trials may also lack a rare
  /// large x at an input with a low column power.
  static double compute_rare_squared_error(const Prior& prior, bool is_below_theory) {
    double squared_error = prior.alphabet().empty() ? 0 : 4;
    for (const MixtureComponent& component : prior.components()) {
      if (is_below_theory && component.weight < 0.1)
        squared_error = std::max(squared_error, component.variance);
    }
    return squared_error;
  }

  void compare_with_theory(RandomModel random_model) {
    const Index max_inputs = std::min<Index>(
        (random_model.max_inputs > min_large_system_inputs ? 4 : 2) * random_model.max_inputs, 16384);
    for (Index trials = 4;; trials *= 2) {
      TrialErrors errors(random_model.format_job());
      const Model& model = errors.model;
      const DecoderPrediction prediction = predict(model).decoder;
      const bool is_theory_valid =
          model.parameters.get_string("decoder") != "tap" || model.ensemble->get_condition_number() <= 10;
      if (!std::isfinite(prediction.mse) || !is_theory_valid)
        return static_cast<void>(++counts["without theory"]);

      errors.run_trials_up_to(trials);
      const auto inputs = static_cast<double>(model.inputs);
      // The sign channel is invariant to the norm of x, which in a finite system differs from trial to trial.
      const double norm_mse =
          model.parameters.get_string("channel") == "sign" ? errors.squared_norm_error.get_mean() : 0;
      const double simulated = compute_sample_mean(errors.mse).get_mean();
      const double z_score = std::max(
          compute_z_score(errors.mse, std::clamp(simulated, prediction.mse, prediction.mse + norm_mse),
                          compute_rare_squared_error(*model.prior, simulated < prediction.mse) / inputs),
          compute_z_score(errors.ber, prediction.ber, 1 / inputs));
      if (z_score > retry_z_score && trials == 4 && is_near_phase_transition(random_model))
        return static_cast<void>(++counts["near a transition"]);
      if (z_score > retry_z_score && trials < 32) {
        random_model.inputs *= 2 * random_model.inputs <= max_inputs ? 2 : 1;
        continue;
      }
      ++counts["compared with theory"];
      return check_z_score(
          z_score, random_model.format_job(),
          std::format("MSE {:.3g} and BER {:.3g} differ from the predicted {:.3g} and {:.3g}",
                      compute_sample_mean(errors.mse).get_mean(), compute_sample_mean(errors.ber).get_mean(),
                      prediction.mse, prediction.ber));
    }
  }

  std::int64_t model_index_ = 0;
};

TEST(RandomModels, MatchStateEvolution) {
  const char* environment_value = std::getenv("HAARVEST_SWEEP");
  const std::string range = environment_value == nullptr ? "30" : environment_value;
  const std::size_t dash = range.find('-');
  const std::int64_t first = dash == std::string::npos ? 1 : std::stoll(range);
  const std::int64_t last = std::stoll(dash == std::string::npos ? range : range.substr(dash + 1));
  Sweep sweep;

  for (std::int64_t model_index = first; model_index <= last; ++model_index) sweep.check_model(model_index);

  for (const auto& [category, count] : sweep.counts) std::println("{:5} {}", count, category);
}

}  // namespace
}  // namespace haarvest::testing
