// A distribution of matrices H, outputs by inputs, with tr HᴴH = outputs.
#pragma once

#include <memory>
#include <variant>

#include "haarvest/matrices/large_system.hpp"
#include "haarvest/numeric/types.hpp"

namespace haarvest {

template <class Scalar>
class Operator;
class Random;
struct Model;

/// One of `Of<Scalar>` for the four scalar types.
template <template <class> class Of>
using AnyScalar =
    std::variant<std::shared_ptr<Of<float>>, std::shared_ptr<Of<double>>,
                 std::shared_ptr<Of<std::complex<float>>>, std::shared_ptr<Of<std::complex<double>>>>;

/// A new `Concrete<Scalar>(arguments...)`, for the scalar type that is chosen at run time.
template <template <class> class Base, template <class> class Concrete, class... Arguments>
AnyScalar<Base> make_any(Field field, Precision precision, const Arguments&... arguments) {
  return dispatch_scalar(field, precision, [&]<class Scalar>() -> AnyScalar<Base> {
    return std::shared_ptr<Base<Scalar>>(new Concrete<Scalar>(arguments...));
  });
}

/// How a decoder accesses H. A lazy matrix has cheaper forms for the last two values.
enum class AccessPattern { any, products_only, mostly_solves };

/// How the trials of a grid point use their matrices.
struct Usage {
  Field field;
  Precision precision;
  bool dense;           ///< H must store its entries
  bool rotated;         ///< Operator::rotate will be called
  Index product_count;  ///< approximate maximum of products with H or Hᴴ per trial
  AccessPattern access_pattern = AccessPattern::any;
};

/// Small systems are drawn this many trials at a time, independently of the SIMD width.
inline constexpr Index group_size = 16;

class Ensemble {
 public:
  virtual ~Ensemble() = default;

  /// The eigenvalues of HᴴH in a large system, at the model's β. Theory is NaN if this is null.
  virtual std::shared_ptr<const Spectrum> spectrum() const = 0;

  /// Whether the entries are independent, as the theory of AMP requires.
  virtual bool independent_entries() const { return false; }

  /// Whether a constant x gives identically distributed outputs. If not, a prior with a nonzero mean has
  /// theory only under additive noise.
  virtual bool mixes_constant_input() const { return true; }

  /// The systems that theory averages over: by default one, with `spectrum` and equal powers. Override it if
  /// the singular vectors do not act as Haar vectors, as for a real matrix with a noncircular x.
  virtual LargeSystems get_large_systems(const TheoryRequirements& requirements) const;

  /// The distribution of the squared column norm, with mean 1. It determines the interference-free errors.
  virtual DiscreteDistribution get_column_powers() const { return {{1, 1}}; }

  /// The typical ratio of the largest to the smallest nonzero singular value. It selects the precision.
  virtual double get_condition_number() const { return 1; }

  /// Whether each trial builds and factorises a new H for its solves, even under lazy sampling.
  virtual bool factorises_each_trial() const { return false; }

  /// The peak bytes of an operator.
  virtual double memory(const Usage& usage) const = 0;

  /// Measures the FFT plans that its operators will use.
  virtual void tune_fft_plans(const Usage& /*usage*/) const {}

  /// An operator without a matrix; call its `draw` for each trial.
  virtual AnyScalar<Operator> make_operator(const Usage& usage) const = 0;

  /// Whether `draw_group` is implemented. If not, small matrices are drawn one at a time, which is slower.
  virtual bool draws_groups() const { return false; }

  /// Draws `group_size` independent matrices from the matrix's streams of `random`. A real number of matrix k
  /// goes to entries[((column · outputs + row) · parts + part) · group_size + k].
  virtual void draw_group(const Random& /*random*/, Field /*field*/, std::span<float> /*entries*/) const {}
};

/// The ensemble of independent Gaussian entries, on which `kronecker` builds.
std::shared_ptr<const Ensemble> make_gaussian(const Model& model);

}  // namespace haarvest
