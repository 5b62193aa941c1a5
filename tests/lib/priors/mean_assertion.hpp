// Compares the mean of independent samples with theory.
#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/simulation.hpp"

namespace haarvest::testing {

/// Within 4.5 standard errors, plus single-precision rounding.
inline ::testing::AssertionResult matches_mean(const SampleMean& mean, double expected) {
  if (std::abs(mean.get_mean() - expected) <= 4.5 * mean.get_stderr() + 1e-6 * std::abs(expected))
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << mean.get_mean() << " ± " << mean.get_stderr() << " is not " << expected;
}

}  // namespace haarvest::testing
