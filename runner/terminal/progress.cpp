#include "runner/terminal/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <format>

#include "runner/process/clock.hpp"
#include "runner/terminal/line_width.hpp"

namespace haarvest {
namespace {

constexpr const char* clear_line = "\r\033[K";

std::string format_rate(const TrialPool& pool, double elapsed) {
  const double rate = static_cast<double>(pool.get_committed_trials()) / elapsed;
  return rate < 100 ? std::format("{:.3g} trials/s", rate) : std::format("{:.0f} trials/s", rate);
}

}  // namespace

Console& get_console() {
  static Console current = {[](const std::string& text) { std::fputs(text.c_str(), stderr); },
                            isatty(STDERR_FILENO) == 1};
  return current;
}

void log_message(const std::string& line) { get_console().write(line + "\n"); }

std::string format_duration(double seconds) {
  if (seconds < 99.5) return std::format("{:.2g} s", seconds);
  if (seconds < 99.5 * 60) return std::format("{:.2g} min", seconds / 60);
  if (seconds < 48 * 3600) return std::format("{:.2g} h", seconds / 3600);
  return std::format("{:.1f} days", seconds / 86400);
}

Progress::Progress(std::size_t points, int ranks)
    : points_(points),
      ranks_(ranks),
      is_terminal_(get_console().supports_redraw),
      start_(get_wall_seconds()),
      next_update_time_(start_ + (is_terminal_ ? 0.2 : 1)) {}

Progress::~Progress() {
  if (drawn_) get_console().write(clear_line);
}

void Progress::update(const TrialPool& pool, double now) {
  if (now < next_update_time_) return;
  const double elapsed = now - start_;
  next_update_time_ = now + (is_terminal_ ? 0.2 : std::clamp(elapsed / 2, 2.0, 300.0));

  const double remaining_seconds = pool.get_outstanding_seconds() / ranks_;
  const double fraction = elapsed / (elapsed + remaining_seconds);
  const std::string eta_text = pool.get_unfinished_point_count() == 0 ? "computing theory"
                               : std::isinf(remaining_seconds)        ? "time left not yet known"
                                                               : format_duration(remaining_seconds) + " left";
  const std::string line =
      std::format("{:3.0f}%  {}/{} points, {}, {}", std::floor(100 * fraction),
                  points_ - pool.get_unfinished_point_count(), points_, format_rate(pool, elapsed), eta_text);
  if (!is_terminal_) {
    log_message(line);
    return;
  }
  const std::string bar =
      std::format("[{:<20}] {}", std::string(static_cast<std::size_t>(20 * fraction), '#'), line);
  get_console().write(clear_line + bar.substr(0, get_terminal_width(STDERR_FILENO).value_or(80) - 1));
  drawn_ = true;
}

std::string Progress::format_totals(const TrialPool& pool, double now) const {
  return std::format("{} trials in {} on {} rank{}, {}", pool.get_committed_trials(),
                     format_duration(now - start_), ranks_, ranks_ == 1 ? "" : "s",
                     format_rate(pool, now - start_));
}

}  // namespace haarvest
