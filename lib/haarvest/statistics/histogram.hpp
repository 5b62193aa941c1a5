// A log-scale histogram of non-negative values, with bins at most 0.4% wide and a separate bin for zero.
//
// A bin's index is a double's exponent followed by the first 8 bits of its mantissa.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace haarvest {

struct Histogram {
  static constexpr int dropped_bits = 44;  ///< the remaining mantissa bits

  /// Occupied bins, ascending: the index in the upper 19 bits and the count in the lower 45.
  std::vector<std::uint64_t> bins;

  void merge(const Histogram& other);

  /// `probabilities` must ascend. Interpolates linearly, as NumPy does. NaN if the histogram is empty.
  std::vector<double> compute_quantiles(std::span<const double> probabilities) const;
  /// The upper edge of the last occupied bin.
  double get_upper_bound() const;

  bool operator==(const Histogram&) const = default;
};

/// Adds each value in O(1), without searching or sorting.
class HistogramBuilder {
 public:
  void add(double value) {
    const std::uint64_t bin = std::bit_cast<std::uint64_t>(std::abs(value)) >> Histogram::dropped_bits;
    std::uint16_t& octave = octave_of_exponent_[bin / bins_per_octave];
    if (octave == 0) {
      octaves_.emplace_back();
      octave = static_cast<std::uint16_t>(octaves_.size());
    }
    ++octaves_[octave - 1][bin % bins_per_octave];
  }

  Histogram build() const;

 private:
  static constexpr std::size_t bins_per_octave = 256;

  std::array<std::uint16_t, 2048> octave_of_exponent_{};  ///< one-based; 0 if the octave is empty
  std::vector<std::array<std::uint64_t, bins_per_octave>> octaves_;
};

}  // namespace haarvest
