// Gathers what a report shows of a run.
#include <algorithm>

#include "apps/report/report.h"
#include "apps/terminal.h"
#include "ifm/analysis/evaluation.h"
#include "ifm/run/config_file.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

// All that needs no images.
RunReport from_files(const Path& folder) {
  RunReport report{.name = fs::canonical(folder).filename().string(),
                   .settings = read_run_settings(folder),
                   .is_finished = is_finished(folder),
                   .has_repaired_weights = fs::exists(weights_path(folder, kRepairedWeights))};
  // A report is passed around, and should not give away its owner's folders.
  for (auto& [name, entry] : report.settings.entries) {
    if (names_a_file(setting_named(name), entry.text)) entry.text = Path(entry.text).filename().string();
  }
  if (report.is_finished) report.result = RunResult::read(folder);
  if (fs::exists(folder / kMetricsFile)) report.metrics = Metrics::read(folder / kMetricsFile);
  if (fs::exists(folder / kProbeFile)) report.probe = ProbeResult::read(folder);
  return report;
}

}  // namespace

RunReport describe_run(const StoredRun& run, const Dataset& data, const Watch& watch) {
  RunReport report = from_files(run.folder());
  report.schema = data.schema();
  report.can_name_shortcut =
      !report.schema.attributes.empty() && std::ranges::any_of(data.info().measures, &Measure::of_shortcut);
  if (!fs::exists(weights_path(run.folder(), kLastWeights))) {
    report.why_no_pictures = "the run has no weights yet";
    return report;
  }
  if (!report.is_finished) report.result = evaluate(run, data, watch);
  report.inspection = inspect(run, data);
  return report;
}

RunReport describe_run(const Path& folder, const Overrides& overrides, DataContext& context) {
  const StoredRun run(folder, merged({{kDevice.name, "cpu"}}, overrides));
  const bool is_told_where =
      std::ranges::any_of(overrides, [](const auto& entry) { return setting_named(entry.first).role == Role::place; });
  std::unique_ptr<Dataset> data;
  try {
    data = run.open_own_data(context);
  } catch (const std::runtime_error& error) {
    if (is_told_where) throw;
    context.watch.say(fmt::format("The report has no pictures of {}: {}", folder.string(), error.what()));
    RunReport report = from_files(folder);
    report.why_no_pictures = "the run's data has moved or changed";
    return report;
  }
  return describe_run(run, *data, context.watch);
}

void ReportSink::finished(const Dataset& data, const RunResult& /*result*/) {
  try {
    const StoredRun run(folder_, read_run_settings(folder_), data.target());
    write_report(folder_ / kReportFile, {describe_run(run, data, {})});
  } catch (const std::runtime_error& error) {
    fail("the run is finished and saved, but its report failed: {}", error.what());
  }
  tell("Report: " + (folder_ / kReportFile).string());
}

void ReportSink::write_if_missing(DataContext& context) const {
  if (!fs::exists(folder_ / kReportFile)) write_report(folder_ / kReportFile, {describe_run(folder_, {}, context)});
}

}  // namespace infoflow
