#include "haarvest/theory/prediction.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/lib/theory/models.hpp"

namespace haarvest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsNan;
using testing::SizeIs;

double compute_gaussian_tail(double snr) { return std::erfc(std::sqrt(snr / 2)) / 2; }

DecoderPrediction predict_decoder(Keys keys) {
  keys.insert({{"beta", 1.25}, {"snr_db", 7.0}});
  return predict(make_large_model(make_theory_parameters(keys))).decoder;
}

TEST(Prediction, IsMonotoneInSnrAndSatisfiesBounds) {
  for (const Parameters& parameters : list_test_models()) {
    for (const double beta : {0.3, 1.0, 2.5}) {
      Prediction previous{.decoder = {.mse = 1}, .replica_mse = 1, .mutual_information = 0};
      for (const double snr_db : {-100.0, -10.0, 10.0, 30.0, 120.0, 300.0, infinity}) {
        const Model model = make_large_model(parameters.with("beta", beta).with("snr_db", snr_db));
        SCOPED_TRACE(describe(model.parameters));
        constexpr double rounding = 1 + 1e-8;

        const Prediction current = predict(model);

        EXPECT_GE(current.replica_mse, 0);
        EXPECT_LE(current.replica_mse, current.decoder.mse);
        EXPECT_LE(current.replica_mse, previous.replica_mse * rounding);
        EXPECT_LE(current.decoder.mse, previous.decoder.mse * rounding);
        EXPECT_GE(current.mutual_information * rounding, previous.mutual_information);
        const double capacity = std::log1p(1 / model.noise_variance) / std::numbers::ln2 / 2;
        EXPECT_LE(current.mutual_information, get_dimensions(model.field) * capacity * (1 + 1e-6));
        if (model.prior->bits() > 0) {
          EXPECT_LE(current.scalar_ber, current.replica_ber * rounding);
          EXPECT_LE(current.decoder.ber, 0.5);
          EXPECT_LE(current.mutual_information, beta * model.prior->bits() * rounding);
        }
        previous = current;
      }
    }
  }
}

TEST(Prediction, TraceConvergesToFixedPoint) {
  int draw = 0;
  const auto quasi_random = [&](double step) { return std::fmod(draw * step, 1); };
  for (const Parameters& parameters : list_test_models()) {
    for (int repeat = 0; repeat < 6; ++repeat, ++draw) {
      const Model model =
          make_large_model(parameters.with("beta", std::exp(4 * quasi_random(std::numbers::phi) - 2))
                               .with("snr_db", 70 * quasi_random(std::numbers::sqrt2) - 10)
                               .with("iterations", std::int64_t{3000}));
      for (const DecoderPrediction& prediction :
           {predict_vamp(model, ColumnScaling::none, 0.0), predict_amp(model, ColumnScaling::none, 0.0)}) {
        if (std::isnan(prediction.mse) && !model.ensemble->independent_entries()) continue;
        ASSERT_FALSE(prediction.mse_trace.empty());
        EXPECT_NEAR(prediction.mse_trace.back(), prediction.mse, 1e-6 * prediction.mse)
            << describe(model.parameters);
        EXPECT_TRUE(std::ranges::is_sorted(prediction.mse_trace, std::greater()))
            << describe(model.parameters);
      }
    }
  }
}

TEST(Prediction, LowSnrInformationIsHalfSnrTimesPriorVariance) {
  for (const Parameters& parameters : list_test_models()) {
    if (parameters.has("bits")) continue;
    const Model model = make_large_model(parameters.with("beta", 1.5).with("snr_db", -100.0));
    const double efficiency = parameters.has("channel") ? 2 / std::numbers::pi : 1;
    const double nats = get_dimensions(model.field) * efficiency * model.prior->variance() * 1e-10 / 2;

    EXPECT_NEAR(predict(model).mutual_information * std::numbers::ln2 / nats, 1, 1e-6)
        << describe(parameters);
  }
}

TEST(Prediction, OrthogonalColumnsHaveNoInterference) {
  const Prediction prediction =
      predict(make_large_model({{"matrix", "wbes"}, {"beta", 0.5}, {"ebn0_db", 10.0}}));

  EXPECT_NEAR(prediction.scalar_ber / compute_gaussian_tail(20), 1, 1e-12);
  EXPECT_NEAR(prediction.decoder.ber / compute_gaussian_tail(20), 1, 1e-10);
}

TEST(DecoderPrediction, LimitIsIndependentOfIterationCount) {
  const DecoderPrediction truncated = predict_decoder({{"iterations", std::int64_t{3}}});

  EXPECT_THAT(truncated.mse_trace, SizeIs(3));
  EXPECT_THAT(truncated.ber_trace, SizeIs(3));
  EXPECT_EQ(truncated.mse, predict_decoder({}).mse);
}

