#include "haarvest/experiment/draw.hpp"

#include "haarvest/experiment/operator_options.hpp"
#include "haarvest/experiment/stream_key.hpp"
#include "haarvest/experiment/transmission.hpp"
#include "haarvest/matrices/dense_operator.hpp"

namespace haarvest {

template <class Scalar>
Draw<Scalar>::Draw(const Model& model, const Usage& usage)
    : model_(model),
      key_(compute_stream_key(model)),
      rotated_(usage.rotated),
      x_(model.inputs),
      z_(model.outputs),
      y_(model.outputs) {
  if (is_drawn_in_groups(model)) {
    group_.emplace(model);
    h_ = std::make_shared<ExplicitMatrixOperator<Scalar>>(model.outputs, model.inputs);
  } else {
    h_ = std::get<std::shared_ptr<Operator<Scalar>>>(model.ensemble->make_operator(usage));
  }
}

// Additive noise is added before the last rotation of the outputs. Its distribution is unchanged, and
// decoders that skip the rotation then solve the same problem as those that need it.
template <class Scalar>
void Draw<Scalar>::select_trial(std::int64_t trial) {
  trial_ = trial;
  if (group_) return copy_from_group();
  const Random random(key_, trial);
  Random signal_rng = random.stream(signal_purpose);
  model_.prior->draw(signal_rng, as_real_span(x_));
  h_->draw(random);
  h_->apply(x_, z_);
  if (!model_.channel->is_awgn()) h_->rotate(z_);
  transmit(model_, random, 1, as_real_span(std::as_const(x_)), as_real_span(z_), as_real_span(y_));
  if (rotated_) h_->rotate(y_);
}

template <class Scalar>
void Draw<Scalar>::copy_from_group() {
  const auto& trials = group_->get_pack(trial_);
  const auto lane = static_cast<int>(trial_ % simd::lanes<RealOf<Scalar>>);
  read_lane(trials.h, lane, as_real_span(static_cast<ExplicitMatrixOperator<Scalar>&>(*h_).new_entries()));
  read_lane(trials.x, lane, as_real_span(x_));
  read_lane(trials.y, lane, as_real_span(y_));
}

template <class Scalar>
Random Draw<Scalar>::make_tie_break_rng() const {
  return {key_, trial_, tie_break_purpose};
}

template <class Scalar>
void Draw<Scalar>::write_to_batch(TrialBatch& batch, Index index) {
  using Wide = std::conditional_t<is_complex<Scalar>, std::complex<double>, double>;
  const auto get_slice = [index](Array& array, Index size) {
    return reinterpret_cast<Wide*>(array.values.data()) + index * size;
  };
  const Index n = model_.inputs, m = model_.outputs;
  const double csi_scale = std::sqrt(1 - model_.csi_error);
  h_->rotate(y_);
  const Matrix<Scalar>* stored = h_->get_dense_entries();
  const Matrix<Scalar> completed = stored != nullptr ? Matrix<Scalar>() : h_->to_dense();
  const Matrix<Scalar>& entries = stored != nullptr ? *stored : completed;

  Wide *h = get_slice(batch.matrices, m * n), *y = get_slice(batch.y, m);
  for (Index row = 0; row < m; ++row) {
    for (Index column = 0; column < n; ++column) *h++ = csi_scale * Wide(entries(row, column));
    y[row] = csi_scale * Wide(y_[row]);
  }
  std::copy_n(x_.data(), n, get_slice(batch.x, n));
}

HAARVEST_FOR_EACH_SCALAR(class Draw);

TrialBatch allocate_batch(const Model& model, Index count) {
  const auto make_zeros = [&](std::vector<Index> shape) {
    Index size = get_dimensions(model.field);
    for (const Index extent : shape) size *= extent;
    return Array{std::move(shape), std::vector<double>(size), model.field};
  };
  return {.matrices = make_zeros({count, model.outputs, model.inputs}),
          .x = make_zeros({count, model.inputs}),
          .y = make_zeros({count, model.outputs}),
          .noise_variance = model.assumed.noise_variance * (1 - model.csi_error)};
}

}  // namespace haarvest
