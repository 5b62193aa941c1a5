// Random rows of Sylvester's Hadamard matrix.
#include <bit>
#include <format>

#include "haarvest/matrices/transforms/partial_transform.hpp"

namespace haarvest {
namespace {

/// The butterflies within one pack, at the lane distances from `distance` up to `end`.
template <int distance, class P>
P apply_butterflies(P x, Index end) {
  using Real = simd::Lane<P>;
  if constexpr (distance < simd::lanes<Real>) {
    if (distance >= end) return x;
    const P partner = simd::shuffle(x, [](int i) { return i ^ distance; });
    const P sign = simd::generate<Real>([](int i) { return (i & distance) == 0 ? 1 : -1; });
    return apply_butterflies<2 * distance>(partner + sign * x, end);
  }
  return x;
}

/// Transforms `length` real numbers, `part_count` per entry. Depth first, for cache locality.
template <int part_count, class Real>
void apply_walsh_hadamard(const Real* in, Real* out, Index length) {
  constexpr Index lanes = simd::lanes<Real>;
  const auto inner = [length](auto x) { return apply_butterflies<part_count>(x, length); };
  if (length <= lanes)
    return simd::for_each<Real>(length, [=](auto at) { at.store(out, inner(at.load(in))); });
  if (length == 2 * lanes) {
    return simd::for_each<Real>(lanes, [=](auto at) {
      const auto a = inner(at.load(in)), b = inner(at.load(in + lanes));
      at.store(out, a + b);
      at.store(out + lanes, a - b);
    });
  }
  const Index quarter = length / 4;
  const bool leaf = quarter == lanes;
  if (!leaf) {
    for (Index first = 0; first < length; first += quarter)
      apply_walsh_hadamard<part_count>(in + first, out + first, quarter);
  }
  simd::for_each<Real>(quarter, [=](auto at) {
    const auto get = [&](Index i) {
      return leaf ? inner(at.load(in + i * quarter)) : at.load(out + i * quarter);
    };
    const auto a = get(0), b = get(1), c = get(2), d = get(3);
    at.store(out, (a + b) + (c + d));
    at.store(out + quarter, (a - b) + (c - d));
    at.store(out + 2 * quarter, (a + b) - (c + d));
    at.store(out + 3 * quarter, (a - b) - (c - d));
  });
}

template <class Scalar>
class Hadamard final : public PartialTransform<Scalar> {
 public:
  /// Two rows differ in an even number of signs, which doubles the spacing that entries of ±1 give.
  static constexpr double lattice_spacing = 2;

  using PartialTransform<Scalar>::PartialTransform;
  static void tune_fft_plans(Index /*inputs*/) {}

 private:
  void forward(const Vector<Scalar>& in, Vector<Scalar>& out) override {
    apply_walsh_hadamard<real_dimensions_v<Scalar>>(as_reals(in), as_reals(out),
                                                    in.size() * real_dimensions_v<Scalar>);
  }
  void backward(const Vector<Scalar>& in, Vector<Scalar>& out) override { forward(in, out); }
};

const Registration<Ensemble> hadamard(
    {.name = "hadamard",
     .help = "random rows of the Walsh-Hadamard transform; `inputs` is a power of 2",
     .revision = "1"},
    [](const Model& model) {
      const auto inputs = static_cast<std::uint64_t>(model.inputs);
      if (!std::has_single_bit(inputs)) {
        throw InvalidInput(
            std::format("`matrix` = \"hadamard\" needs `inputs` to be a power of 2: use {} or {}, not {}",
                        std::bit_floor(inputs), std::bit_ceil(inputs), inputs));
      }
      return TransformEnsemble<Hadamard>::make(model);
    });

}  // namespace
}  // namespace haarvest
