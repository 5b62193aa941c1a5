// Denoisers and scalar theory against a direct implementation of Bayes' rule in extended precision.
#include <algorithm>

#include "tests/lib/priors/examples.hpp"

namespace haarvest {
namespace {

using Long = long double;
using Point = std::complex<Long>;
constexpr Long pi = std::numbers::pi_v<Long>;

class ReferenceMixture {
 public:
  ReferenceMixture(Field field, const std::vector<Row>& rows) : real_dimensions_(get_dimensions(field)) {
    Long weight = 0;
    Long power = 0;
    for (const Row& row : rows) {
      weight += row.weight;
      power += row.weight * (std::norm(row.mean) + row.variance);
    }
    for (const Row& row : rows) {
      terms_.push_back(
          {row.weight / weight, Point(row.mean) * std::sqrt(weight / power), row.variance * weight / power});
    }
  }

  struct Posterior {
    Point mean;
    Long variance, log_density;
  };

  Posterior compute_posterior(Point r, Long noise_variance) const {
    std::vector<Long> weights;
    std::vector<Point> means;
    for (const auto& [weight, mean, variance] : terms_) {
      const Long total_variance = 2 * (variance + noise_variance) / real_dimensions_;
      weights.push_back(std::log(weight) - real_dimensions_ * std::log(pi * total_variance) / 2 -
                        std::norm(r - mean) / total_variance);
      means.push_back(mean + variance / (variance + noise_variance) * (r - mean));
    }
    const Long maximum = *std::ranges::max_element(weights);
    Long total = 0;
    for (Long& weight : weights) total += weight = std::exp(weight - maximum);
    Posterior result{0, 0, maximum + std::log(total)};
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      result.mean += weights[k] / total * means[k];
      result.variance +=
          weights[k] / total * terms_[k].variance * noise_variance / (terms_[k].variance + noise_variance);
      for (std::size_t j = 0; j < k; ++j) {
        result.variance += weights[j] * weights[k] / (total * total) * std::norm(means[j] - means[k]);
      }
    }
    return result;
  }

  struct Theory {
    Long mmse, information;
  };

  /// By the trapezoidal rule.
  Theory integrate_on_grid(Long snr, Long step, Long limit) const {
    Theory sums{0, -std::log(2 * pi * std::exp(1.0L) / (snr * real_dimensions_)) / 2};
    const auto add = [&](Point r, Long area) {
      const Posterior at = compute_posterior(r, 1 / snr);
      sums.mmse += area * std::exp(at.log_density) * at.variance;
      sums.information -= area * std::exp(at.log_density) * at.log_density / real_dimensions_;
    };
    const int nodes = static_cast<int>(limit / step);
    for (int i = -nodes; i <= nodes; ++i) {
      if (real_dimensions_ == 1) add(i * step, step);
      for (int j = -nodes; j <= nodes && real_dimensions_ == 2; ++j) add({i * step, j * step}, step * step);
    }
    return sums;
  }

  /// For zero means, on a logarithmic radial grid that resolves arbitrarily narrow components.
  Theory integrate_radially(Long snr) const {
    constexpr Long step = 0.002;
    Theory sums{0, -std::log(2 * pi * std::exp(1.0L) / (snr * real_dimensions_)) / 2};
    for (Long radius = 1e-14 / std::sqrt(1 + snr); radius < 1e3 * (1 + 1 / std::sqrt(snr));
         radius *= std::exp(step)) {
      const Posterior at = compute_posterior(radius, 1 / snr);
      const Long mass =
          step * radius * (real_dimensions_ == 1 ? 2 : 2 * pi * radius) * std::exp(at.log_density);
      sums.mmse += mass * at.variance;
      sums.information -= mass * at.log_density / real_dimensions_;
    }
    return sums;
  }

 private:
  struct Term {
    Long weight;
    Point mean;
    Long variance;
  };
  int real_dimensions_;
  std::vector<Term> terms_;
};

void expect_theory(const Prior& prior, double snr, ReferenceMixture::Theory reference) {
  EXPECT_NEAR(prior.mmse(snr) / reference.mmse, 1, 1e-9) << snr;
  EXPECT_NEAR(prior.information(snr) / reference.information, 1, 1e-9) << snr;
}

class BruteForce : public testing::TestWithParam<Example> {
 protected:
  void SetUp() override {
    if (GetParam().rows.empty())
      GTEST_SKIP() << "make_examples() has no reference distribution for this prior";
  }

