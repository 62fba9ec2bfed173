#include "apps/report/line_chart.h"

#include <cmath>

namespace infoflow {
namespace {

constexpr int kColours = 8;  // in the style sheet
constexpr std::size_t kMostPoints = 400;

// An axis from one round number to another.
struct Scale {
  double low, high, tick;

  static Scale covering(double least, double most) {
    const double rough = std::max(most - least, 1e-6 * (1 + std::abs(most))) / 5;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double tick = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    const double low = tick * std::floor(least / tick);
    return {.low = low, .high = std::max(low + tick, tick * std::ceil(most / tick)), .tick = tick};
  }
  double place(double value, double from, double to) const { return from + (to - from) * (value - low) / (high - low); }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (long index = std::lround(low / tick); index <= std::lround(high / tick); ++index) {
      values.push_back(static_cast<double>(index) * tick);
    }
    return values;
  }
};

}  // namespace

std::string line_chart(const std::string& title, const std::vector<Curve>& curves, Chart kind) {
  constexpr double kLeft = 46;
  constexpr double kRight = 380;
  constexpr double kTop = 10;
  constexpr double kBottom = 200;
  const bool fractions = kind != Chart::values_by_step;
  const bool by_labels = kind == Chart::accuracy_by_labels;
  const auto position = [&](int count) { return by_labels ? std::log10(count) : count; };
  double first_step = by_labels ? 1 : 0;
  double last_step = by_labels ? 2 : 1;
  double least = 0;
  double most = fractions ? 1 : 0;
  for (const Curve& curve : curves) {
    for (const auto& [step, value] : curve.points) {
      first_step = std::min(first_step, position(step));
      last_step = std::max(last_step, position(step));
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  const Scale across = by_labels ? Scale{.low = std::floor(first_step), .high = std::ceil(last_step), .tick = 1}
                                 : Scale::covering(0, last_step);
  const Scale up = Scale::covering(least, most);
  std::string svg;
  for (const double value : up.ticks()) {
    svg += fmt::format(
        R"(<path class="rule" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{:.4g}{}</text>)", kLeft,
        up.place(value, kBottom, kTop), kRight, kLeft - 6, up.place(value, kBottom, kTop) + 4,
        fractions ? 100 * value : value, fractions ? "%" : "");
  }
  for (const double step : across.ticks()) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)", across.place(step, kLeft, kRight),
                       kBottom + 17, by_labels ? std::pow(10, step) : step);
  }
  std::string legend;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    const auto& points = curves[index].points;
    std::string path;
    // From the end, so that thinning a long curve keeps its last point. The zero-length line shows a lone point.
    for (auto at = std::ssize(points) - 1; at >= 0; at -= static_cast<int>(points.size() / kMostPoints) + 1) {
      path += fmt::format("{}{:.1f} {:.1f}h0", path.empty() ? 'M' : 'L',
                          across.place(position(points[at].first), kLeft, kRight),
                          up.place(points[at].second, kBottom, kTop));
    }
    svg += fmt::format(R"(<path class="curve c{}" d="{}"/>)", index % kColours, path);
    legend += fmt::format(R"(<li><i class="c{}"></i>{} <small>{}</small></li>)", index % kColours,
                          escaped(curves[index].name), escaped(curves[index].unit));
  }
  return fmt::format(
      R"(<figure><h3>{0}</h3><svg viewBox="0 0 400 238" role="img" aria-label="{0}">{1}<text x="213" y="234" text-anchor="middle">{3}</text></svg><ul class="legend">{2}</ul></figure>)",
      escaped(title), svg, legend, by_labels ? "labelled validation images" : "step");
}

}  // namespace infoflow
