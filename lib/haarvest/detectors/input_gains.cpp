#include "haarvest/detectors/input_gains.hpp"

#include <algorithm>

#include "haarvest/channels/channel.hpp"
#include "haarvest/matrices/ensemble.hpp"
#include "haarvest/numeric/columns.hpp"
#include "haarvest/priors/prior.hpp"

namespace haarvest {
namespace {

/// A matrix from a file provides its own gains, and its spectrum is expensive.
bool is_file_matrix(const Model& model) {
  const std::vector<Key>& keys = find_component("matrix", model.matrix_name)->keys;
  return std::ranges::contains(keys, Key::Kind::matrix_file, &Key::kind);
}

}  // namespace

// For Haar singular vectors, var(Uᵢᵢ) is proportional to var(u) / inputs, where u are the eigenvalues of U.
bool needs_per_input_gains(const Model& model) {
  if (model.inputs <= gain_probe_count || model.prior->get_continuous_weight() > 0) return false;
  if (!model.channel->is_awgn() || is_file_matrix(model)) return false;
  const std::shared_ptr<const Spectrum> spectrum = model.ensemble->spectrum();
  if (!spectrum) return false;
  // ⟨u²⟩ = ⟨u⟩ - ρ d⟨u⟩/dρ.
  constexpr double relative_step = 1e-3;
  const double regulariser = std::max(model.noise_variance, 1e-12);
  const double mean = spectrum->compute_traces(regulariser).normalized_mse;
  const double mean_square =
      mean -
      (spectrum->compute_traces(regulariser * (1 + relative_step)).normalized_mse - mean) / relative_step;
  return (mean_square / (mean * mean) - 1) * gain_probe_count > static_cast<double>(model.inputs);
}

// The first columns of the Cholesky factor of U give most of its diagonal. The remaining trace is distributed
// uniformly over the other inputs.
template <class Scalar>
void measure_gains(Operator<Scalar>& h, double regulariser, Vector<RealOf<Scalar>>& gains) {
  const Index inputs = h.inputs(), probe_count = std::min(gain_probe_count, inputs - 1);
  Matrix<Scalar> factor(inputs, probe_count);
  Columns<Scalar> previous_columns{factor.data(), inputs, 0, inputs};
  Vector<Scalar> unit = Vector<Scalar>::Zero(inputs), column(inputs), weights;
  double mean = 0;
  gains.setOnes();
  h.set_right_hand_side(Vector<Scalar>::Zero(h.outputs()));
  for (Index i = 0; i < probe_count; unit[i++] = 0) {
    unit[i] = 1;
    const LmmseTraces traces = h.solve(regulariser, unit, column, nullptr);
    mean = traces.normalized_mse;
    axpby(traces.normalized_mse, unit, traces.mean_gain, column, column);
    weights = -factor.row(i).head(previous_columns.count).adjoint();
    previous_columns.add(column.data(), weights.data(), column.data());
    const double pivot = std::real(column[i]);
    if (pivot < 1e-3 * mean + 10 * std::sqrt(rounding_variance<Scalar>)) continue;
    scale(column, 1 / std::sqrt(pivot));
    gains -= column.cwiseAbs2();
    factor.col(previous_columns.count++) = column;
  }
  const double remaining_trace =
      (gains.template cast<double>().mean() - (1 - mean)) * static_cast<double>(inputs);
  gains.tail(inputs - probe_count).array() -=
      static_cast<RealOf<Scalar>>(remaining_trace / static_cast<double>(inputs - probe_count));
}

template void measure_gains(Operator<float>&, double, Vector<float>&);
template void measure_gains(Operator<double>&, double, Vector<double>&);
template void measure_gains(Operator<std::complex<float>>&, double, Vector<float>&);
template void measure_gains(Operator<std::complex<double>>&, double, Vector<double>&);

}  // namespace haarvest
