#include "haarvest/matrices/datasets/randomness.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "haarvest/matrices/dense_operator.hpp"

namespace haarvest {
namespace {

/// Relative differences below this do not affect a prediction.
constexpr double negligible = 0.01;

/// Up to `max_count` nonzero columns, from a golden-ratio sequence that aliases with no structure in H.
std::vector<Index> sample_columns(const auto& entries, std::size_t max_count = 48) {
  std::vector<Index> columns;
  for (Index i = 1; i <= 3 * entries.cols() && columns.size() < max_count; ++i) {
    const double position = std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0);
    const auto column = static_cast<Index>(position * static_cast<double>(entries.cols()));
    if (!std::ranges::contains(columns, column) && squared_norm(entries.col(column)) > 0)
      columns.push_back(column);
  }
  return columns;
}

/// Accumulates the second and fourth moments of the entries of some vectors.
class MomentAccumulator {
 public:
  void add(const auto& vector) {
    ++vector_count_;
    for (const auto& entry : vector) {
      squares_ += std::norm(entry);
      fourth_powers_ += std::norm(std::norm(entry));
    }
  }

  double get_mean_power() const { return squares_ / vector_count_; }

  /// The effective entry count: n for n equal entries, and n/3 (real) or n/2 (complex) for Gaussian ones.
  double get_participation_ratio() const { return squares_ * squares_ / (vector_count_ * fourth_powers_); }

 private:
  double vector_count_ = 0, squares_ = 0, fourth_powers_ = 0;
};

/// Whether `diagonal` is constant up to sampling error. `off_diagonal_power` is the squared norm of the
/// remainder of a column, and `unit` the scale of the relative tolerance.
bool is_constant(const std::vector<double>& diagonal, double mean, double off_diagonal_power, double unit) {
  const auto size = static_cast<double>(diagonal.size());
  const double deviation = std::max(std::sqrt(2 * off_diagonal_power / size), negligible * unit / 2);
  double squares = 0;
  for (const double entry : diagonal) {
    if (std::abs(entry - mean) > 8 * deviation) return false;
    squares += std::norm(entry - mean);
  }
  return std::sqrt(squares / size) <= 1.75 * deviation;
}

/// G = (HᴴH + ρ)⁻¹ HᴴH with ρ = the mean eigenvalue. At a much smaller ρ, sampling error would dominate.
template <class Scalar>
class GainMatrix {
 public:
  explicit GainMatrix(const DenseMatrix<Scalar>& matrix)
      : h_(matrix.get_entries().rows(), matrix.get_entries().cols()),
        regulariser_(
            squared_norm(matrix.get_entries()) /
            static_cast<double>(std::min(matrix.get_entries().rows(), matrix.get_nonzero_column_count()))) {
    h_.attach_matrix(matrix);
    h_.set_right_hand_side(Vector<Scalar>::Zero(h_.outputs()));
  }

  double get_regulariser() const { return regulariser_; }

  /// (c - G) x, where c is the mean of the diagonal.
  Vector<Scalar> apply_centred(Vector<Scalar> x) {
    const double mean_gain = h_.solve(regulariser_, x, x, nullptr).mean_gain;
    scale(x, mean_gain);
    return x;
  }

 private:
  ExplicitMatrixOperator<Scalar> h_;
  double regulariser_;
};

}  // namespace

template <class Scalar>
bool RandomnessTests<Scalar>::has_equal_column_powers() const {
  const Matrix<Scalar>& entries = matrix.get_entries();
  ExplicitMatrixOperator<Scalar> h(entries.rows(), entries.cols());
  h.attach_matrix(matrix);
  MomentAccumulator overlaps;
  Vector<Scalar> overlap(entries.cols());
  for (const Index column : sample_columns(entries)) {
    h.adjoint(entries.col(column), overlap);
    overlap[column] = 0;
    overlaps.add(overlap);
  }
  std::vector<double> powers(entries.cols());
  for (Index column = 0; column < entries.cols(); ++column)
    powers[column] = squared_norm(entries.col(column));
  const double mean = squared_norm(entries) / static_cast<double>(entries.cols());
  return is_constant(powers, mean, overlaps.get_mean_power(), mean);
}

template <class Scalar>
bool RandomnessTests<Scalar>::mixes_inputs() const {
  const Index inputs = matrix.get_entries().cols();
  GainMatrix<Scalar> gain_matrix(matrix);
  MomentAccumulator interference;
  for (const Index column : sample_columns(matrix.get_entries())) {
    Vector<Scalar> crosstalk = gain_matrix.apply_centred(Vector<Scalar>::Unit(inputs, column));
    crosstalk[column] = 0;
    interference.add(crosstalk);
  }
  std::vector<double> lmmse_gains(inputs);
  matrix.compute_lmmse_gains(gain_matrix.get_regulariser(), lmmse_gains);
  if (matrix.get_nonzero_column_count() < inputs) std::erase(lmmse_gains, 0);
  const double mean =
      std::reduce(lmmse_gains.begin(), lmmse_gains.end()) / static_cast<double>(lmmse_gains.size());
  const double unit = mean * (1 - mean);
  const bool orthogonal = interference.get_mean_power() <= std::norm(negligible * unit);
  if (!is_constant(lmmse_gains, mean, interference.get_mean_power(), unit)) return false;
  if (orthogonal || interference.get_participation_ratio() >= 250) return true;
  // At 48 inputs, sampling error lowers the participation ratio by up to 1/6.
  const double expected =
      static_cast<double>(matrix.get_nonzero_column_count() - 1) / (mixes_phases() ? 2 : 3);
  return interference.get_participation_ratio() >= 0.75 * expected;
}

// The theory needs G and conj(G) to be free. Then G conj(G) x and conj(G) G x are nearly orthogonal, whereas
// they are equal for a real or circulant G.
template <class Scalar>
bool RandomnessTests<Scalar>::mixes_phases() const {
  GainMatrix<Scalar> gain_matrix(matrix);
  const auto apply_conjugate = [&](const Vector<Scalar>& x) -> Vector<Scalar> {
    return gain_matrix.apply_centred(x.conjugate()).conjugate();
  };
  double overlap = 0, power = 0, columns = 0;
  for (const Index column : sample_columns(matrix.get_entries(), is_complex<Scalar> ? 8 : 1)) {
    const Vector<Scalar> unit = Vector<Scalar>::Unit(matrix.get_entries().cols(), column);
    const Vector<Scalar> product = apply_conjugate(gain_matrix.apply_centred(unit)),
                         reversed_product = gain_matrix.apply_centred(apply_conjugate(unit));
    overlap += std::real(product.dot(reversed_product));
    power += squared_norm(product);
    ++columns;
  }
  // Orthogonal columns have no interference, so none that is noncircular.
  return power < 1e-12 * columns || overlap < 0.3 * power;
}

template <class Scalar>
bool RandomnessTests<Scalar>::mixes_outputs() const {
  DenseMatrix<Scalar> adjoint;
  adjoint.new_entries(matrix.get_entries().cols(), matrix.get_entries().rows()) =
      matrix.get_entries().adjoint();
  MomentAccumulator rows;
  for (const Index row : sample_columns(adjoint.get_entries())) rows.add(adjoint.get_entries().col(row));
  return rows.get_participation_ratio() >=
             std::min(static_cast<double>(matrix.get_nonzero_column_count()) / 6, 25.0) &&
         RandomnessTests{adjoint}.has_equal_column_powers() && RandomnessTests{adjoint}.mixes_inputs();
}

template struct RandomnessTests<double>;
template struct RandomnessTests<std::complex<double>>;

}  // namespace haarvest
