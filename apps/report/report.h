// One self-contained HTML page for one run or several.
#pragma once

#include "ifm/inspection.h"
#include "ifm/probe.h"

namespace infoflow {

inline constexpr const char* kReportFile = "report.html";

struct RunReport {
  std::string name;
  Settings settings;
  Schema schema;
  RunResult result;
  Metrics metrics;
  Inspection inspection;
  std::optional<ProbeResult> probe;
};

RunReport describe_run(const Path& folder, const Settings& settings, const Dataset& data, const Checkpoint& checkpoint,
                       const RunResult& result);
std::string report_html(const std::vector<RunReport>& runs);
// Whether `report_html` wrote this text, so that it may be replaced.
bool is_report(std::string_view text);

}  // namespace infoflow
