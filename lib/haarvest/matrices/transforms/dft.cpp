// Random rows of the unitary discrete Fourier transform.
#include "haarvest/fft/scrambled_fft.hpp"
#include "haarvest/matrices/transforms/partial_transform.hpp"

namespace haarvest {
namespace {

template <class Scalar>
class Dft final : public PartialTransform<Scalar> {
  using Transform = ScrambledFft<RealOf<Scalar>>;

 public:
  Dft(Index outputs, Index inputs) : PartialTransform<Scalar>(outputs, inputs), fft_(inputs) {}

  static void tune_fft_plans(Index inputs) { Transform::measure(inputs); }

 private:
  void forward(const Vector<Scalar>& in, Vector<Scalar>& out) override {
    fft_.forward(as_reals(in), as_reals(out));
  }
  void backward(const Vector<Scalar>& in, Vector<Scalar>& out) override {
    fft_.backward(as_reals(in), as_reals(out));
  }
  bool filter(const Vector<Scalar>& in, Vector<Scalar>& out,
              const Transform::BlockModifier& modify) override {
    fft_.filter(as_reals(in), as_reals(out), modify);
    return true;
  }

  Transform fft_;
};

const Registration<Ensemble> dft({.name = "dft",
                                  .help = "random rows of the discrete Fourier transform",
                                  .field = Field::complex,
                                  .revision = "2"},
                                 TransformEnsemble<Dft>::make);

}  // namespace
}  // namespace haarvest
