// Curves, as an SVG with its legend.
#pragma once

#include "apps/report/page.h"
#include "ifm/run/metrics_log.h"

namespace infoflow {

enum class Chart : std::uint8_t { values_by_step, accuracy_by_step, accuracy_by_labels };

// Curve i has colour i.
std::string line_chart(const std::string& title, const std::vector<Curve>& curves, Chart kind);

}  // namespace infoflow
