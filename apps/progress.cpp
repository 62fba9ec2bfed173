#include "apps/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "apps/report/report.h"
#include "apps/text.h"

namespace infoflow {
namespace {

constexpr int kWidestBar = 30;

volatile std::sig_atomic_t stop_requested = 0;

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// The first signal asks for a checkpoint. A second one ends the process at once, which also loses nothing saved.
void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stop_requested = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

DataContext talking_context() {
  return {.say = [](const std::string& text) { fmt::print(stderr, "{}\n", printable(text)); }};
}

ProgressDisplay::ProgressDisplay(Path folder) : folder_(std::move(folder)), on_terminal_(isatty(STDERR_FILENO) != 0) {
  // These ranks are never told that the run has started.
  if (kernels::ranks().rank > 0) catch_stop_signals();
}

ProgressDisplay::~ProgressDisplay() { clear_bar(); }

void ProgressDisplay::clear_bar() {
  if (std::exchange(bar_shown_, false)) std::fputs("\r\033[K", stderr);
}

void ProgressDisplay::started(const Settings& settings, const Dataset& data, const Target& target,
                              const std::vector<TermInfo>& terms, int step) {
  catch_stop_signals();
  fmt::print(stderr, "Training {} with {} on {}\nDevice: {}\n", settings.model, settings.method,
             printable(data.description()), target.description());
  if (kernels::ranks().count > 1) fmt::print(stderr, "Ranks: {}\n", kernels::ranks().count);
  for (const TermInfo& term : terms) fmt::print(stderr, "  {}: {}\n", term.name, term.unit);
  if (step > 0) fmt::print(stderr, "Resuming at step {} of {}\n", step, settings.steps);
  terms_ = terms;
  batch_ = settings.batch;
  first_step_ = step;
  start_ = last_shown_ = Clock::now();
}

void ProgressDisplay::advanced(const Progress& progress) {
  using Seconds = std::chrono::duration<double>;
  const Clock::time_point now = Clock::now();
  if (now - last_shown_ < Seconds(on_terminal_ ? 0.1 : 5.0) && progress.step < progress.steps) return;
  last_shown_ = now;
  const double steps_per_second = (progress.step - first_step_) / Seconds(now - start_).count();
  std::string line = fmt::format("{}/{}", progress.step, progress.steps);
  for (std::size_t index = 0; index < terms_.size(); ++index) {
    // The flows share one label, so that the line fits a terminal.
    const bool is_flow = terms_[index].name.starts_with('F');
    const std::string label = !is_flow ? " " + terms_[index].name : terms_[index].name == "F0" ? " F" : "";
    line += fmt::format("{} {:.{}f}", label, progress.terms[index], is_flow ? 2 : 3);
  }
  line += fmt::format("  {:.0f} images/s  {} left", steps_per_second * batch_,
                      clock_time((progress.steps - progress.step) / steps_per_second));
  if (!on_terminal_) return fmt::print(stderr, "step {}\n", line);
  const int columns = terminal_width() - 1;
  const int width = std::clamp(columns - static_cast<int>(line.size()) - 3, 4, kWidestBar);
  const auto done = static_cast<int>(std::int64_t{width} * progress.step / progress.steps);
  fmt::print(stderr, "\r{:.{}}\033[K", fmt::format("[{:<{}}] {}", std::string(done, '#'), width, line), columns);
  bar_shown_ = true;
}

void ProgressDisplay::validated(int step, const Scores& scores) {
  clear_bar();
  std::string line;
  for (const auto& [name, value] : scores.figures) {
    line += fmt::format("{} {} {}", line.empty() ? "" : ",", name, percent(value));
  }
  fmt::print(stderr, "step {} validation:{}\n", step, line);
}

void ProgressDisplay::tested(const Settings& settings, const Dataset& data, const Checkpoint& checkpoint,
                             const RunResult& result) {
  write_file(folder_ / kReportFile, report_html({describe_run(folder_, settings, data, checkpoint, result)}));
  fmt::print(stderr, "Report: {}\n", printable((folder_ / kReportFile).string()));
}

bool ProgressDisplay::wants_to_stop() const { return stop_requested != 0; }

}  // namespace infoflow
