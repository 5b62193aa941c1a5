// Upper limits on a job's size. All are far above real use, and the manual lists them.
#pragma once

#include <cstddef>

namespace haarvest::limits {

inline constexpr std::size_t max_job_file_bytes = 4U << 20U;
inline constexpr std::size_t max_grid_points = 1'000'000;
inline constexpr std::size_t max_text_file_bytes = 64U << 20U;
/// The real numbers in all input files together: 1 GiB, which every rank holds.
inline constexpr std::size_t max_input_numbers = 1U << 27U;

}  // namespace haarvest::limits
