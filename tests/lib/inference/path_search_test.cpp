#include "haarvest/inference/path_search.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

namespace haarvest::testing {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;

/// Orthogonal columns make the unknowns independent, so the Bethe evidence of every proposal is exact.
class IndependentUnknowns : public ::testing::Test {
 protected:
  static constexpr Index size = 70;

  IndependentUnknowns() {
    const Vector<double> values = alphabet.values.row(0);
    for (Index i = 0; i < size; ++i) {
      marginals.col(i) =
          alphabet.probabilities.array().log() +
          values.array() * (likelihood.matched[i] - likelihood.gram(i, i) / 2 * values.array());
      log_evidence += normalize_log_weights(marginals.col(i));
    }
  }

  const Alphabet alphabet{Matrix<double>{{-1, 0, 2}}, Vector<double>{{0.5, 0.3, 0.2}}};
  const Likelihood likelihood{Vector<double>::LinSpaced(size, 1, 3).asDiagonal(),
                              Vector<double>::LinSpaced(size, -2, 3)};
  const Sites sites{ArrayXd::Constant(size, 0.8), ArrayXd::LinSpaced(size, -1, 1),
                    ArrayXd::Constant(size, 0.1)};
  ArrayXXd marginals{3, size};
  double log_evidence = 0;
};

TEST_F(IndependentUnknowns, PosteriorIsExactForAnySites) {
  const Proposal proposal(alphabet, likelihood, sites);

  EXPECT_NEAR(proposal.log_evidence, log_evidence, 1e-9);
  EXPECT_LT((proposal.marginals - marginals).abs().maxCoeff(), 1e-12);
  EXPECT_EQ(proposal.log_penalty, 0);
}

TEST_F(IndependentUnknowns, PathWeightsAreIndependentOfProposalOrder) {
  const std::vector proposals{make_prior_proposal(alphabet, likelihood),
                              Proposal(alphabet, likelihood, sites)};
  const std::vector swapped{proposals[1], proposals[0]};
  PathSearch first(alphabet), second(alphabet);

  first.run(proposals, 64);
  second.run(swapped, 64);

  ASSERT_EQ(first.get_log_weights().size(), second.get_log_weights().size());
  EXPECT_LT((first.get_log_weights() - second.get_log_weights()).abs().maxCoeff(), 1e-9);
  EXPECT_LT((first.estimate_pruned().marginals.colwise().sum() - 1).abs().maxCoeff(), 1e-12);
}

}  // namespace
}  // namespace haarvest::testing
