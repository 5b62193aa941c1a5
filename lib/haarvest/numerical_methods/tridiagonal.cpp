#include "haarvest/numerical_methods/tridiagonal.hpp"

#include <Eigen/Eigenvalues>

#include "haarvest/numeric/vector.hpp"

namespace haarvest {
namespace {

using Solver = Eigen::SelfAdjointEigenSolver<Matrix<double>>;

/// Eigen's convergence test assumes entries of order 1, so the matrix is divided by the output `norm`.
Solver solve(const Tridiagonal& matrix, int options, double& norm) {
  const auto diagonal = Vector<double>::Map(matrix.diagonal.data(), std::ssize(matrix.diagonal));
  const auto subdiagonal = Vector<double>::Map(matrix.subdiagonal.data(), std::ssize(matrix.subdiagonal));
  norm = std::max(diagonal.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  Solver solver;
  solver.computeFromTridiagonal(diagonal / norm, subdiagonal / norm, options);
  return solver;
}

}  // namespace

std::vector<double> compute_tridiagonal_eigenvalues(const Tridiagonal& matrix) {
  double norm = 1;
  const Solver solver = solve(matrix, Eigen::EigenvaluesOnly, norm);
  return {std::from_range, Vector<double>(norm * solver.eigenvalues())};
}

DiscreteDistribution compute_spectral_measure(const Tridiagonal& matrix) {
  double norm = 1;
  const Solver solver = solve(matrix, Eigen::ComputeEigenvectors, norm);
  DiscreteDistribution measure;
  for (Index i = 0; i < solver.eigenvalues().size(); ++i) {
    measure.push_back({norm * solver.eigenvalues()[i], std::norm(solver.eigenvectors()(0, i))});
  }
  return measure;
}

}  // namespace haarvest