TEST(DecoderPrediction, OmitsTraceWhereStateEvolutionDoesNotApply) {
  for (const Keys& keys : {Keys{{"damping", 0.3}}, Keys{{"decoder", "tap"}},
                           Keys{{"decoder", "amp"}, {"start", "matched_filter"}}}) {
    const DecoderPrediction prediction = predict_decoder(keys);
    EXPECT_EQ(prediction.mse, predict_decoder({}).mse);
    EXPECT_THAT(prediction.mse_trace, IsEmpty());
    EXPECT_THAT(prediction.ber_trace, IsEmpty());
  }
}

TEST(DecoderPrediction, AmpNeedsIndependentEntries) {
  EXPECT_THAT(predict_decoder({{"decoder", "amp"}, {"matrix", "wbes"}}).mse, IsNan());
}

TEST(DecoderPrediction, StandardTurboIsTheFirstIteration) {
  const DecoderPrediction prediction = predict_decoder({{"decoder", "standard_turbo"}});

  EXPECT_EQ(prediction.mse, predict_decoder({}).mse_trace.at(0));
  EXPECT_THAT(prediction.ber_trace, ElementsAre(predict_decoder({}).ber_trace.at(0)));
}

TEST(DecoderPrediction, LmmseFollowsTheTseHanlyEquation) {
  const DecoderPrediction prediction = predict_decoder({{"decoder", "lmmse"}});

  const double snr = 1 / prediction.mse - 1;
  EXPECT_NEAR(snr, 1 / (1.25 * (std::pow(10, -0.7) + 1 / (1 + snr))), 1e-12);
  EXPECT_NEAR(prediction.ber, compute_gaussian_tail(snr), 1e-12);
}

TEST(DecoderPrediction, NonzeroPriorMeanActsAsLowerSnr) {
  const Parameters keys = make_theory_parameters({{"matrix", "wbes"}, {"beta", 1.3}, {"snr_db", 9.0}});
  const Model shifted = make_large_model(set_mixture_prior(keys, {{1, 0, 0}, {1, 1, 0}}));
  const Model centred = make_large_model(keys.with("snr_db", 9 - 10 * std::log10(2.0)));

  EXPECT_NEAR(predict_vamp(shifted, ColumnScaling::none, 0.0).mse_trace.at(1),
              predict_vamp(centred, ColumnScaling::none, 0.0).mse_trace.at(1) / 2, 1e-9);
  EXPECT_NEAR(predict_lmmse(shifted).mse, predict_lmmse(centred).mse / 2, 1e-12);
  EXPECT_NEAR(predict(shifted).mutual_information, predict(centred).mutual_information, 1e-9);
}

/// A minimal user-defined prior, channel and matrix: enough to simulate, without theory.
struct MinimalPrior : Prior {
  void draw(Random& /*random*/, std::span<float> /*x*/) const override {}
  void draw(Random& /*random*/, std::span<double> /*x*/) const override {}
  double denoise(std::span<const float> /*observations*/, double noise_variance,
                 std::span<float> /*estimate*/) const override {
    return noise_variance;
  }
  double denoise(std::span<const double> /*observations*/, double noise_variance,
                 std::span<double> /*estimate*/) const override {
    return noise_variance;
  }
};

struct MinimalChannel : Channel {
  void transmit(Random& /*random*/, std::span<const float> /*z*/, std::span<float> /*y*/) const override {}
  void transmit(Random& /*random*/, std::span<const double> /*z*/, std::span<double> /*y*/) const override {}
  double score(std::span<const float> /*y*/, std::span<const float> /*mean*/, double variance,
               std::span<float> /*score*/) const override {
    return variance;
  }
  double score(std::span<const double> /*y*/, std::span<const double> /*mean*/, double variance,
               std::span<double> /*score*/) const override {
    return variance;
  }
};

struct MinimalEnsemble : Ensemble {
  std::shared_ptr<const Spectrum> spectrum() const override { return nullptr; }
  double memory(const Usage& /*usage*/) const override { return 0; }
  AnyScalar<Operator> make_operator(const Usage& /*usage*/) const override { return {}; }
};

TEST(Prediction, IsUnknownForComponentsWithoutTheory) {
  for (const char* decoder : {"turbo", "amp", "tap", "standard_turbo"}) {
    for (const char* channel : {"awgn", "sign"}) {
      for (const double snr_db : {10.0, infinity}) {
        const Model model =
            make_large_model({{"decoder", decoder}, {"channel", channel}, {"beta", 0.8}, {"snr_db", snr_db}});
        std::vector<Model> minimal(3, model);
        minimal[0].prior = std::make_shared<MinimalPrior>();
        minimal[1].channel = std::make_shared<MinimalChannel>();
        minimal[2].ensemble = std::make_shared<MinimalEnsemble>();

        for (const Model& partial : minimal) {
          const Prediction prediction = predict(partial);
          EXPECT_THAT(prediction.decoder.mse, IsNan());
          EXPECT_THAT(prediction.decoder.mse_trace, IsEmpty());
          EXPECT_THAT(prediction.replica_mse, IsNan());
          EXPECT_THAT(prediction.mutual_information, IsNan());
        }
      }
    }
  }
}

}  // namespace
}  // namespace haarvest
