#include <algorithm>

#include "apps/report/line_chart.h"
#include "apps/report/sections.h"

namespace infoflow {
namespace {

std::string probe_charts(const ProbeResult& probe) {
  std::string html;
  for (const auto& [name, layers] : probe.attributes) {
    html += line_chart(fmt::format("The {}, read from each layer ({}, step {})", name, probe.weights, probe.step),
                       layers, Chart::accuracy_by_labels);
  }
  return html;
}

std::string training_charts(Metrics metrics) {
  if (metrics.terms.empty()) return "";
  std::vector<Curve>& accuracies = metrics.validation;
  for (Curve& curve : accuracies) curve.unit = "in validation";
  std::ranges::copy(metrics.terms[TermKind::accuracy], std::back_inserter(accuracies));
  if (!metrics.validation_loss.points.empty()) metrics.terms[TermKind::loss].push_back(metrics.validation_loss);
  std::string html = line_chart("Accuracy", accuracies, Chart::accuracy_by_step);
  for (const auto& [kind, title] :
       {std::pair(TermKind::loss, "Loss"), {TermKind::flow, "Information flow"}, {TermKind::rate, "Learning rate"}}) {
    if (!metrics.terms[kind].empty()) html += line_chart(title, metrics.terms[kind], Chart::values_by_step);
  }
  return html;
}

}  // namespace

std::string curves(const RunReport& run) {
  return (run.probe ? probe_charts(*run.probe) : "") + training_charts(run.metrics);
}

}  // namespace infoflow
