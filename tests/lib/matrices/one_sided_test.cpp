// The one-sided forms of lazy matrices, against their dense realisations.
#include <gtest/gtest.h>

#include "haarvest/matrices/lazy/implicit_qr_basis.hpp"
#include "haarvest/matrices/operator.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

Random make_stream(int trial) { return {digest("one-sided"), trial}; }

template <class Scalar>
Vector<Scalar> draw_normal(Random& random, Index size) {
  Vector<Scalar> vector(size);
  random.normal(as_real_span(vector));
  return vector;
}

template <class Scalar>
Matrix<Complex> to_complex_double(const Matrix<Scalar>& matrix) {
  return matrix.template cast<Complex>();
}

template <class Scalar>
std::shared_ptr<Operator<Scalar>> make_test_operator(const std::string& matrix, Index outputs, Index inputs,
                                                     AccessPattern access_pattern) {
  const Field field = is_complex<Scalar> ? Field::complex : Field::real;
  const Precision precision = sizeof(RealOf<Scalar>) == 4 ? Precision::float32 : Precision::float64;
  const Model model =
      parse_model("prior=gaussian snr_db=10 matrix=" + matrix + " inputs=" + std::to_string(inputs) +
                  " outputs=" + std::to_string(outputs) + (is_complex<Scalar> ? " field=complex" : ""));
  return std::get<std::shared_ptr<Operator<Scalar>>>(
      model.ensemble->make_operator({field, precision, false, false, 10, access_pattern}));
}

template <class Scalar>
class OneSidedForm : public ::testing::Test {
 protected:
  static constexpr double tolerance = 300 * std::numeric_limits<RealOf<Scalar>>::epsilon();
};

using Scalars = ::testing::Types<float, std::complex<double>>;
TYPED_TEST_SUITE(OneSidedForm, Scalars);

// A Krylov sequence quickly becomes nearly dependent, like the iterates of a converging decoder.
TYPED_TEST(OneSidedForm, BasisStaysOrthonormalForNearlyDependentVectors) {
  constexpr Index size = 200;
  Random random = make_stream(0);
  ImplicitQrBasis<TypeParam> basis(size);
  basis.clear(make_stream(1));
  Vector<TypeParam> x = draw_normal<TypeParam>(random, size), coordinates(size), repeated(size);
  for (int step = 0; basis.get_rank() < size; ++step) {
    for (Index i = 0; i < size; ++i) scale(x.segment(i, 1), 1 - 0.5 * static_cast<double>(i) / size);
    basis.add_vector(x, coordinates.data());
    basis.expand(coordinates.data(), repeated);
    ASSERT_LT((repeated - x).norm(), this->tolerance * x.norm()) << step;
    if (step % 3 == 0 && basis.get_rank() < size) basis.add_random_direction();
  }

  Matrix<TypeParam> q(size, size);
  for (Index k = 0; k < size; ++k) {
    basis.expand(Vector<TypeParam>(Vector<TypeParam>::Unit(size, k)).data(), repeated);
    q.col(k) = repeated;
  }
  EXPECT_LT(
      (matmul(to_complex_double(q).adjoint(), to_complex_double(q)) - Matrix<Complex>::Identity(size, size))
          .cwiseAbs()
          .maxCoeff(),
      this->tolerance);
}

