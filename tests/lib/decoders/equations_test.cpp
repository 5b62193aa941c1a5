// Compares each decoder with a reference implementation of its equations, on the dense H of a replayed trial.
#include <gtest/gtest.h>

#include <numbers>

#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

using Column = Matrix<Complex>;

struct Problem {
  explicit Problem(const std::string& job, int trial = 0)
      : model(parse_model("arithmetic=double tolerance=0 iterations=12 " + job)),
        replay(make_experiment(model)->replay(trial)),
        h(to_dense(replay.matrix)),
        x(to_dense(replay.x)),
        y(to_dense(replay.y)),
        n(static_cast<double>(model.inputs)),
        m(static_cast<double>(model.outputs)),
        noise_variance(model.noise_variance) {}

  void expect_iteration_mse(std::size_t iteration, const Column& estimate) const {
    const double mse = (estimate - x).squaredNorm() / n;
    EXPECT_NEAR(replay.outcome.mse.at(iteration), mse, 1e-8 * mse) << "iteration " << iteration + 1;
  }

  Model model;
  Replay replay;
  Matrix<Complex> h;
  Column x, y;
  double n, m, noise_variance;
};

Column tanh(const Column& field) { return field.real().array().tanh().cast<Complex>(); }

/// The posterior mean under Ma, Yuan and Ping's prior (2), and the mean posterior variance.
double denoise_sparse(const Column& extrinsic_mean, double noise_variance, double sparsity, Column& mean) {
  double variance = 0;
  mean = extrinsic_mean;
  for (Complex& entry : mean.reshaped()) {
    const double slab_variance = 1 / sparsity + noise_variance, gain = 1 / sparsity / slab_variance;
    const double slab_density = sparsity / slab_variance * std::exp(-std::norm(entry) / slab_variance);
    const double slab_probability =
        slab_density /
        (slab_density + (1 - sparsity) / noise_variance * std::exp(-std::norm(entry) / noise_variance));
    variance += slab_probability * (gain * noise_variance + std::norm(gain * entry)) -
                std::norm(slab_probability * gain * entry);
    entry *= slab_probability * gain;
  }
  return variance / static_cast<double>(extrinsic_mean.size());
}

TEST(Turbo, MatchesMaYuanPingEquations) {
  const Problem p("matrix=dft prior=bernoulli_gaussian sparsity=0.4 inputs=200 outputs=140 snr_db=30");
  Column x_prior = 0 * p.x, x_post;
  double v_prior = 1;

  for (std::size_t t = 0; t < 12; ++t) {
    const double gain = v_prior / (v_prior + p.noise_variance);
    const Column x_linear = x_prior + gain * matmul(p.h.adjoint(), p.y - matmul(p.h, x_prior));  // (6)-(8)
    const double v_linear = v_prior - p.m / p.n * v_prior * gain;                                // (10)
    const double v_extrinsic = 1 / (1 / v_linear - 1 / v_prior);                                 // (11b)
    const Column x_extrinsic = v_extrinsic * (x_linear / v_linear - x_prior / v_prior);          // (11a)
    const double v_post = denoise_sparse(x_extrinsic, v_extrinsic, 0.4, x_post);                 // (14), (19)
    v_prior = 1 / (1 / v_post - 1 / v_extrinsic);                                                // (24b)
    x_prior = v_prior * (x_post / v_post - x_extrinsic / v_extrinsic);                           // (24a)
    p.expect_iteration_mse(t, x_post);
  }
}

TEST(Turbo, MatchesGeneralizedVampOnSignChannel) {
  const Problem p("matrix=haar condition=3 prior=bpsk channel=sign inputs=60 outputs=80 snr_db=5");
  const Matrix<Complex> gram = matmul(p.h.adjoint(), p.h);
  Column x_prior = 0 * p.x, z_prior = 0 * p.y;
  double vx = 1, vz = 1;

  for (std::size_t t = 0; t < 12; ++t) {
    Column z_post = z_prior;
    double vz_post = 0;
    for (Index i = 0; i < z_post.size(); ++i) {  // the probit posterior
      const double total = vz + p.noise_variance, c = p.y(i).real() * z_prior(i).real() / std::sqrt(total);
      const double inverse_mills_ratio =
          std::sqrt(2 / std::numbers::pi) * std::exp(-c * c / 2) / std::erfc(-c / std::numbers::sqrt2);
      z_post(i) += p.y(i) * vz / std::sqrt(total) * inverse_mills_ratio;
      vz_post += (vz - vz * vz / total * inverse_mills_ratio * (inverse_mills_ratio + c)) / p.m;
    }
    const double vz_extrinsic = 1 / (1 / vz_post - 1 / vz);
    const Column z_extrinsic = vz_extrinsic * (z_post / vz_post - z_prior / vz);

    const Matrix<Complex> covariance =
        invert_matrix(gram / vz_extrinsic + Matrix<Complex>::Identity(60, 60) / vx);
    const Column x_linear =
        matmul(covariance, matmul(p.h.adjoint(), z_extrinsic) / vz_extrinsic + x_prior / vx);
    const double vx_linear = covariance.trace().real() / p.n,
                 vz_linear = matmul(covariance, gram).trace().real() / p.m;
    vz = 1 / (1 / vz_linear - 1 / vz_extrinsic);
    z_prior = vz * (matmul(p.h, x_linear) / vz_linear - z_extrinsic / vz_extrinsic);

    const Column field = x_linear / vx_linear - x_prior / vx, x_post = tanh(field);
    const double vx_post = 1 - x_post.squaredNorm() / p.n;
    vx = 1 / (1 / vx_post - (1 / vx_linear - 1 / vx));
    x_prior = vx * (x_post / vx_post - field);
    p.expect_iteration_mse(t, x_post);
  }
}

