// The report's pictures and charts, as HTML.
#pragma once

#include "ifm/inspection.h"
#include "ifm/metrics_log.h"

namespace infoflow {

std::string escaped(std::string_view text);

std::string picture(const Image& image, const std::string& description);
// Dark at `low` and bright at `high`.
Image heat_image(const HostTensor& map, float low, float high);

// Curve i has colour i. `fractions` fixes the vertical axis at 0 to 100%.
std::string line_chart(const std::string& title, const std::vector<Curve>& curves, bool fractions);
std::string accuracy_grid(const std::vector<std::vector<double>>& grid);

}  // namespace infoflow
