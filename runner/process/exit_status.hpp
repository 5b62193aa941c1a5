// The program's exit statuses.
#pragma once

namespace haarvest {

inline constexpr int exit_complete = 0;
inline constexpr int exit_failure = 1;
inline constexpr int exit_invalid = 2;   ///< an invalid job or invalid usage, before any work
inline constexpr int exit_stopped = 75;  ///< stopped early; the same command continues

}  // namespace haarvest
