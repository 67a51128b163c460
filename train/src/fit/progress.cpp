#include "fit/progress.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include "base/output.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {
namespace {

using Seconds = std::chrono::duration<double>;

std::string spell(Seconds duration) {
  const double seconds = duration.count();
  if (seconds < 1e-3) return fmt::format("{:.0f}us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.0f}ms", seconds * 1e3);
  const std::int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string spell(const Logs& logs) {
  std::string text;
  for (const auto& [name, value] : logs) {
    const bool fits = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e6);
    text +=
        fits ? fmt::format("  {}={:.4f}", name, value) : fmt::format("  {}={:.3e}", name, value);
  }
  return printable(text);
}

std::string bar_for(std::int64_t done, std::int64_t steps, Seconds each) {
  constexpr std::int64_t width = 20;
  const std::int64_t filled = width * done / steps;
  return fmt::format("[{}{}] {}/{}  ETA {}", std::string(filled, '='),
                     std::string(width - filled, ' '), done, steps, spell(each * (steps - done)));
}

std::size_t terminal_width() {
  return platform::terminal_width(platform::Stream::output).value_or(80);
}

}  // namespace

Progress::Style Progress::style_for(int verbose, bool is_chief) {
  if (verbose < 0 || verbose > 2) reject_argument("verbose", "0, 1 or 2", verbose);
  if (verbose == 0 || !is_chief) return Style::silent;
  return verbose == 1 && !has_output_sink() && platform::terminal_width(platform::Stream::output)
             ? Style::bar
             : Style::line;
}

Progress::Progress(std::ostream& stream, Style style, std::string title,
                   std::optional<std::int64_t> steps)
    : stream_(stream), style_(style), title_(std::move(title)), steps_(steps) {}

Progress::~Progress() { erase_bar(); }

void Progress::erase_bar() {
  if (std::exchange(bar_showing_, false)) stream_ << "\r\033[K" << std::flush;
}

void Progress::step(const std::function<Logs()>& logs) {
  if (style_ == Style::silent) return;
  const Clock::time_point now = last_step_end_ = Clock::now();
  if (++done_ == 1) first_step_end_ = now;
  if (style_ != Style::bar || (done_ > 1 && done_ != steps_ && now - drawn_at_ < Seconds(0.1))) {
    return;
  }
  drawn_at_ = now;

  // The first step makes the plan, so it would make the estimate too long.
  const Seconds each =
      done_ == 1 ? Seconds(now - start_) : Seconds(now - first_step_end_) / (done_ - 1);
  const std::string line =
      fmt::format("{} {}{}", title_,
                  steps_ ? bar_for(done_, *steps_, each) : count_of(done_, "step"), spell(logs()));
  // A line that wrapped could not be redrawn.
  stream_ << fmt::format("\r{:.{}}\033[K", line, terminal_width() - 1) << std::flush;
  bar_showing_ = true;
}

void Progress::finish(const Logs& logs) {
  if (style_ == Style::silent) return;
  erase_bar();
  const Seconds each = Seconds(last_step_end_ - start_) / std::max<std::int64_t>(done_, 1);
  stream_ << fmt::format("{}  {}  {}/step{}\n", title_, spell(Clock::now() - start_), spell(each),
                         spell(logs))
          << std::flush;
}

}  // namespace candor::detail
