// The first step of a trial: draws H, x and y from the true model.
#pragma once

#include <optional>

#include "haarvest/experiment/experiment.hpp"
#include "haarvest/experiment/group_draw.hpp"
#include "haarvest/matrices/operator.hpp"

namespace haarvest {

template <class Scalar>
class Draw {
 public:
  /// `model` must outlive this object.
  Draw(const Model& model, const Usage& usage);

  /// Replaces h(), x() and y() by those of `trial`.
  void select_trial(std::int64_t trial);

  Operator<Scalar>& h() { return *h_; }
  const Vector<Scalar>& x() const { return x_; }
  const Vector<Scalar>& y() const { return y_; }
  /// The trial's random stream for breaking ties.
  Random make_tie_break_rng() const;

  /// Null unless the trials are drawn in groups.
  GroupDraw<RealOf<Scalar>>* get_group_draw() { return group_ ? &*group_ : nullptr; }

  /// Writes the trial to `batch` at `index`. A lazy H is completed consistently with its earlier products.
  void write_to_batch(TrialBatch& batch, Index index);

 private:
  void copy_from_group();

  const Model& model_;
  const Digest key_;
  const bool rotated_;
  std::optional<GroupDraw<RealOf<Scalar>>> group_;
  std::shared_ptr<Operator<Scalar>> h_;
  Vector<Scalar> x_, z_, y_;
  std::int64_t trial_ = 0;
};

/// A zero-initialised batch of `count` trials of `model`.
TrialBatch allocate_batch(const Model& model, Index count);

/// A copy of contiguous entries.
template <class Entries>
Array to_array(const Entries& entries) {
  const auto values = as_real_span(entries);
  return {{entries.size()},
          {values.begin(), values.end()},
          is_complex<typename Entries::Scalar> ? Field::complex : Field::real};
}

}  // namespace haarvest