  /// Denoises single entries, each a prior draw plus noise of three times the nominal deviation.
  template <class Real>
  void expect_posteriors(double noise_variance, double tolerance) {
    const int real_dimensions = get_dimensions(GetParam().field);
    const ReferenceMixture reference(GetParam().field, GetParam().rows);
    double max_abs_point = 0;
    for (const Row& row : GetParam().rows) {
      if (row.variance == 0) max_abs_point = std::max(max_abs_point, std::abs(row.mean));
    }
    Random random(digest("brute force"), 0);
    for (int repeat = 0; repeat < 20; ++repeat) {
      std::vector<Real> r(real_dimensions), x(real_dimensions), estimate(2);
      random.normal(r, 3 * std::sqrt(noise_variance));
      GetParam().prior->draw(random, x);
      for (int part = 0; part < real_dimensions; ++part) r[part] += x[part];
      const double variance =
          GetParam().prior->denoise(r, noise_variance, std::span(estimate).first(real_dimensions));
      const auto expected =
          reference.compute_posterior({r[0], real_dimensions == 2 ? r[1] : 0}, noise_variance);
      ASSERT_LE(std::abs(Point(estimate[0], estimate[1]) - expected.mean),
                tolerance * (1 + std::abs(expected.mean)))
          << noise_variance;
      // A small variance is an exponential, whose exponent has rounding error, also from the points'
      // positions.
      const Long position_error =
          10 * std::numeric_limits<Real>::epsilon() * max_abs_point / std::sqrt(noise_variance);
      const Long relative =
          4 * tolerance * (1 + std::abs(std::log(expected.variance + 1e-300))) + position_error;
      ASSERT_NEAR(variance, expected.variance,
                  relative * expected.variance + 1e3 * std::numeric_limits<Real>::min())
          << noise_variance;
    }
  }
};

TEST_P(BruteForce, DenoiserMatchesBayesRule) {
  for (const double noise_variance : {1e-12, 1e-6, 1e-3, 0.01, 0.02, 0.04, 0.1, 0.2, 1.0, 30.0, 1e10, 1e22}) {
    expect_posteriors<float>(noise_variance, 2e-5);
    expect_posteriors<double>(noise_variance, 1e-13);
  }
  expect_posteriors<double>(1e30, 1e-13);
  expect_posteriors<double>(1e-20, 1e-13);
}

TEST_P(BruteForce, TheoryMatchesReferenceQuadrature) {
  const auto& [name, field, prior, rows] = GetParam();
  const ReferenceMixture reference(field, rows);
  if (std::ranges::all_of(rows, [](const Row& row) { return row.mean == 0.0; })) {
    for (const double snr : {1e-3, 2.0, 300.0, 1e5, 1e12, 1e30})
      expect_theory(*prior, snr, reference.integrate_radially(snr));
  } else if (field == Field::real) {
    for (const double snr : {0.01, 0.7, 9.0, 50.0, 370.0}) {
      expect_theory(*prior, snr,
                    reference.integrate_on_grid(snr, 0.1 / (snr + std::sqrt(snr)), 8 + 9 / std::sqrt(snr)));
    }
  } else if (rows.size() <= 8) {
    expect_theory(*prior, 0.4, reference.integrate_on_grid(0.4, 0.15, 11));
    expect_theory(*prior, 3, reference.integrate_on_grid(3, 0.04, 7));
  }
}

INSTANTIATE_TEST_SUITE_P(All, BruteForce, testing::ValuesIn(make_examples()), get_example_name);

TEST(Table, RandomMixturesMatchReferenceQuadrature) {
  Random random(digest("random tables"), 0);
  for (int repeat = 0; repeat < 30; ++repeat) {
    SCOPED_TRACE(repeat);
    std::vector<Row> rows(2 + random.below(4));
    for (Row& row : rows) {
      row.weight = std::pow(0.01, random.uniform());
      row.mean = 4 * random.uniform() - 2;
      row.variance = random.below(3) > 0 ? 0 : std::pow(1e-4, random.uniform());
    }
    const auto prior = make_table_prior(Field::real, rows);
    const ReferenceMixture reference(Field::real, rows);
    const double snr = std::pow(300, random.uniform());
    expect_theory(*prior, snr, reference.integrate_on_grid(snr, 0.05 / (snr + std::sqrt(snr)), 30));
  }
}

TEST(BernoulliGaussian, TheoryMatchesReferenceAtExtremeSparsities) {
  for (const Field field : {Field::real, Field::complex}) {
    for (const double sparsity : {1e-3, 0.999}) {
      const ReferenceMixture reference(field, {{1 - sparsity, 0, 0}, {sparsity, 0, 1}});
      for (const double snr : {0.01, 1e5}) {
        expect_theory(*make_named_prior("bernoulli_gaussian", field, sparsity), snr,
                      reference.integrate_radially(snr));
      }
    }
  }
}

TEST(BernoulliGaussian, ReducesToGaussianAtSparsityOne) {
  const auto prior = make_named_prior("bernoulli_gaussian", Field::real, 1);
  std::vector<float> r{0, -3};
  EXPECT_NEAR(prior->denoise(r, 0.5, r), 1.0 / 3, 1e-7);
  EXPECT_NEAR(r[1], -2, 1e-6);
  EXPECT_NEAR(prior->mmse(3), 0.25, 1e-11);
}

}  // namespace
}  // namespace haarvest
