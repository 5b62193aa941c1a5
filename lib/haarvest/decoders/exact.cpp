// The exact posterior, by enumerating every x. The contributions of the first few inputs to Hx are tabulated
// and evaluated as one vectorised block; an outer loop enumerates the other inputs.

#include <algorithm>
#include <format>

#include "haarvest/decoders/decoder.hpp"
#include "haarvest/decoders/requirements.hpp"
#include "haarvest/numeric/special.hpp"

namespace haarvest {
namespace {

constexpr int max_candidate_bits = 24;
constexpr Index max_outputs = 4096;
constexpr Index max_block_size = 512;

class Enumeration {
 public:
  explicit Enumeration(const Model& model)
      : channel_(model.channel),
        alphabet_(model.prior->alphabet()),
        symbol_count_(std::ssize(alphabet_)),
        real_dimensions_(get_dimensions(model.field)),
        inputs_(model.inputs),
        marginals_(symbol_count_, inputs_) {
    for (; tabulated_inputs_ < inputs_ && block_size_ * symbol_count_ <= max_block_size; ++tabulated_inputs_)
      block_size_ *= symbol_count_;
    for (Index input = tabulated_inputs_; input < inputs_; ++input) block_count_ *= symbol_count_;
    table_.resize(block_size_, model.outputs * real_dimensions_);
    z_.resize(model.outputs * real_dimensions_);
    for (Vector<double>* vector : {&block_prior_, &block_weights_, &shifted_, &log_weights_})
      vector->resize(block_size_);
  }

  const Matrix<double>& get_marginals() const { return marginals_; }
  const std::vector<Symbol>& get_alphabet() const { return alphabet_; }

  /// The posterior probability of each symbol (row) at each input (column). Complex entries of `h` and `y`
  /// are pairs of rows.
  const Matrix<double>& compute_marginals(const Matrix<double>& h, const Vector<double>& y) {
    for (Index candidate = 0; candidate < block_size_; ++candidate) {
      block_prior_[candidate] = synthesize_outputs(h, candidate, 0, tabulated_inputs_);
      table_.row(candidate) = z_;
    }
    marginals_.setZero();
    block_weights_.setZero();
    double max_log = -infinity;
    for (Index block = 0; block < block_count_; ++block) {
      log_weights_ = block_prior_.array() + synthesize_outputs(h, block, tabulated_inputs_, inputs_);
      for (Index row = 0; row < y.size(); ++row) {
        shifted_ = table_.col(row).array() + z_[row];
        channel_->add_log_likelihood(y[row], as_real_span(std::as_const(shifted_)),
                                     as_real_span(log_weights_));
      }
      const double block_max_log = log_weights_.maxCoeff();
      if (block_max_log < max_log - max_log_gap) continue;
      if (block_max_log > max_log) {
        marginals_ *= std::exp(max_log - block_max_log);
        block_weights_ *= std::exp(max_log - block_max_log);
        max_log = block_max_log;
      }
      add_to_marginals(accumulate_weights(max_log), block, tabulated_inputs_, inputs_);
    }
    for (Index candidate = 0; candidate < block_size_; ++candidate)
      add_to_marginals(block_weights_[candidate], candidate, 0, tabulated_inputs_);
    return marginals_ /= block_weights_.sum();
  }

 private:
  static constexpr double max_log_gap = 700;

  // The digits of `candidate` in base `symbol_count_` are the symbols of the inputs in [`first`, `end`).

  /// Sets `z_` to those inputs' contribution to Hx, and returns their log prior probability.
  double synthesize_outputs(const Matrix<double>& h, Index candidate, Index first, Index end) {
    double probability = 1;
    z_.setZero();
    for (Index input = first; input < end; ++input, candidate /= symbol_count_) {
      const Symbol& symbol = alphabet_[candidate % symbol_count_];
      probability *= symbol.probability;
      z_ += symbol.value.real() * h.col(input);
      for (Index row = 0; real_dimensions_ == 2 && row < z_.size(); row += 2) {
        z_[row] -= symbol.value.imag() * h(row + 1, input);
        z_[row + 1] += symbol.value.imag() * h(row, input);
      }
    }
    return std::log(std::max(probability, std::numeric_limits<double>::min()));
  }

  void add_to_marginals(double weight, Index candidate, Index first, Index end) {
    for (Index input = first; input < end; ++input, candidate /= symbol_count_)
      marginals_(candidate % symbol_count_, input) += weight;
  }

  /// Adds this block's weights, in units of exp(`max_log`), to `block_weights_`, and returns their sum.
  double accumulate_weights(double max_log) {
    return simd::sum_over<double>(block_size_, [max_log, log_weights = log_weights_.data(),
                                                sums = block_weights_.data()](auto at) {
      const auto weight =
          simd::exp2(std::numbers::log2e * simd::min(at.load(log_weights) - max_log, simd::Pack<double>{}));
      at.store(sums, at.load(sums) + weight);
      return weight;
    });
  }

