#include "haarvest/matrices/lazy/implicit_qr_basis.hpp"

#include <algorithm>

namespace haarvest {
namespace {

/// The limit on the gain in rounding-error power of a column of S.
constexpr double max_error_gain = 32;

}  // namespace

template <class Scalar>
ImplicitQrBasis<Scalar>::ImplicitQrBasis(Index size)
    : vectors_(size),
      last_(size),
      last_coordinates_(size),
      next_(size),
      next_overlaps_(size),
      remainder_(size),
      overlaps_(size),
      projection_(size),
      weights_(size) {}

// Entry 0 is drawn last, so that the others have the positions that LazyHaar gives them after one product.
// Decoders with either form then have nearly the same noise in their first iteration.
template <class Scalar>
void ImplicitQrBasis<Scalar>::draw_next() {
  if (std::exchange(next_is_drawn_, true)) return;
  random_.normal(as_real_span(next_.tail(size() - 1)));
  random_.normal(as_real_span(next_.head(1)));
  next_overlap_count_ = 0;
}

template <class Scalar>
double ImplicitQrBasis<Scalar>::subtract_last(const Vector<Scalar>& x) {
  return simd::sum_over<RealOf<Scalar>>(
      size() * real_dimensions_v<Scalar>,
      [x = as_reals(x), last = as_reals(last_), rest = as_reals(remainder_)](auto at) {
        const auto difference = at.load(x) - at.load(last);
        at.store(rest, difference);
        return difference * difference;
      });
}

template <class Scalar>
bool ImplicitQrBasis<Scalar>::add_vector(const Vector<Scalar>& x, Scalar* coordinates) {
  const double power = squared_norm(x), negligible = rounding_variance<Scalar> * power;
  const double distance = last_rank_ > 0 ? subtract_last(x) : infinity;
  std::fill_n(coordinates, get_rank(), Scalar{});
  if (distance < power) {
    std::copy_n(last_coordinates_.data(), last_rank_, coordinates);
  } else {
    remainder_ = x;
  }
  const double remainder_power = std::min(distance, power);
  if (remainder_power <= negligible / 64) return false;  // within the rounding error of x

  draw_next();
  vectors_.get_columns_from(0).project(remainder_.data(), overlaps_.data(), next_.data(),
                                       next_overlaps_.data());
  next_overlap_count_ = get_rank();
  const double length = extend_basis(remainder_, remainder_power, overlaps_, coordinates, negligible);
  if (length == 0) return false;

  coordinates[get_rank() - 1] = static_cast<RealOf<Scalar>>(length);
  last_ = x;
  last_rank_ = get_rank();
  std::copy_n(coordinates, get_rank(), last_coordinates_.data());
  return true;
}

template <class Scalar>
double ImplicitQrBasis<Scalar>::add_random_direction() {
  for (;;) {
    draw_next();
    next_is_drawn_ = false;
    const Index first = next_overlap_count_ / panel_width * panel_width;
    vectors_.get_columns_from(first).project(next_.data(), next_overlaps_.data() + first);
    const double negligible = rounding_variance<Scalar> * static_cast<double>(size());
    if (const double length = extend_basis(next_, squared_norm(next_), next_overlaps_, nullptr, negligible);
        length > 0)
      return length;
  }
}

template <class Scalar>
double ImplicitQrBasis<Scalar>::extend_basis(Vector<Scalar>& vector, double power, Vector<Scalar>& overlaps,
                                             Scalar* coordinates, double negligible) {
  constexpr int max_passes = 4;  // two are enough, unless the vector is not finite
  const Index count = get_rank();
  const Columns<Scalar> r_inverse = r_inverse_.pad_to_rows(count);
  for (int pass = 0; pass < max_passes; ++pass) {
    r_inverse.project(overlaps.data(), projection_.data());
    for (Index i = 0; coordinates != nullptr && i < count; ++i) coordinates[i] += projection_[i];
    const double new_power = power - squared_norm(projection_.head(count));
    const double cancellation_floor = 1e-3 * power;  // the subtraction is inaccurate below this
    if (std::max(new_power, cancellation_floor) <= negligible) break;

    r_inverse.add(nullptr, projection_.data(), weights_.data());
    scale(weights_.head(count), -1);  // new component = vector + B weights

    if (count < size() && power + squared_norm(weights_.head(count)) < max_error_gain * new_power) {
      vectors_.append(vector, static_cast<RealOf<Scalar>>(1 / std::sqrt(power)));
      weights_[count] = static_cast<RealOf<Scalar>>(std::sqrt(power));
      scale(weights_.head(count + 1), 1 / std::sqrt(new_power));
      r_inverse_.append(weights_.data(), count + 1);
      return std::sqrt(new_power);
    }
    vectors_.get_columns_from(0).add(vector.data(), weights_.data(), vector.data());
    power = squared_norm(vector);
    vectors_.get_columns_from(0).project(vector.data(), overlaps.data());
  }
  return 0;
}

HAARVEST_FOR_EACH_SCALAR(class ImplicitQrBasis);

}  // namespace haarvest
