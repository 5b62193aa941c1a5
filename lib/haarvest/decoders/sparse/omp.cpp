// Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad, 1993). For each nonzero of x, select the
// column with the largest normalised correlation with the residual, and refit y by least squares.
#include <format>

#include "haarvest/decoders/sparse/baselines.hpp"
#include "haarvest/numeric/columns.hpp"

namespace haarvest {
namespace {

/// Computing the column norms reads every entry of H.
constexpr Index max_entries = Index{1} << 26;

template <class Scalar>
class Omp final : public Decoder<Scalar> {
  using Real = RealOf<Scalar>;

 public:
  explicit Omp(const Model& model)
      : Decoder<Scalar>(model),
        correlations_(model.inputs),
        inverse_powers_(model.inputs),
        column_(model.outputs),
        coefficients_(std::min(model.inputs, model.outputs)) {}

  void set_side_information(const SideInformation& information) override {
    max_support_size_ = std::min(information.nonzero_count, coefficients_.size());
  }

  void start(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    this->estimate_.setZero();
    residual_ = y;
    support_.clear();
    if (max_support_size_ > q_.cols()) {
      q_.resize(y.size(), max_support_size_);
      r_.resize(max_support_size_, max_support_size_);
      projections_.resize(max_support_size_);
    }
    compute_column_norms(h);
  }

  double iterate(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    const double rounding_floor = rounding_variance<Scalar> * squared_norm(y);
    while (std::ssize(support_) < max_support_size_ && squared_norm(residual_) > rounding_floor) {
      correlate_residual(h);
      const Index best = find_best_column();
      if (best < 0) break;
      read_column(h, best);
      add_to_basis(best);
    }
    solve_on_support();
    return squared_norm(residual_) / static_cast<double>(y.size());
  }

 private:
  void compute_column_norms(Operator<Scalar>& h) {
    if (const Matrix<Scalar>* entries = h.get_dense_entries()) {
      for (Index i = 0; i < h.inputs(); ++i)
        inverse_powers_[i] = static_cast<Real>(squared_norm(entries->col(i)));
    } else {
      inverse_powers_.setZero();
      column_.setZero();
      for (Index row = 0; row < h.outputs(); column_[row++] = 0) {
        column_[row] = 1;
        h.adjoint(column_, correlations_);
        inverse_powers_ += correlations_.cwiseAbs2();
      }
    }
    const auto power_floor = static_cast<Real>(rounding_variance<Scalar>) * inverse_powers_.maxCoeff();
    for (Real& power : inverse_powers_) power = power > power_floor ? 1 / power : 0;
  }

  /// Passes over a stored matrix alternate in direction, so that each starts with columns still in the cache.
  void correlate_residual(Operator<Scalar>& h) {
    const Matrix<Scalar>* entries = h.get_dense_entries();
    if (entries == nullptr) return h.adjoint(residual_, correlations_);
    constexpr Index block_size = 32;
    const Index block_count = (h.inputs() + block_size - 1) / block_size;
    for (Index k = 0; k < block_count; ++k) {
      const Index first = block_size * (support_.size() % 2 == 0 ? k : block_count - 1 - k);
      const Columns<Scalar> columns{entries->col(first).data(), h.outputs(),
                                    std::min(block_size, h.inputs() - first), h.outputs()};
      columns.project(residual_.data(), &correlations_[first]);
    }
  }

  /// Returns -1 if every remaining column is orthogonal to the residual.
  Index find_best_column() {
    scores_ = correlations_.cwiseAbs2().cwiseProduct(inverse_powers_);
    const Real max_score = scores_.maxCoeff();
    return max_score > 0 ? std::ranges::find(scores_, max_score) - scores_.begin() : -1;
  }

  void read_column(Operator<Scalar>& h, Index input) {
    if (const Matrix<Scalar>* entries = h.get_dense_entries()) {
      column_ = entries->col(input);
      return;
    }
    this->estimate_[input] = 1;
    h.apply(this->estimate_, column_);
    this->estimate_[input] = 0;
  }

  /// Extends the QR factorisation of the selected columns by Gram-Schmidt, and updates the residual. A
  /// linearly dependent column is skipped.
  void add_to_basis(Index input) {
    const Index count = std::ssize(support_);
    const Columns<Scalar> basis{q_.data(), q_.rows(), count, q_.rows()};
    const double power = 1 / std::exchange(inverse_powers_[input], 0);
    r_.col(count).setZero();
    double remaining_power = power;
    // Reorthogonalise if the first pass removed more than half of the column's power.
    for (int pass = 0; pass == 0 || (pass == 1 && remaining_power < power / 2); ++pass) {
      basis.project(column_.data(), coefficients_.data());
      r_.col(count).head(count) += coefficients_.head(count);
      scale(coefficients_.head(count), -1);
      basis.add(column_.data(), coefficients_.data(), column_.data());
      remaining_power = squared_norm(column_);
    }
    if (remaining_power <= 16 * rounding_variance<Scalar> * power) return;

    r_(count, count) = static_cast<Real>(std::sqrt(remaining_power));
    scale(column_, 1 / std::sqrt(remaining_power));
    q_.col(count) = column_;
    projections_[count] = column_.dot(residual_);
    const Scalar step = -projections_[count];
    Columns<Scalar>{column_.data(), column_.size(), 1, 0}.add(residual_.data(), &step, residual_.data());
    support_.push_back(input);
  }

  /// By back substitution.
  void solve_on_support() {
    for (Index k = std::ssize(support_) - 1; k >= 0; --k) {
      const Scalar value = this->estimate_[support_[k]] = projections_[k] / std::real(r_(k, k));
      for (Index i = 0; i < k; ++i) projections_[i] -= r_(i, k) * value;
    }
  }

  Index max_support_size_ = 0;
  std::vector<Index> support_;
  Vector<Scalar> residual_, correlations_;
  Vector<Real> inverse_powers_;  // per column; 0 if it cannot be selected
  Vector<Real> scores_;
  Matrix<Scalar> q_, r_;        // the QR factors of the selected columns
  Vector<Scalar> projections_;  // Qᴴy
  Vector<Scalar> column_, coefficients_;
};

std::shared_ptr<const Algorithm> make_omp(const Model& model) {
  require_sparse_linear_model(model);
  if (!model.options.theory_only && model.inputs * model.outputs > max_entries) {
    throw InvalidInput(std::format(
        "`decoder` = \"omp\" reads every entry of H, so `inputs` times `outputs` may be at most {}, not {} "
        "times {}: use \"lasso\" for larger systems",
        max_entries, model.inputs, model.outputs));
  }
  return make_serial_algorithm<Omp>(
      {.iterative = false, .side_information = SideInformationKind::nonzero_count, .reads_entries = true});
}

const Registration<Algorithm> omp(
    {.name = "omp",
     .help = "orthogonal matching pursuit, which is given the number of non-zeros",
     .revision = "1"},
    make_omp);

}  // namespace
}  // namespace haarvest
