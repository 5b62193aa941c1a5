// Progress output: a bar on a terminal, or periodic lines in a log.
#pragma once

#include <functional>
#include <string>

#include "runner/scheduler/trial_pool.hpp"

namespace haarvest {

/// The destination of progress and log messages.
struct Console {
  std::function<void(const std::string&)> write;
  bool supports_redraw = false;  ///< whether it can redraw a progress bar
};

/// Writes to stderr by default. Python replaces it with its own stream.
Console& get_console();

/// Writes a line to the console. Write errors, such as a closed stream or a full disk, are ignored.
void log_message(const std::string& line);

/// Such as "1.5 s", "12 min" or "3.2 days".
std::string format_duration(double seconds);

class Progress {
 public:
  Progress(std::size_t points, int ranks);
  /// Clears the bar.
  ~Progress();

  /// Rate-limited: prints only if the next update is due.
  void update(const TrialPool& pool, double now);
  /// The trials so far, their time and their rate.
  std::string format_totals(const TrialPool& pool, double now) const;

 private:
  std::size_t points_;
  int ranks_;
  bool is_terminal_;
  bool drawn_ = false;
  double start_;
  double next_update_time_;
};

}  // namespace haarvest