TYPED_TEST(OneSidedForm, ProductsMatchDenseRealisation) {
  const std::tuple<const char*, Index, Index> cases[] = {
      {"gaussian", 1, 1}, {"gaussian", 3, 5}, {"gaussian", 40, 7}, {"gaussian", 50, 90},
      {"wbes", 1, 2},     {"wbes", 2, 9},     {"wbes", 8, 9},      {"wbes", 50, 90}};
  for (const auto& [matrix, outputs, inputs] : cases) {
    SCOPED_TRACE(::testing::Message() << matrix << ' ' << outputs << 'x' << inputs);
    const bool rows = std::string(matrix) == "wbes";
    const auto h = make_test_operator<TypeParam>(
        matrix, outputs, inputs, rows ? AccessPattern::mostly_solves : AccessPattern::products_only);
    for (int trial = 0; trial < 3; ++trial) {
      constexpr Index products = 6;
      Random random = make_stream(trial + 10);
      Matrix<TypeParam> xs(inputs, products), images(outputs, products), zs(outputs, products),
          adjoint_images(inputs, products);
      Vector<TypeParam> x = draw_normal<TypeParam>(random, inputs), image(outputs), adjoint_image(inputs),
                        extrinsic_mean(inputs);
      if (trial == 1) x.setZero();
      h->draw(make_stream(trial));
      for (Index k = 0; k < products; ++k) {
        h->apply(x, image);
        const Vector<TypeParam> z =
            k % 3 == 0 ? Vector<TypeParam>(image + draw_normal<TypeParam>(random, outputs)) : image;
        h->adjoint(z, adjoint_image);
        xs.col(k) = x, images.col(k) = image, zs.col(k) = z, adjoint_images.col(k) = adjoint_image;
        axpby(1, x, k < 4 ? 1 : 1e-4, draw_normal<TypeParam>(random, inputs), x);
      }
      if (rows) {
        h->set_right_hand_side(zs.col(0));
        h->solve(0.1, x, extrinsic_mean, nullptr);
      }

      const Matrix<Complex> entries = to_complex_double(h->to_dense());

      EXPECT_LT((to_complex_double(images) - matmul(entries, to_complex_double(xs))).norm(),
                this->tolerance * xs.norm());
      EXPECT_LT((to_complex_double(adjoint_images) - matmul(entries.adjoint(), to_complex_double(zs))).norm(),
                this->tolerance * (zs.norm() + adjoint_images.norm()));
      if (!rows) continue;
      EXPECT_LT((matmul(entries, entries.adjoint()) - Matrix<Complex>::Identity(outputs, outputs))
                    .cwiseAbs()
                    .maxCoeff(),
                this->tolerance);
      const Matrix<Complex> mean = to_complex_double<TypeParam>(x),
                            residual = to_complex_double(zs).col(0) - matmul(entries, mean);
      const double beta = static_cast<double>(inputs) / static_cast<double>(outputs);
      EXPECT_LT(
          (to_complex_double<TypeParam>(extrinsic_mean) - mean - beta * matmul(entries.adjoint(), residual))
              .norm(),
          this->tolerance * extrinsic_mean.norm());
    }
  }
}

// Each product depends on the last, and the sizes are small enough to detect an off-by-one degree of freedom.
TYPED_TEST(OneSidedForm, MatchesDistributionOfTwoSidedForm) {
  for (const auto& [matrix, access_pattern] :
       {std::pair{"gaussian", AccessPattern::products_only}, {"wbes", AccessPattern::mostly_solves}}) {
    SampleMean moments[2][4];
    for (int form = 0; form < 2; ++form) {
      const auto h =
          make_test_operator<TypeParam>(matrix, 4, 7, form == 0 ? AccessPattern::any : access_pattern);
      Vector<TypeParam> x(7), z(4), y(4);
      for (int trial = 0; trial < 10000; ++trial) {
        Random random = make_stream(2 * trial + form);
        h->draw(random);
        x.setOnes();
        h->apply(x, y);
        y += draw_normal<TypeParam>(random, 4);
        z.setZero();
        for (SampleMean& moment : moments[form]) {
          h->adjoint(y - z, x);
          for (TypeParam& entry : x) entry = std::tanh(std::real(entry) + 1);
          h->apply(x, z);
          moment.add(squared_distance(y, z) + std::real(x[0]));
        }
      }
    }
    for (int k = 0; k < 4; ++k) {
      EXPECT_NEAR(moments[1][k].get_mean(), moments[0][k].get_mean(),
                  4 * compute_difference_stderr(moments[0][k], moments[1][k]))
          << matrix << ' ' << k;
    }
  }
}

TEST(OneSided, DrawsTheSameXAndYForEveryDecoder) {
  for (const char* matrix : {"gaussian", "wbes"}) {
    const std::string job = std::string("prior=qpsk inputs=100 outputs=90 snr_db=10 matrix=") + matrix;

    const Replay turbo = make_experiment(parse_model(job + " decoder=turbo"))->replay(2);
    const Replay amp = make_experiment(parse_model(job + " decoder=amp"))->replay(2);

    EXPECT_EQ(turbo.y.values, amp.y.values);
    const Matrix<Complex> x = to_dense(amp.x);
    EXPECT_LT((matmul(to_dense(turbo.matrix), x) - matmul(to_dense(amp.matrix), x)).norm(), 1e-5 * x.norm());
  }
}

}  // namespace
}  // namespace haarvest::testing
