// The report's pictures and charts, as HTML.
#pragma once

#include "apps/text.h"
#include "ifm/analysis/inspection.h"
#include "ifm/run/metrics_log.h"

namespace infoflow {

std::string escaped(std::string_view text);

// A large image is shrunk, to keep the page small.
std::string picture(const Image& image, const std::string& description);
// Dark at `low` and bright at `high`.
Image heat_image(const HostTensor& map, float low, float high);

enum class Chart : std::uint8_t { values_by_step, accuracy_by_step, accuracy_by_labels };

// Curve i has colour i.
std::string line_chart(const std::string& title, const std::vector<Curve>& curves, Chart kind);
std::string html_table(const Table& table);
std::string accuracy_grid(const std::vector<std::vector<double>>& grid);

}  // namespace infoflow
