// The key `variant`, and the rules of the driver that all kinds of decoder share.
#include <gmock/gmock.h>

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/detectors/detector.hpp"
#include "haarvest/experiment/stream_key.hpp"
#include "haarvest/theory/prediction.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

const std::string mimo = "matrix=gaussian prior=qam16 size=16x16 snr_db=20 decoder=";

std::vector<std::vector<double>> collect_traces(const std::string& job) {
  std::vector<std::vector<double>> traces;
  for_each_result(parse_model(job), 200, [&](const TrialResult& result) { traces.push_back(result.mse); });
  return traces;
}

TEST(Variant, DefaultsToPublishedIfAndOnlyIfDampingIsGiven) {
  for (const auto& [decoder, damping] : {std::pair("turbo", "0"), {"tap", "0"}, {"ep", "0.9"}}) {
    const std::string job = mimo + decoder;
    const auto published = collect_traces(job + " variant=published");
    const auto adaptive = collect_traces(job + " variant=adaptive");

    EXPECT_EQ(collect_traces(job + " damping=" + damping), published) << decoder;
    EXPECT_EQ(collect_traces(job), adaptive) << decoder;
    EXPECT_NE(published, adaptive) << decoder;
  }
}

TEST(Variant, AdaptiveStartsFromTheGivenDamping) {
  for (const char* decoder : {"turbo", "ep"}) {
    const std::string job = mimo + decoder + " iterations=3 variant=adaptive";

    EXPECT_NE(collect_traces(job + " damping=0.5"), collect_traces(job)) << decoder;
  }
  const std::string job = "matrix=wbes prior=qpsk size=64x64 snr_db=8 damping=0.5 iterations=6";
  EXPECT_EQ(collect_traces(job + " variant=adaptive"), collect_traces(job));
}

TEST(Variant, OnlyAdaptiveAddsARevision) {
  for (const char* decoder : {"turbo", "tap", "ep"}) {
    std::vector<Revision> adaptive = get_revisions(parse_model(mimo + decoder));

    EXPECT_EQ(std::erase_if(adaptive, [](const Revision& one) { return one.part == adaptive_variant_part; }),
              1);
    EXPECT_EQ(adaptive, get_revisions(parse_model(mimo + decoder + " variant=published")));
  }
  EXPECT_EQ(get_revisions(parse_model(mimo + "amp variant=adaptive")),
            get_revisions(parse_model(mimo + "amp")));
}

TEST(Variant, SelectsTheTheoryWhateverTheDamping) {
  const auto predict_mse = [](const std::string& keys) {
    return predict(parse_model(mimo + keys)).decoder.mse;
  };

  EXPECT_TRUE(std::isnan(predict_mse("ep variant=published")));
  EXPECT_EQ(predict_mse("ep variant=adaptive damping=0.5"), predict_mse("turbo"));
}

/// In iteration t each real number of the estimate is 0 for t ≤ 2, and then 10^t.
double get_diverging_value(int iteration) { return iteration <= 2 ? 0 : std::pow(10.0, iteration); }

template <class Scalar>
struct DivergingDecoder final : Decoder<Scalar> {
  using Decoder<Scalar>::Decoder;
  void start(Operator<Scalar>& /*h*/, const Vector<Scalar>& /*y*/) override { iteration = 0; }
  double iterate(Operator<Scalar>& /*h*/, const Vector<Scalar>& /*y*/) override {
    this->estimate_.setConstant(to_scalar<Scalar>(get_diverging_value(++iteration)));
    return 1;
  }
  int iteration = 0;
};

template <class Simd>
struct DivergingDetector final : Detector<Simd> {
  using Detector<Simd>::Detector;
  void start(const ProblemBatch<Simd>& /*problems*/) override { iteration = 0; }
  IterationSummary<Simd> iterate() override {
    std::ranges::fill(this->estimate_, splat<Simd>(get_diverging_value(++iteration)));
    return {};
  }
  int iteration = 0;
};

TEST(Driver, ScoresADivergedTraceByOneRuleInEveryLayout) {
  // A detector has a trial in each lane at the first size, and one lane at the second.
  for (const std::string size : {"8x8", "8x600"}) {
    for (const auto& algorithm :
         {make_serial_algorithm<DivergingDecoder>({}), make_detector_algorithm<DivergingDetector>({})}) {
      for (const char* iterations : {" iterations=5", " iterations=30"}) {
        Model model =
            parse_model("matrix=gaussian prior=bpsk snr_db=10 tolerance=0 size=" + size + iterations);
        model.algorithm = algorithm;

        const TrialResult result = make_experiment(model)->run(3);

        EXPECT_TRUE(result.diverged) << size << iterations;
        // Two iterations before the divergence, and then the prior mean.
        EXPECT_THAT(result.mse, ::testing::ElementsAre(::testing::DoubleEq(1), ::testing::DoubleEq(1),
                                                       ::testing::DoubleEq(1)))
            << size << iterations;
      }
    }
  }
}

}  // namespace
}  // namespace haarvest::testing
