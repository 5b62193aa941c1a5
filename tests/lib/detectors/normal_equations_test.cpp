// The single-lane solver against a dense reference, at sizes around the tile, panel and strip boundaries.
#include "haarvest/batched_linalg/normal_equations.hpp"

#include <gtest/gtest.h>

#include "haarvest/random/random.hpp"
#include "tests/support/dense.hpp"

namespace haarvest::testing {
namespace {

SimdVector<OneLane> draw_normal(Random& random, Index count) {
  SimdVector<OneLane> values(count);
  random.normal(as_scalar_span(values));
  return values;
}

Matrix<Complex> to_column(const SimdVector<OneLane>& values) {
  return Eigen::Map<const Vector<double>>(as_scalar_span(values).data(), std::ssize(values)).cast<Complex>();
}

Matrix<Complex> make_real_system(const SystemShape& shape, const SimdVector<OneLane>& h) {
  const Index rows = shape.count_equations(), count = shape.count_unknowns() / shape.inputs;
  Matrix<Complex> system(rows, shape.count_unknowns());
  for (Index column = 0; column < shape.count_unknowns(); ++column) {
    const OneLane* entries = &h[column / count * rows];
    for (Index row = 0; row < rows; ++row) {
      const double sign = row % 2 == 0 ? -1 : 1;
      system(row, column) = column % count == 0 ? entries[row][0] : sign * entries[row ^ 1][0];
    }
  }
  return system;
}

TEST(NormalEquations, SingleLaneSolveMatchesDenseReference) {
  Random random(digest("normal equations"), 0);
  for (const SystemShape shape : {SystemShape{1, 1, 1},
                                  {3, 1, 2},
                                  {300, 3, 1},
                                  {5, 32, 1},
                                  {129, 33, 1},
                                  {64, 16, 2},
                                  {70, 35, 2},
                                  {9, 17, 2},
                                  {66, 37, 2, true}}) {
    SCOPED_TRACE(std::to_string(shape.outputs) + "x" + std::to_string(shape.inputs));
    const Index size = shape.count_unknowns();
    NormalEquations<OneLane> equations(shape);
    for (int trial = 0; trial < 2; ++trial) {
      const auto h = draw_normal(random, shape.count_equations() * shape.inputs);
      const auto y = draw_normal(random, shape.count_equations()), x = draw_normal(random, size);
      SimdVector<OneLane> regulariser = draw_normal(random, size), solved(size), diagonal(size),
                          second_rhs = x;
      for (OneLane& entry : regulariser) entry = entry * entry + 0.1;

      equations.set_matrix(h.data());
      equations.set_right_hand_side(y.data());
      equations.compute_residual(x, solved);
      equations.solve(regulariser, solved, diagonal);
      equations.solve_factored(second_rhs);

      const Matrix<Complex> system = make_real_system(shape, h);
      Matrix<Complex> regularised = matmul(system.adjoint(), system);
      regularised.diagonal() += to_column(regulariser);
      const Matrix<Complex> inverted = invert_matrix(regularised);
      const Matrix<Complex> residual = matmul(system.adjoint(), to_column(y) - matmul(system, to_column(x)));
      EXPECT_TRUE(to_column(solved).isApprox(matmul(inverted, residual), 1e-10));
      EXPECT_TRUE(to_column(diagonal).isApprox(inverted.diagonal(), 1e-10));
      EXPECT_TRUE(to_column(second_rhs).isApprox(matmul(inverted, to_column(x)), 1e-10));

      // An indefinite system gives all NaN, and must not affect the next trial.
      regulariser[size / 2][0] = -1e6;
      equations.solve(regulariser, solved, diagonal);
      for (Index i = 0; i < size; ++i) EXPECT_TRUE(std::isnan(solved[i][0]) && std::isnan(diagonal[i][0]));
    }
  }
}

}  // namespace
}  // namespace haarvest::testing
