// Statistical tests of whether a fixed matrix meets the assumptions of the large-system theory.
//
// If the right singular vectors of H are Haar distributed, any function of HᴴH has diagonal entries that are
// equal up to sampling error, and small off-diagonal entries of similar size. The tests examine HᴴH and the
// LMMSE gain matrix (HᴴH + ρ)⁻¹ HᴴH. `Scalar` is double or complex double.
#pragma once

#include "haarvest/matrices/dense/dense_matrix.hpp"

namespace haarvest {

template <class Scalar>
struct RandomnessTests {
  /// Whether the column norms are equal up to sampling error.
  bool has_equal_column_powers() const;
  /// Whether all nonzero columns have the same LMMSE gain, and interference from many weak terms.
  bool mixes_inputs() const;
  /// Whether the linear step also randomises phases. Real and Fourier matrices do not.
  bool mixes_phases() const;
  /// Whether the rows pass the same tests, and each output sums many inputs.
  bool mixes_outputs() const;

  const DenseMatrix<Scalar>& matrix;
};

}  // namespace haarvest
