// The report's pictures and charts, as HTML.
#pragma once

#include "apps/report/page.h"
#include "ifm/run/metrics_log.h"

namespace infoflow {

enum class Chart : std::uint8_t { values_by_step, accuracy_by_step, accuracy_by_labels };

// Curve i has colour i.
std::string line_chart(const std::string& title, const std::vector<Curve>& curves, Chart kind);
std::string accuracy_grid(const std::vector<std::vector<double>>& grid);

}  // namespace infoflow
