#include "apps/reproduce/trade_off.h"

#include <fmt/format.h>

#include <cmath>

namespace infoflow {
namespace {

constexpr int kLeft = 56;
constexpr int kTop = 16;
constexpr int kSide = 400;  // of the plot, which spans 0% to 100% both ways
constexpr int kTicks = 5;
constexpr const char* kInk = "#222";
constexpr const char* kOurs = "#2166cc";
constexpr const char* kPapers = "#b8430f";

struct Point {
  double digit = 0, texture = 0;

  double x() const { return kLeft + kSide * texture; }
  double y() const { return kTop + kSide * (1 - digit); }
};

struct Placement {
  double right = 0, down = 0;  // from the point
  const char* anchor = "middle";
};

std::string label(const Point& point, const Placement& placement, const std::string& text, const char* colour = kInk) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", point.x() + placement.right,
                     point.y() + placement.down, placement.anchor, colour, text);
}

std::string axes() {
  std::string svg;
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double share = static_cast<double>(tick) / kTicks;
    const Point point{.digit = share, .texture = share};
    const std::string text = fmt::format("{}%", 100 * tick / kTicks);
    svg += fmt::format("<path d='M{0} {3:.1f}h{4}M{2:.1f} {1}v{4}' stroke='#ddd'/>\n", kLeft, kTop, point.x(),
                       point.y(), kSide);
    svg += label({.digit = share}, {.right = -6, .down = 4, .anchor = "end"}, text);
    svg += label({.texture = share}, {.down = 18}, text);
  }
  svg += label({.texture = 0.5}, {.down = 38}, "Texture accuracy");
  return svg + fmt::format(
                   "<text transform='translate(14 {}) rotate(-90)' text-anchor='middle' fill='{}'>Digit "
                   "accuracy</text>\n",
                   kTop + kSide / 2, kInk);
}

std::string our_curve(const std::map<double, Point>& by_weight) {
  std::string path;
  std::string marks;
  for (const auto& [weight, point] : by_weight) {
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', point.x(), point.y());
    marks += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='4' fill='{}'/>\n", point.x(), point.y(), kOurs);
    marks += label(point, {.right = 7, .down = -6, .anchor = "start"}, fmt::to_string(weight), kOurs);
  }
  return fmt::format(
      "<path d='{}' fill='none' stroke='{}' stroke-width='2'/>\n{}{}", path, kOurs, marks,
      label({.digit = 0.9, .texture = 0.98}, {.anchor = "end"}, "Our last weights, at each --ifm-weight", kOurs));
}

std::string papers_mark(const Point& point, const std::string& name) {
  return fmt::format("<path d='M{:.1f} {:.1f}m-4-4l8 8m0-8l-8 8' stroke='{}' stroke-width='2'/>\n{}", point.x(),
                     point.y(), kPapers,
                     label(point, {.right = -8, .down = 14, .anchor = "end"}, "The paper's " + name, kPapers));
}

}  // namespace

std::string trade_off_picture(const std::vector<RowResult>& results) {
  std::map<double, Point> by_weight;
  for (const RowResult& result : results) {
    if (!result.row.ifm_weight || std::isnan(result.digit.mean)) continue;
    by_weight[*result.row.ifm_weight] = {.digit = result.digit.mean, .texture = result.texture.mean};
  }
  if (by_weight.empty()) return "";
  std::string svg = axes() + our_curve(by_weight);
  const Experiment paper = Experiment::named("paper", {});
  for (const TableRow& row : paper.rows) {
    if (!row.label.starts_with("IFM") || !row.paper_digit || !row.paper_texture) continue;
    svg += papers_mark({.digit = *row.paper_digit, .texture = *row.paper_texture}, row.label);
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='12'>\n<title>Digit against texture accuracy</title>\n"
      "<rect width='{0}' height='{1}' fill='#fff'/>\n{2}</svg>\n",
      kLeft + kSide + 28, kTop + kSide + 48, svg);
}

}  // namespace infoflow
