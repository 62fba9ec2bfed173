// The parts of a report, as HTML. Each is a file of this folder, and is empty where a run has nothing for it.
#pragma once

#include "apps/report/page.h"
#include "apps/report/report.h"
#include "apps/report/wording.h"

namespace infoflow {

// Of all runs: their figures and curves side by side, and the settings in which they differ.
std::string comparison(const std::vector<RunReport>& runs);

// What was run, how well it did, and what to beware of.
std::string overview(const RunReport& run);
// By class and by group.
std::string accuracy_figures(const RunReport& run);
std::string confusion_figure(const RunReport& run);
std::string calibration_figure(const RunReport& run);
// The images, with their maps.
std::string gallery(const RunReport& run);
// Of the probes and of the training.
std::string curves(const RunReport& run);

}  // namespace infoflow