TEST(Lmmse, MatchesDenseFormulaAndStandardTurboMatchesFirstIteration) {
  const std::string job = "matrix=gaussian prior=bpsk inputs=30 outputs=40 snr_db=6 decoder=";
  const Problem linear(job + "lmmse"), standard(job + "standard_turbo"), turbo(job + "turbo damping=0");

  const Matrix<Complex> gram =
      matmul(linear.h.adjoint(), linear.h) + linear.noise_variance * Matrix<Complex>::Identity(30, 30);

  linear.expect_iteration_mse(0, matmul(invert_matrix(gram), matmul(linear.h.adjoint(), linear.y)));
  EXPECT_EQ(standard.replay.outcome.mse, std::vector{turbo.replay.outcome.mse.front()});
}

TEST(Turbo, MatchesLmmseForGaussianPriorWithTwoInputs) {
  const std::string job =
      "matrix=gaussian prior=gaussian inputs=2 outputs=2 snr_db=10 arithmetic=double decoder=";

  const double linear = simulate(job + "lmmse", 2000).mse.get_mean();

  EXPECT_NEAR(simulate(job + "turbo damping=0", 2000).mse.get_mean(), linear, 1e-10);
  EXPECT_NEAR(simulate(job + "turbo", 2000).mse.get_mean(), linear,
              1e-5);  // iterates on normalized columns
}

/// Kabashima's normalization: columns of unit norm.
struct CdmaProblem : Problem {
  explicit CdmaProblem(const std::string& job)
      : Problem("matrix=wbes prior=bpsk inputs=96 outputs=64 ebn0_db=4 " + job), beta(n / m) {
    h *= std::sqrt(beta);
    y *= std::sqrt(beta);
    noise_variance *= beta;
  }
  Column compute_matched_filter_estimate() const { return tanh(matmul(h.adjoint(), y) / noise_variance); }

  double beta;
};

TEST(Tap, MatchesKabashimaEquation48FromBothInitializations) {
  for (const std::string start : {"prior", "matched_filter"}) {
    const CdmaProblem p("decoder=tap damping=0 sampling=dense start=" + start);
    Column m_x = start == "prior" ? Column(0 * p.x) : p.compute_matched_filter_estimate(), m_u = 0 * p.y;

    for (std::size_t t = 0; t < 12; ++t) {
      // χx = (1 - 1/β)/Λx + σ²/(β(σ²Λx + β)) is a quadratic equation.
      const double chi_x = 1 - m_x.squaredNorm() / p.n, a = chi_x * p.noise_variance,
                   b = chi_x * p.beta - p.noise_variance;
      const double lambda_x = (-b + std::sqrt(b * b + 4 * a * (p.beta - 1))) / (2 * a);
      const double hat_u = p.beta / lambda_x, hat_x = 1 / chi_x - lambda_x;
      m_u = (p.y - matmul(p.h, m_x) + hat_u * m_u) / (p.noise_variance + hat_u);
      m_x = tanh(matmul(p.h.adjoint(), m_u) + hat_x * m_x);
      p.expect_iteration_mse(t, m_x);
    }
  }
}

TEST(MeanField, ExcludesSelfInteractionTerm) {
  const CdmaProblem p("decoder=mean_field start=matched_filter");
  Column mean = p.compute_matched_filter_estimate();

  for (std::size_t t = 0; t < 12; ++t) {
    mean = tanh((matmul(p.h.adjoint(), p.y - matmul(p.h, mean)) + mean) / p.noise_variance);
    p.expect_iteration_mse(t, mean);
  }
}

