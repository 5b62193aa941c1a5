// Models with synthetic matrix datasets.
#pragma once

#include <functional>

#include "haarvest/matrices/operator.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {

/// Independent standard normal numbers in each part.
inline Matrix<Complex> draw_gaussian_matrix(Field field, Index outputs, Index inputs,
                                            std::int64_t index = 0) {
  Matrix<Complex> matrix(outputs, inputs);
  Random(digest("stacks"), index).normal(as_real_span(matrix));
  if (field == Field::real) matrix.imag().setZero();
  return matrix;
}

/// The keys in `settings`, with a dataset of `count` matrices as `matrix_file`.
inline Parameters make_dataset_parameters(const std::string& settings, Field field, Index count,
                                          const std::function<Matrix<Complex>(Index)>& make_matrix) {
  auto dataset = std::make_shared<Array>();
  dataset->field = field;
  for (Index index = 0; index < count; ++index) {
    const Matrix<Complex> matrix = make_matrix(index);
    dataset->shape = {count, matrix.rows(), matrix.cols()};
    for (Index i = 0; i < matrix.size(); ++i) {
      const Complex entry = matrix(i / matrix.cols(), i % matrix.cols());
      dataset->values.push_back(entry.real());
      if (field == Field::complex) dataset->values.push_back(entry.imag());
    }
  }
  Parameters parameters = parse_parameters("matrix=file matrix_file=stack " + settings);
  parameters.arrays["stack"] = dataset;
  return parameters;
}

inline Parameters make_matrix_parameters(const std::string& settings, Field field,
                                         const Matrix<Complex>& matrix) {
  return make_dataset_parameters(settings, field, 1, [&](Index) { return matrix; });
}

/// An operator of a complex model in double precision, with the matrix of one trial.
inline std::shared_ptr<Operator<Complex>> draw_operator(const Model& model, std::int64_t trial = 0) {
  auto h = std::get<std::shared_ptr<Operator<Complex>>>(
      model.ensemble->make_operator({Field::complex, Precision::float64, false, true, 8}));
  h->draw(Random(digest("drawn"), trial));
  Vector<Complex> z = Vector<Complex>::Zero(model.outputs);
  h->rotate(z);
  return h;
}

}  // namespace haarvest::testing
