#include "haarvest/statistics/histogram.hpp"

#include <algorithm>
#include <ranges>

#include "haarvest/numeric/types.hpp"

namespace haarvest {
namespace {

constexpr int count_bits = 45;

std::uint64_t get_bin_index(std::uint64_t bin) { return bin >> count_bits; }
std::uint64_t get_count(std::uint64_t bin) { return bin - (get_bin_index(bin) << count_bits); }
double get_lower_edge(std::uint64_t index) { return std::bit_cast<double>(index << Histogram::dropped_bits); }

/// A forward-only position in the sorted values.
struct Cursor {
  const std::uint64_t* bin;
  std::uint64_t skipped = 0;  ///< values in earlier bins

  /// The order statistic of zero-based `rank`, assuming a uniform distribution within each bin.
  double advance_to(std::uint64_t rank) {
    for (; rank - skipped >= get_count(*bin); ++bin) skipped += get_count(*bin);
    if (get_bin_index(*bin) == 0) return 0;
    const double fraction =
        (static_cast<double>(rank - skipped) + 0.5) / static_cast<double>(get_count(*bin));
    return std::lerp(get_lower_edge(get_bin_index(*bin)), get_lower_edge(get_bin_index(*bin) + 1), fraction);
  }
};

}  // namespace

// Merges in place, since few new bins appear after a point's first blocks.
void Histogram::merge(const Histogram& other) {
  std::size_t source = bins.size(), target = source;
  auto it = bins.begin();
  for (const std::uint64_t bin : other.bins) {
    while (it != bins.end() && get_bin_index(*it) < get_bin_index(bin)) ++it;
    if (it == bins.end() || get_bin_index(*it) != get_bin_index(bin)) ++target;
  }
  bins.reserve(target);
  bins.resize(target);
  for (const std::uint64_t bin : std::views::reverse(other.bins)) {
    while (source > 0 && get_bin_index(bins[source - 1]) > get_bin_index(bin))
      bins[--target] = bins[--source];
    const bool is_shared = source > 0 && get_bin_index(bins[source - 1]) == get_bin_index(bin);
    const std::uint64_t sum = bin + (is_shared ? get_count(bins[--source]) : 0);
    bins[--target] = sum;
  }
}

std::vector<double> Histogram::compute_quantiles(std::span<const double> probabilities) const {
  std::vector<double> values(probabilities.size(), quiet_nan);
  if (bins.empty()) return values;
  const auto total = std::ranges::fold_left(bins | std::views::transform(get_count), 0UL, std::plus{});
  Cursor cursor{bins.data()};
  for (auto [value, probability] : std::views::zip(values, probabilities)) {
    const double position = probability * static_cast<double>(total - 1);
    const double rank = std::floor(position);
    const double lower = cursor.advance_to(static_cast<std::uint64_t>(rank));
    const double upper = Cursor(cursor).advance_to(static_cast<std::uint64_t>(std::ceil(position)));
    value = std::lerp(lower, upper, position - rank);
  }
  return values;
}

double Histogram::get_upper_bound() const {
  return bins.empty() || get_bin_index(bins.back()) == 0 ? 0 : get_lower_edge(get_bin_index(bins.back()) + 1);
}

Histogram HistogramBuilder::build() const {
  Histogram histogram;
  for (const auto [exponent, octave] : std::views::enumerate(octave_of_exponent_)) {
    if (octave == 0) continue;
    for (const auto [offset, count] : std::views::enumerate(octaves_[octave - 1])) {
      const std::uint64_t index = exponent * bins_per_octave + offset;
      if (count > 0) histogram.bins.push_back((index << count_bits) + count);
    }
  }
  return histogram;
}

}  // namespace haarvest
