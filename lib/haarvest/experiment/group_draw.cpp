// Priors and channels are separable, so they process a group as one long trial.
#include "haarvest/experiment/group_draw.hpp"

#include "haarvest/experiment/stream_key.hpp"
#include "haarvest/experiment/transmission.hpp"

namespace haarvest {

template <class Real>
GroupDraw<Real>::GroupDraw(const Model& model)
    : model_(model),
      key_(compute_stream_key(model)),
      complex_(model.field == Field::complex),
      x_(model.inputs * get_dimensions(model.field) * group_size),
      z_(model.outputs * get_dimensions(model.field) * group_size),
      y_(z_.size()) {
  for (Trials& trials : trials_) {
    trials.x.resize(x_.size() / group_size);
    trials.y.resize(y_.size() / group_size);
    trials.h.resize(trials.y.size() * model.inputs);
  }
  if (pack_count > 1) entries_.resize(trials_[0].h.size() * group_size / simd::lanes<float>);
}

template <class Real>
auto GroupDraw<Real>::get_pack(std::int64_t trial) -> const Trials& {
  if (trial / group_size != group_) draw_group(trial / group_size);
  return trials_[trial % group_size / width];
}

template <class Real>
void GroupDraw<Real>::draw_group(std::int64_t group) {
  group_ = -1;  // in case a user's component throws
  const Random random(key_, group);
  if constexpr (pack_count == 1) {
    model_.ensemble->draw_group(random, model_.field, as_scalar_span(trials_[0].h));
  } else {
    model_.ensemble->draw_group(random, model_.field, as_scalar_span(entries_));
    const float* source = as_scalar_span(entries_).data();
    for (std::size_t k = 0; k < trials_[0].h.size(); ++k) {
      for (Index pack = 0; pack < pack_count; ++pack, source += width) {
        trials_[pack].h[k] = simd::generate<Real>([source](int lane) { return source[lane]; });
      }
    }
  }

  Random signal_rng = random.stream(signal_purpose);
  model_.prior->draw(signal_rng, x_);
  for (Index pack = 0; pack < pack_count; ++pack) {
    extract_pack(x_, pack, trials_[pack].x);
    multiply_pack(trials_[pack], pack);
  }
  transmit<Real>(model_, random, group_size, x_, z_, y_);
  for (Index pack = 0; pack < pack_count; ++pack) extract_pack(y_, pack, trials_[pack].y);
  group_ = group;
}

/// Writes z = Hx for the trials of `pack`.
template <class Real>
void GroupDraw<Real>::multiply_pack(const Trials& trials, Index pack) {
  const Index length = std::ssize(trials.y);
  for (Index row = 0; row < model_.outputs; ++row) {
    const simd::Step<Real, true> position{row * group_size + pack * width, width};
    Simd re{}, im{};
    if (complex_) {
      Simd cross_re{}, cross_im{};
      for (Index input = 0; input < model_.inputs; ++input) {
        const Simd *h = &trials.h[input * length + 2 * row], *x = &trials.x[2 * input];
        re += h[0] * x[0], im += h[0] * x[1];
        cross_re += h[1] * x[1], cross_im += h[1] * x[0];
      }
      position.store_pair(z_.data(), {re - cross_re, im + cross_im});
    } else {
      for (Index input = 0; input < model_.inputs; ++input)
        re += trials.h[input * length + row] * trials.x[input];
      position.store(z_.data(), re);
    }
  }
}

/// Copies the trials of `pack` from the group's `to_dense` to `packed`.
template <class Real>
void GroupDraw<Real>::extract_pack(const std::vector<Real>& entries, Index pack,
                                   SimdVector<Simd>& packed) const {
  for (Index entry = 0; entry < std::ssize(packed) / (complex_ ? 2 : 1); ++entry) {
    const simd::Step<Real, true> position{entry * group_size + pack * width, width};
    if (complex_) {
      const auto [re, im] = position.load_pair(entries.data());
      packed[2 * entry] = re, packed[2 * entry + 1] = im;
    } else {
      packed[entry] = position.load(entries.data());
    }
  }
}

template class GroupDraw<float>;
template class GroupDraw<double>;

}  // namespace haarvest
