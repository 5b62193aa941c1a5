// Parses the durations of the command line.
#pragma once

#include <string_view>

namespace haarvest {

/// The seconds in "60s", "90m", "1.5h", "2d", "1h30m" or a bare number, or in Slurm's "MM:SS", "HH:MM:SS",
/// "D-HH", "D-HH:MM", "D-HH:MM:SS" or "UNLIMITED". Throws InvalidInput, naming `option`.
double parse_duration(std::string_view option, std::string_view text);

}  // namespace haarvest
