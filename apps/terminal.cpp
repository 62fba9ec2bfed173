#include "apps/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "apps/text.h"
#include "ifm/methods/method.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kWidestBar = 30;

volatile std::sig_atomic_t stop_requested = 0;

// The one line that is rewritten in place.
class Bar {
 public:
  // Often on a terminal, and seldom anywhere else.
  bool is_due() const { return Clock::now() - last_shown_ >= Seconds(on_terminal_ ? 0.1 : 5.0); }
  void restart() { last_shown_ = Clock::now(); }

  void show(double share, const std::string& line, const char* plain_prefix) {
    restart();
    if (!on_terminal_) return tell(plain_prefix + line);
    winsize size{};
    const int columns = (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80) - 1;
    const int width = std::clamp(columns - static_cast<int>(line.size()) - 3, 4, kWidestBar);
    const std::string whole =
        fmt::format("[{:<{}}] {}", std::string(static_cast<int>(width * share), '#'), width, printable(line));
    std::fputs(fmt::format("\r{:.{}}\033[K", whole, columns).c_str(), stderr);
    is_shown_ = true;
  }

  void clear() {
    if (is_shown_) std::fputs("\r\033[K", stderr);
    is_shown_ = false;
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0, is_shown_ = false;
  Clock::time_point last_shown_ = Clock::now();
};

Bar bar;

class WorkDisplay {
 public:
  void operator()(const std::string& work, std::uint64_t done, std::uint64_t total) {
    if (work != work_ || done < first_done_) {
      work_ = work;
      first_done_ = done;
      start_ = Clock::now();
      bar.restart();
    }
    if (done == total) return bar.clear();
    if (!bar.is_due() || total == 0 || done == first_done_) return;
    const double left = Seconds(Clock::now() - start_).count() * static_cast<double>(total - done) /
                        static_cast<double>(done - first_done_);
    const double share = static_cast<double>(done) / static_cast<double>(total);
    bar.show(share, fmt::format("{}: {:.0f}%  {} left", work, 100 * share, clock_time(left)), "");
  }

 private:
  std::string work_;
  std::uint64_t first_done_ = 0;
  Clock::time_point start_;
};

}  // namespace

void tell(const std::string& line) {
  bar.clear();
  std::fputs((printable(line) + '\n').c_str(), stderr);
}

DataContext talking_context() { return {.watch = {.say = tell, .progress = WorkDisplay()}}; }

// A second Ctrl-C or SIGTERM ends the process at once, which loses nothing that is saved. A closing terminal may send
// SIGHUP twice, and nohup has it ignored.
void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stop_requested = 1; };
  action.sa_flags = SA_RESTART;
  struct sigaction on_hangup {};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool is_stop_requested() { return stop_requested != 0; }

TerminalSink::~TerminalSink() { bar.clear(); }

void TerminalSink::started(const Start& start) {
  catch_stop_signals();
  tell(fmt::format("Training {} with {} on {}", start.settings[kModel], start.settings[kMethod],
                   start.data.info().description));
  tell("Device: " + start.data.target().description());
  if (kernels::ranks().count > 1) tell(fmt::format("Ranks: {}", kernels::ranks().count));
  for (const TermInfo& term : start.terms) {
    if (term.kind != TermKind::rate) tell(fmt::format("  {}: {}", term.name, term.unit));
  }
  if (start.step > 0) tell(fmt::format("Resuming at step {} of {}", start.step, steps_of(start.settings)));
  terms_ = start.terms;
  batch_ = start.settings[kBatch];
  first_step_ = start.step;
  start_ = Clock::now();
  bar.restart();
}

void TerminalSink::advanced(const Progress& progress) {
  if (!bar.is_due() && progress.step < progress.steps) return;
  const double steps_per_second = (progress.step - first_step_) / Seconds(Clock::now() - start_).count();
  std::string line = fmt::format("{}/{}", progress.step, progress.steps);
  for (std::size_t index = 0; index < terms_.size(); ++index) {
    const double value = progress.terms[index];
    const TermKind kind = terms_[index].kind;
    if (kind == TermKind::loss) line += fmt::format(" {} {:.3f}", terms_[index].name, value);
    // The flows share one label, so that the line fits a terminal.
    if (kind == TermKind::flow) line += fmt::format("{} {:.2f}", terms_[index - 1].kind == kind ? "" : " F", value);
    if (kind == TermKind::accuracy && !std::isnan(value)) line += fmt::format(" {:.0f}% right", 100 * value);
  }
  line += fmt::format("  {:.0f} images/s  {} left", steps_per_second * batch_,
                      clock_time((progress.steps - progress.step) / steps_per_second));
  bar.show(static_cast<double>(progress.step) / progress.steps, line, "step ");
}

void TerminalSink::validated(int step, const Scores& scores) {
  std::string line = step > 0 ? fmt::format("step {} validation:", step) : "Validation:";
  for (const auto& [name, value] : scores.figures) line += fmt::format(" {} {},", name, percent(value));
  tell(fmt::format("{} loss {:.3f}", line, scores.loss));
}

}  // namespace infoflow
