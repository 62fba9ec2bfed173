// Gathers what a report shows of a run.
#include <algorithm>

#include "apps/report/report.h"
#include "apps/terminal.h"
#include "ifm/analysis/evaluation.h"
#include "ifm/run/config_file.h"
#include "ifm/run/guesses_file.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

// The run's first figure, for the weights that the report describes. With no count of the validation images, they are
// taken to be as many as the test's.
std::optional<ValidationLead> validation_lead(const RunReport& report, std::optional<int> validation_images) {
  if (report.result.weights.empty()) return {};
  const WeightsResult& tested = report.result.named(report.weights);
  const Figure& figure = tested.test.figures.at(0);
  const auto curve = std::ranges::find(report.metrics.validation, figure.name, &Curve::name);
  if (curve == report.metrics.validation.end()) return {};
  // A head that is fitted after the last step is validated at that step again.
  const auto point =
      std::ranges::find(curve->points.rbegin(), curve->points.rend(), tested.step, &std::pair<int, double>::first);
  if (point == curve->points.rend()) return {};
  int images = tested.test.ungrouped;
  for (const GroupScore& group : tested.test.groups) images += group.images;
  if (report.diagnosis) images = report.diagnosis->right.trials;
  if (!is_far_better(Proportion::near(point->second, validation_images.value_or(images)),
                     Proportion::near(figure.value, images))) {
    return {};
  }
  return ValidationLead{.validation = point->second, .test = figure.value};
}

// All that needs no images.
RunReport from_files(const StoredRun& run) {
  const Path& folder = run.folder();
  RunReport report{.name = fs::canonical(folder).filename().string(),
                   .settings = read_run_settings(folder),
                   .is_finished = is_finished(folder),
                   .has_repaired_weights = fs::exists(weights_path(folder, kRepairedWeights)),
                   .weights = run.default_weights()};
  // A report is passed around, and should not give away its owner's folders.
  for (auto& [name, entry] : report.settings.entries) {
    if (names_a_file(setting_named(name), entry.text)) entry.text = Path(entry.text).filename().string();
  }
  if (report.is_finished) {
    report.result = RunResult::read(folder);
    if (std::ranges::count(report.result.weights, report.weights, &WeightsResult::name) == 0)
      report.weights = kLastWeights;
  }
  if (fs::exists(folder / kMetricsFile)) report.metrics = Metrics::read(folder / kMetricsFile);
  if (fs::exists(folder / kProbeFile)) report.probe = ProbeResult::read(folder);
  return report;
}

RunReport without_images(const StoredRun& run, const char* why) {
  RunReport report = from_files(run);
  report.why_no_pictures = why;
  if (report.is_finished && fs::exists(run.folder() / kGuessesFile) && fs::exists(run.folder() / kModelFile)) {
    report.schema = run.schema();
    const std::vector<Outcome> outcomes = read_guesses_file(run.folder(), report.weights, report.schema.classes());
    if (!outcomes.empty()) report.diagnosis = diagnose(outcomes, report.schema.classes());
  }
  report.validation_lead = validation_lead(report, {});
  return report;
}

// Only a run that stored no guesses is tested again.
std::vector<Outcome> outcomes_of(const StoredRun& run, const Dataset& data, const std::string& weights,
                                 const Watch& watch) {
  if (data.size(Part::test) == 0) return {};
  std::vector<Outcome> stored = read_guesses_file(run.folder(), weights, data.schema().classes());
  if (std::ssize(stored) == data.size(Part::test)) return stored;
  return evaluate(run, data, watch, {weights}).weights[0].test.outcomes;
}

}  // namespace

RunReport describe_run(const StoredRun& run, const Dataset& data, const Watch& watch) {
  if (!fs::exists(weights_path(run.folder(), kLastWeights))) return without_images(run, "the run has no weights yet");
  RunReport report = from_files(run);
  report.schema = data.schema();
  report.can_name_shortcut =
      !report.schema.attributes.empty() && std::ranges::any_of(data.info().measures, &Measure::of_shortcut);
  if (!report.is_finished) report.result = evaluate(run, data, watch);
  const std::vector<Outcome> outcomes = report.is_finished ? outcomes_of(run, data, report.weights, watch)
                                                           : report.result.named(report.weights).test.outcomes;
  if (!outcomes.empty()) report.diagnosis = diagnose(outcomes, report.schema.classes());
  report.validation_lead = validation_lead(report, data.size(Part::validation));
  report.inspection = inspect(run, data, report.weights, outcomes);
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
    return without_images(run, "the run's data has moved or changed");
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