TEST(Amp, MatchesResidualIteration) {
  const Problem p(
      "matrix=gaussian prior=bernoulli_gaussian sparsity=0.2 field=complex inputs=120 outputs=80 snr_db=20 "
      "decoder=amp");
  Column estimate = 0 * p.x, residual = 0 * p.y;
  double onsager = 0;

  for (std::size_t t = 0; t < 12; ++t) {
    residual = p.y - matmul(p.h, estimate) + onsager * residual;
    const double beta = p.n / p.m, effective_noise_variance = beta * residual.squaredNorm() / p.m;
    onsager = beta *
              denoise_sparse(estimate + beta * matmul(p.h.adjoint(), residual), effective_noise_variance, 0.2,
                             estimate) /
              effective_noise_variance;
    p.expect_iteration_mse(t, estimate);
  }
}

/// `likelihood(y, z)` is the likelihood of one real dimension.
template <class Likelihood>
Column compute_brute_force_posterior_mean(const Problem& p, Likelihood likelihood) {
  const std::vector<Symbol> alphabet = p.model.prior->alphabet();
  Column candidate = p.x, sum = 0 * p.x;
  double total = 0;
  for (std::size_t candidate_index = 0;
       candidate_index < static_cast<std::size_t>(std::pow(alphabet.size(), p.n)); ++candidate_index) {
    std::size_t digits = candidate_index;
    for (Complex& entry : candidate.reshaped()) {
      entry = alphabet[digits % alphabet.size()].value;
      digits /= alphabet.size();
    }
    const Column z = matmul(p.h, candidate);
    double weight = 1;
    for (Index i = 0; i < z.size(); ++i) {
      weight *= likelihood(p.y(i).real(), z(i).real());
      if (p.model.field == Field::complex) weight *= likelihood(p.y(i).imag(), z(i).imag());
    }
    sum += weight * candidate;
    total += weight;
  }
  return sum / total;
}

TEST(Exact, MatchesBruteForcePosteriorMean) {
  for (const std::string prior : {"bpsk inputs=11", "pam4 inputs=2", "qam16 inputs=3"}) {
    const std::string job = "decoder=exact matrix=gaussian outputs=5 snr_db=8 prior=" + prior;
    const Problem additive(job), sign(job + " channel=sign"),
        quantized(job + " channel=quantizer bits=2 step=1");
    const double noise_stddev = std::sqrt(additive.noise_variance / get_dimensions(additive.model.field));
    const double step = std::sqrt((1 + additive.noise_variance) / get_dimensions(additive.model.field));
    const auto compute_cdf = [&](double threshold, double z) {
      return std::erfc((z - threshold) / noise_stddev / std::numbers::sqrt2) / 2;
    };

    additive.expect_iteration_mse(0, compute_brute_force_posterior_mean(additive, [&](double y, double z) {
                                    return std::exp(-std::pow((y - z) / noise_stddev, 2) / 2);
                                  }));
    sign.expect_iteration_mse(0, compute_brute_force_posterior_mean(
                                     sign, [&](double y, double z) { return compute_cdf(0, -y * z); }));
    quantized.expect_iteration_mse(0, compute_brute_force_posterior_mean(quantized, [&](double y, double z) {
                                     return (y > step ? 1 : compute_cdf(y + step / 2, z)) -
                                            (y < -step ? 0 : compute_cdf(y - step / 2, z));
                                   }));
  }
}

TEST(Replay, SignalAndNoiseAreIndependentOfDecoder) {
  for (const std::string matrix : {"gaussian", "wbes", "haar condition=4", "dct"}) {
    // At this size `amp` also uses a lazy matrix.
    const std::string job = "prior=bpsk inputs=150 outputs=120 snr_db=10 matrix=" + matrix;
    const Problem turbo(job, 3), amp(job + " decoder=amp iterations=3", 3);

    EXPECT_EQ(turbo.x, amp.x);
    EXPECT_LT((turbo.y - amp.y).norm(), 1e-12);
    EXPECT_LT((matmul(turbo.h, turbo.x) - matmul(amp.h, amp.x)).norm(), 1e-12);
    EXPECT_NEAR((turbo.y - matmul(turbo.h, turbo.x)).squaredNorm() / 120, 0.1,
                4 * 0.1 * std::sqrt(2.0 / 120));
  }
}

TEST(Replay, DenseAndLazyMatricesHaveSameSignalAndNoise) {
  const std::string job = "matrix=gaussian prior=bpsk inputs=40 outputs=30 snr_db=10";
  const Problem turbo(job, 3), amp(job + " decoder=amp iterations=3", 3);

  EXPECT_EQ(turbo.x, amp.x);
  EXPECT_NEAR((turbo.y - matmul(turbo.h, turbo.x)).norm(), (amp.y - matmul(amp.h, amp.x)).norm(), 1e-12);
}

}  // namespace
}  // namespace haarvest::testing
