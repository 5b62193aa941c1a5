#include "haarvest/inference/posterior.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

namespace haarvest {
namespace {

using Eigen::ArrayXd;

// Expectation propagation replaces the likelihood of each output z by a Gaussian site exp(shift z - precision
// z²/2). The prior of x is Gaussian in this step, so the sites favour no symbol.
struct OutputSites {
  ArrayXd precision, shift;

  ArrayXd compute_log_density(Index output, const ArrayXd& z) const {
    return z * (shift[output] - precision[output] / 2 * z);
  }
};

/// The posterior of Hx under the sites.
Moments predict_outputs(const Matrix<double>& h, const OutputSites& sites, double prior_variance) {
  Matrix<double> precision = h.transpose() * (sites.precision.matrix().asDiagonal() * h);
  precision.diagonal().array() += 1 / prior_variance;
  const Matrix<double> whitened = precision.llt().matrixL().solve(h.transpose());
  const Vector<double> mean = whitened.lazyProduct(sites.shift.matrix());
  return {whitened.transpose().lazyProduct(mean), whitened.colwise().squaredNorm().array().max(1e-30)};
}

/// One damped moment-matching update of each site against the channel's likelihood.
void update_sites(OutputSites& sites, const Moments& outputs, const Vector<double>& y, const Channel& channel,
                  int real_dimensions) {
  constexpr double step_size = 0.7, epsilon = 1e-10;
  for (Index i = 0; i < y.size(); ++i) {
    const double variance =
        outputs.variance[i] / std::max(1 - outputs.variance[i] * sites.precision[i], epsilon);
    const double mean = variance * (outputs.mean[i] / outputs.variance[i] - sites.shift[i]);

    // A complex channel takes (re, im) pairs, so duplicate the real value.
    const std::array observations{y[i], y[i]}, means{mean, mean};
    std::array<double, 2> score{};
    const double curvature =
        real_dimensions * channel.score(std::span(observations).first(real_dimensions),
                                        std::span(means).first(real_dimensions), real_dimensions * variance,
                                        std::span(score).first(real_dimensions));
    const double precision =
        std::clamp(curvature / std::max(1 - variance * curvature, epsilon), epsilon, 1 / epsilon);
    const double shift = precision * mean + real_dimensions * score[0] * (1 + variance * precision);
    sites.precision[i] += step_size * (precision - sites.precision[i]);
    sites.shift[i] += step_size * (shift - sites.shift[i]);
  }
}

/// ln(true likelihood / site) of one `output`, at each value in `z`.
ArrayXd compute_log_ratios(const Channel& channel, double y, const OutputSites& sites, Index output,
                           const ArrayXd& z) {
  ArrayXd log_values = -sites.compute_log_density(output, z);
  channel.add_log_likelihood(y, as_real_span(z), as_real_span(log_values));
  return log_values.max(-1e100);
}

/// Approximates a `problem` observed through `channel` by one with additive noise of variance 1, and sets its
/// `log_correction` to restore the true likelihood. H and y must be in the channel's units. `prior_variance`
/// is per real unknown. `channel` must outlive `problem`.
void linearise_channel(RealProblem& problem, const Channel& channel, Field field, double prior_variance) {
  constexpr int iteration_count = 10;
  const Index output_count = problem.y.size();
  OutputSites sites{ArrayXd::Zero(output_count), ArrayXd::Zero(output_count)};
  Moments outputs = predict_outputs(problem.h, sites, prior_variance);
  for (int iteration = 0; iteration < iteration_count; ++iteration) {
    update_sites(sites, outputs, problem.y, channel, get_dimensions(field));
    outputs = predict_outputs(problem.h, sites, prior_variance);
  }

  // Normalise the correction to mean 1.
  const ArrayXd grid = ArrayXd::LinSpaced(64, -5, 5), log_density = -grid.square() / 2;
  double log_mean = -static_cast<double>(output_count) * std::log(log_density.exp().sum());
  for (Index i = 0; i < output_count; ++i) {
    const ArrayXd z = outputs.mean[i] + std::sqrt(outputs.variance[i]) * grid;
    ArrayXd log_values = log_density + compute_log_ratios(channel, problem.y[i], sites, i, z);
    log_mean += normalize_log_weights(log_values);
  }
  problem.log_correction = [&channel, h = problem.h, y = problem.y, sites,
                            log_mean](const Matrix<double>& x) {
    const Matrix<double> z = x * h.transpose();
    ArrayXd log_values = ArrayXd::Constant(x.rows(), -log_mean);
    for (Index i = 0; i < y.size(); ++i) log_values += compute_log_ratios(channel, y[i], sites, i, z.col(i));
    return log_values;
  };
  problem.h = sites.precision.sqrt().matrix().asDiagonal() * problem.h;
  problem.y = sites.shift / sites.precision.sqrt();
}

Index count_real_dimensions(const InferenceResult& initial) {
  return has_real_values(*initial.prior, initial.field) ? 1 : 2;
}

/// Square QAM splits into two real blocks, whose alphabet is much smaller than the complex one.
Alphabet split_into_blocks(const Prior& prior, Index real_dimensions, Eigen::MatrixXi& symbol_indices) {
  const std::vector<Symbol> symbols = prior.alphabet();
  const Index block_size = prior.has_iid_parts() ? 1 : real_dimensions;
  std::vector<std::array<double, 2>> values;
  std::vector<double> probabilities;
  symbol_indices.resize(real_dimensions / block_size, std::ssize(symbols));
  for (Index k = 0; k < symbol_indices.cols(); ++k) {
    const std::array full_value{symbols[k].value.real(), symbols[k].value.imag()};
    for (Index block = 0; block < symbol_indices.rows(); ++block) {
      const std::array value = block_size == 2 ? full_value : std::array{full_value[block], 0.0};
      const Index index = std::ranges::find(values, value) - values.begin();
      if (index == std::ssize(values)) {
        values.push_back(value);
        probabilities.push_back(0);
      }
      probabilities[index] += symbols[k].probability / static_cast<double>(symbol_indices.rows());
      symbol_indices(block, k) = static_cast<int>(index);
    }
  }
  return {Matrix<double>::Map(values.front().data(), 2, std::ssize(values)).topRows(block_size),
          Vector<double>::Map(probabilities.data(), std::ssize(probabilities))};
}

}  // namespace

// The cost is cubic in the size. `turbo` is selected only for an unstructured matrix, where its own
// pseudo-observations become calibrated as the system grows.
bool Posterior::is_applicable(const InferenceResult& initial) {
  return initial.inputs * count_real_dimensions(initial) <= 1024 || initial.decoder != "turbo";
}

Posterior::Posterior(const Measurements& data, const InferenceResult& initial, const std::stop_token& stop)
    : data_(data),
      initial_(initial),
      stop_(stop),
      real_dimensions_(count_real_dimensions(initial)),
      sampler_(split_into_blocks(*initial.prior, real_dimensions_, symbol_indices_), stop) {
  if (!initial.channel->is_awgn()) {
    noise_posterior_ = {{1.0 * get_dimensions(initial.field), 1}};  // unit variance per real value
  } else if (data.noise_variance) {
    noise_posterior_ = {{*data.noise_variance, 1}};
  } else if (data.inputs * real_dimensions_ <= 128) {
    noise_posterior_ = compute_noise_posterior();
  }
}

Matrix<double> Posterior::compute_symbol_probabilities(Index problem) {
  read_problem(problem);
  std::vector<NoiseHypothesis> hypotheses = noise_posterior_;
  if (hypotheses.empty()) hypotheses.push_back({initial_.learned.at("noise_variance")[problem], 1});
  const Index block_count = symbol_indices_.rows();
  Matrix<double> probabilities = Matrix<double>::Zero(symbol_indices_.cols(), data_.inputs);
  for (const auto& [variance, weight] : hypotheses) {
    start_sampler(variance);
    const Matrix<double> marginals = sampler_.compute_marginals();
    for (Index input = 0; input < data_.inputs; ++input) {
      for (Index symbol = 0; symbol < symbol_indices_.cols(); ++symbol) {
        double product = weight;
        for (Index block = 0; block < block_count; ++block)
          product *= marginals(symbol_indices_(block, symbol), input * block_count + block);
        probabilities(symbol, input) += product;
      }
    }
  }
  return probabilities;
}

/// A complex system becomes a real one of twice the size, with real and imaginary parts interleaved.
void Posterior::read_problem(Index problem) {
  const Index rows = get_dimensions(initial_.field), offset = rows * data_.inputs * problem;
  problem_.h.resize(data_.outputs * rows, data_.inputs * real_dimensions_);
  problem_.y.resize(data_.outputs * rows);
  for (Index output = 0; output < data_.outputs; ++output) {
    const auto write_entry = [&](std::complex<double> value, auto&& column) {
      column[output * rows] = value.real();
      if (rows == 2) column[output * rows + 1] = value.imag();
    };
    write_entry(get_entry(data_.y, data_.field, problem * data_.outputs + output), problem_.y);
    const Index first = ((data_.has_shared_matrix() ? 0 : problem) * data_.outputs + output) * data_.inputs;
    for (Index input = 0; input < data_.inputs; ++input) {
      const std::complex<double> entry = get_entry(data_.matrices, data_.field, first + input);
      write_entry(entry, problem_.h.col(input * real_dimensions_));
      if (real_dimensions_ == 2)
        write_entry({-entry.imag(), entry.real()}, problem_.h.col(input * real_dimensions_ + 1));
    }
  }
  using StridedMap = Eigen::Map<const Vector<double>, 0, Eigen::InnerStride<>>;
  const Eigen::InnerStride<> stride(rows / real_dimensions_);
  problem_.cavity_mean = StridedMap(&initial_.observations[offset], problem_.h.cols(), stride);
  problem_.cavity_variance = StridedMap(&initial_.observation_variances[offset], problem_.h.cols(), stride);
  if (initial_.channel->is_awgn()) return;
  problem_.h /= initial_.h_scale;
  problem_.y /= initial_.h_scale;
  linearise_channel(problem_, *initial_.channel, initial_.field, 1.0 / static_cast<double>(real_dimensions_));
}

void Posterior::start_sampler(double noise_variance) {
  throw_if_stopped(stop_);
  // Below this noise variance, rounding would make the regularised HᵀH indefinite.
  const double variance_floor =
      1e-11 * (problem_.h.squaredNorm() + problem_.y.squaredNorm()) / static_cast<double>(problem_.h.cols());
  sampler_.set_problem(
      problem_, std::fmax(noise_variance / get_dimensions(initial_.field), std::max(variance_floor, 1e-300)));
}

/// One small problem determines the noise variance poorly, so pool the batch. The prior is uniform in dB.
std::vector<Posterior::NoiseHypothesis> Posterior::compute_noise_posterior() {
  constexpr double step_db = 0.5, range_db = 80, max_log_gap = 12;
  constexpr Index max_problems = 512, max_marginalized_problems = 32;

  const Index problem_count = std::min(data_.batch_size, max_problems);
  const double y_power = Eigen::Map<const Vector<double>>(data_.y.data(), std::ssize(data_.y)).squaredNorm() /
                         static_cast<double>(data_.batch_size * data_.outputs);
  struct Candidate {
    double variance, log_weight;
  };
  std::vector<Candidate> candidates;
  for (int step = -6; step * step_db <= range_db; ++step)
    candidates.push_back({y_power * std::pow(10.0, -step * step_db / 10), 0});
  for (Index k = 0; k < problem_count && candidates.size() > 2; ++k) {
    read_problem(k * data_.batch_size / problem_count);
    for (auto& [variance, log_weight] : candidates) {
      start_sampler(variance);
      log_weight += sampler_.estimate_log_evidence();
    }
    const double max_log_weight = std::ranges::max(candidates, {}, &Candidate::log_weight).log_weight;
    for (Candidate& candidate : candidates) candidate.log_weight -= max_log_weight;
    std::erase_if(candidates, [](const Candidate& candidate) { return candidate.log_weight < -max_log_gap; });
  }

  double total = 0, mean = 0;
  for (const Candidate& candidate : candidates) total += std::exp(candidate.log_weight);
  std::vector<NoiseHypothesis> hypotheses;
  for (const auto& [variance, log_weight] : candidates) {
    hypotheses.push_back({variance, std::exp(log_weight) / total});
    mean += hypotheses.back().weight * variance;
  }
  return data_.batch_size <= max_marginalized_problems ? hypotheses : std::vector<NoiseHypothesis>{{mean, 1}};
}

}  // namespace haarvest