  std::shared_ptr<const Channel> channel_;
  std::vector<Symbol> alphabet_;
  Index symbol_count_, real_dimensions_, inputs_;
  Index tabulated_inputs_ = 0, block_size_ = 1, block_count_ = 1;
  Matrix<double> marginals_, table_;
  Vector<double> z_, block_prior_, block_weights_, shifted_, log_weights_;
};

/// The bitwise MAP decision. A tied bit gives the midpoint of the two symbols, which scoring breaks at
/// random. If `bits` is 0, the most probable symbol.
std::complex<double> decide_bitwise(const std::vector<Symbol>& alphabet, const double* probabilities,
                                    int bits) {
  constexpr double tie_tolerance = 1e-9;  // above the rounding error of the likelihoods
  if (bits == 0) {
    const double* end = probabilities + alphabet.size();
    const double max_probability = *std::max_element(probabilities, end);
    return alphabet[std::find_if(probabilities, end,
                                 [&](double p) { return p > max_probability - tie_tolerance; }) -
                    probabilities]
        .value;
  }
  std::uint32_t label = 0, tied = 0;
  for (int bit = 0; bit < bits; ++bit) {
    double margin = 0;
    for (std::size_t k = 0; k < alphabet.size(); ++k) {
      margin += (alphabet[k].label >> bit & 1U) != 0 ? probabilities[k] : -probabilities[k];
    }
    label |= std::uint32_t{margin > 0} << bit;
    tied |= std::uint32_t{std::abs(margin) < tie_tolerance} << bit;
  }
  std::complex<double> sum = 0;
  double count = 0;
  for (const Symbol& symbol : alphabet) {
    if (((symbol.label ^ label) & ~tied) == 0) sum += symbol.value, ++count;
  }
  return sum / count;
}

template <class Scalar>
class Exact final : public Decoder<Scalar> {
 public:
  explicit Exact(const Model& model)
      : Decoder<Scalar>(model), enumeration_(model), decisions_(model.inputs) {}

  void start(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    const auto to_double = [](const auto& entries) {
      return Eigen::Map<const Matrix<RealOf<Scalar>>>(
                 as_real_span(entries).data(), entries.rows() * real_dimensions_v<Scalar>, entries.cols())
          .template cast<double>();
    };
    const Matrix<Scalar> entries = h.to_dense();
    h_ = to_double(entries);
    y_ = to_double(y);
  }

  double iterate(Operator<Scalar>& /*h*/, const Vector<Scalar>& /*y*/) override {
    const std::vector<Symbol>& alphabet = enumeration_.get_alphabet();
    const Matrix<double>& marginals = enumeration_.compute_marginals(h_, y_);
    double variance = 0;
    for (Index input = 0; input < marginals.cols(); ++input) {
      const double* probabilities = marginals.col(input).data();
      std::complex<double> mean = 0;
      for (std::size_t k = 0; k < alphabet.size(); ++k) mean += probabilities[k] * alphabet[k].value;
      for (std::size_t k = 0; k < alphabet.size(); ++k)
        variance += probabilities[k] * std::norm(alphabet[k].value - mean);
      this->estimate_[input] = to_scalar<Scalar>(mean);
      decisions_[input] =
          to_scalar<Scalar>(decide_bitwise(alphabet, probabilities, this->model_.prior->bits()));
    }
    return variance / static_cast<double>(marginals.cols());
  }

  const Vector<Scalar>& get_decision_statistic() const override { return decisions_; }
  Matrix<double> get_symbol_probabilities() const override { return enumeration_.get_marginals(); }

 private:
  Enumeration enumeration_;
  Matrix<double> h_;
  Vector<double> y_;
  Vector<Scalar> decisions_;
};

void check_exact(const Model& model) {
  require_observed_phase(model);
  const auto symbol_count = static_cast<double>(model.prior->alphabet().size());
  if (symbol_count == 0) {
    throw InvalidInput(
        std::format("`decoder` = \"exact\" needs a discrete `prior`, and \"{}\" is not", model.prior_name));
  }
  const auto max_inputs =
      static_cast<Index>(max_candidate_bits / std::log2(std::max(symbol_count, 2.0)) + 1e-9);
  if (!model.options.theory_only && (model.inputs > max_inputs || model.outputs > max_outputs)) {
    throw InvalidInput(std::format(
        "`decoder` = \"exact\" enumerates at most 2^{} signals: with \"{}\", `inputs` can be at most {} and "
        "`outputs` {}, not {} and {}",
        max_candidate_bits, model.prior_name, max_inputs, max_outputs, model.inputs, model.outputs));
  }
  double z = 0, likelihood = 0;
  model.channel->add_log_likelihood(1, {&z, 1}, {&likelihood, 1});
  if (std::isnan(likelihood)) {
    throw InvalidInput(std::format(
        "`decoder` = \"exact\" needs a likelihood, and `channel` = \"{}\" defines none", model.channel_name));
  }
}

const Registration<Algorithm> exact(
    {.name = "exact",
     .help = "the true posterior mean, by enumeration; small discrete problems only",
     .revision = "2"},
    [](const Model& model) {
      check_exact(model);
      return make_serial_algorithm<Exact>({.forecast = predict_bayes_optimal,
                                           .iterative = false,
                                           .rotation_invariant = true,
                                           .reads_entries = true});
    });

}  // namespace
}  // namespace haarvest
