// A lazy matrix must be distributed as a dense one, even though each product depends on the previous ones.
#include <gtest/gtest.h>

#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

class Sampling : public ::testing::TestWithParam<const char*> {};

TEST_P(Sampling, LazyAgreesWithDense) {
  // 25 iterations are 50 products: more than there are inputs at the first two sizes.
  const std::pair<const char*, int> sizes[] = {{"inputs=8 beta=1.3", 6000},
                                               {"inputs=24 beta=0.8", 1500},
                                               {"inputs=64 beta=1.3", 200},
                                               {"inputs=256 beta=1.3", 16}};
  for (const char* prior : {"prior=bpsk", "prior=qpsk"}) {
    for (const auto& [size, trials] : sizes) {
      // With `damping`, decoders do not normalize the columns of a dense matrix.
      const std::string job =
          std::string(GetParam()) + " damping=0 iterations=25 ebn0_db=3 " + prior + " " + size;
      SCOPED_TRACE(job);

      const Simulation lazy = simulate(job + " sampling=lazy", trials);
      const Simulation dense = simulate(job + " sampling=dense seed=2", trials);

      EXPECT_NEAR(lazy.mse.get_mean(), dense.mse.get_mean(),
                  4 * compute_difference_stderr(lazy.mse, dense.mse));
      EXPECT_NEAR(lazy.ber.get_mean(), dense.ber.get_mean(),
                  4 * compute_difference_stderr(lazy.ber, dense.ber));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Matrices, Sampling,
                         ::testing::Values("matrix=gaussian", "matrix=wbes", "matrix=haar condition=10",
                                           "matrix=gaussian decoder=amp", "matrix=gaussian channel=sign",
                                           "matrix=wbes channel=quantizer bits=2"));

}  // namespace
}  // namespace haarvest::testing
