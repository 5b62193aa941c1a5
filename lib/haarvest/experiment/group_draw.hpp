// Draws H, x and y of small systems for a group of consecutive trials at once, with a trial in each lane.
#pragma once

#include "haarvest/batched_linalg/simd_vector.hpp"
#include "haarvest/experiment/model.hpp"

namespace haarvest {

template <class Real>
class GroupDraw {
 public:
  using Simd = simd::Pack<Real>;

  /// The trials of one SIMD pack. Complex entries are (re, im) pairs, and H is column-major.
  struct Trials {
    SimdVector<Simd> h, x, y;
  };

  /// `model` must outlive this object and satisfy is_drawn_in_groups.
  explicit GroupDraw(const Model& model);

  /// The pack that holds `trial` in lane `trial % lane_count`. Valid until the next call.
  const Trials& get_pack(std::int64_t trial);

 private:
  static constexpr Index width = lane_count<Simd>, pack_count = group_size / width;

  void draw_group(std::int64_t group);
  void multiply_pack(const Trials& trials, Index pack);
  void extract_pack(const std::vector<Real>& entries, Index pack, SimdVector<Simd>& packed) const;

  const Model& model_;
  const Digest key_;
  const bool complex_;
  std::int64_t group_ = -1;
  std::array<Trials, pack_count> trials_;
  SimdVector<simd::Pack<float>> entries_;  // of H; unused if `pack_count` is 1
  std::vector<Real> x_, z_, y_;            // in the layout of priors and channels
};

}  // namespace haarvest
