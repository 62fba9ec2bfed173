#include "apps/report/sections.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

constexpr double kLeft = 54, kRight = 380, kTop = 10, kBottom = 200;
constexpr int kTicks = 5;
// An error under this, or under twice what chance gives, is not worth a warning.
constexpr double kSmallError = 0.02;

double x_of(double share) { return kLeft + share * (kRight - kLeft); }
double y_of(double share) { return kBottom + share * (kTop - kBottom); }

std::string axes() {
  std::string svg;
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double share = static_cast<double>(tick) / kTicks;
    svg += fmt::format(R"(<path class="rule" d="M{} {:.1f}H{}"/>)", kLeft, y_of(share), kRight);
    svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{:.0f}%</text>)", kLeft - 6, y_of(share) + 4,
                       100 * share);
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:.0f}%</text>)", x_of(share), kBottom + 17,
                       100 * share);
  }
  return svg + fmt::format(R"(<text x="{}" y="234" text-anchor="middle">how sure the model was</text>)", x_of(0.5)) +
         fmt::format(
             R"svg(<text transform="translate(10 {})rotate(-90)" text-anchor="middle">how often it was right</text>)svg",
             y_of(0.5));
}

std::string diagram(const Calibration& calibration, int images) {
  std::string masses;
  std::string dots;
  for (int index = 0; index < Calibration::kBins; ++index) {
    const auto& [right, confidence] = calibration.bins[index];
    if (right.trials == 0) continue;
    const double top = y_of(static_cast<double>(right.trials) / images);
    masses += fmt::format(R"(<rect class="mass" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                          x_of(static_cast<double>(index) / Calibration::kBins) + 1, top,
                          (kRight - kLeft) / Calibration::kBins - 2, kBottom - top);
    dots += fmt::format(
        R"(<path class="whisker" d="M{0:.1f} {1:.1f}V{2:.1f}"/><circle class="dot" cx="{0:.1f}" cy="{3:.1f}" r="4">)"
        "<title>{4}: {5} sure, {6} right</title></circle>",
        x_of(confidence), y_of(right.interval().low), y_of(right.interval().high), y_of(right.value()),
        counted(right.trials, "image"), short_percent(confidence), short_percent(right.value()));
  }
  return fmt::format(
      R"(<svg viewBox="0 0 400 238" role="img" aria-label="Reliability diagram">{}{}<path class="ideal" d="M{} {}L{} {}"/>{}</svg>)",
      masses, axes(), kLeft, kBottom, kRight, kTop, dots);
}

const char* verdict(const Calibration& calibration, double accuracy) {
  if (calibration.error < kSmallError) return "Its probabilities can be taken as they are.";
  if (calibration.error < 2 * calibration.error_by_chance) return "Its probabilities have no clear fault.";
  const double excess = calibration.confidence - accuracy;
  if (std::abs(excess) < calibration.error / 2) return "It is too sure of some images, and too unsure of others.";
  return excess > 0 ? "It is too sure of itself." : "It is less sure than it could be.";
}

}  // namespace

std::string calibration_figure(const RunReport& run) {
  if (!run.diagnosis) return "";
  const Calibration& calibration = run.diagnosis->calibration;
  const Proportion& right = run.diagnosis->right;
  const std::string summary = fmt::format(
      "<p><b>{}</b> On average it is {} sure, and {} right. The calibration error is {:.1f} points, where chance alone "
      "would give about {:.1f}.</p>",
      verdict(calibration, right.value()), short_percent(calibration.confidence), short_percent(right.value()),
      100 * calibration.error, 100 * calibration.error_by_chance);
  return titled_figure("Calibration",
                       summary + diagram(calibration, right.trials) +
                           paragraph("Dots below the dashed line were too sure. Their lines are 95% intervals, and the "
                                     "grey bars are their shares of the images."));
}

}  // namespace infoflow
