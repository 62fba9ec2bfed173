// The commands that open stored runs: ifm eval, ifm probe and ifm report.
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/progress.h"
#include "apps/report/report.h"
#include "apps/text.h"

namespace infoflow {
namespace {

std::string probe_text(const ProbeResult& result) {
  std::string text;
  for (const auto& [name, layers] : result.attributes) {
    Table table{{{"layer"}}};
    for (const auto& point : layers[0].points) table.rows[0].push_back(std::to_string(point.first));
    for (const Curve& layer : layers) {
      table.rows.push_back({layer.name});
      for (const auto& point : layer.points) table.rows.back().push_back(percent(point.second));
    }
    text +=
        fmt::format("{}Test accuracy of a linear head for the {}, by the validation labels that it was fitted on:\n{}",
                    text.empty() ? "" : "\n", printable(name), table.plain());
  }
  return text;
}

RunReport report_of(const OpenRun& run) {
  run.require_own_data();
  const bool finished = std::filesystem::exists(run.folder / kResultFile);
  return describe_run(run.folder, read_run_settings(run.folder), *run.data, run.checkpoint,
                      finished ? RunResult::read(run.folder) : run.evaluate());
}

void write_report(const Path& path, const std::vector<RunReport>& runs) {
  require(!std::filesystem::exists(path) || is_report(read_file(path)),
          "{} exists and is not a report: choose another --out", path.string());
  write_file(path, report_html(runs));
}

}  // namespace

void EvalCommand::run() const {
  DataContext context = talking_context();
  const OpenRun opened(folder, settings, context);
  fmt::print(stderr, "Device: {}\n", opened.target.description());
  const RunResult result = opened.evaluate(weights);
  fmt::print("{}", json ? json_text(result.to_json()) : result_text(result));
}

void ProbeCommand::run() const {
  DataContext context = talking_context();
  const OpenRun opened(folder, settings, context);
  opened.require_own_data();
  fmt::print(stderr, "Weights: {}\nDevice: {}\n", printable(options.weights), opened.target.description());
  const ProbeResult result = probe(opened, options);
  fmt::print("{}", json ? json_text(result.to_json()) : probe_text(result));
  write_file(opened.folder / kProbeFile, json_text(result.to_json()));
  write_report(opened.folder / kReportFile, {report_of(opened)});
  if (options.repair_budget > 0) context.say("Repaired model: " + weights_path(folder, kRepairedWeights).string());
  context.say("Report: " + (opened.folder / kReportFile).string());
}

void ReportCommand::run() const {
  const Path path = !out.empty() ? Path(out) : folders.size() == 1 ? Path(folders[0]) / kReportFile : Path(kReportFile);
  DataContext context = talking_context();
  std::vector<RunReport> runs;
  runs.reserve(folders.size());
  for (const std::string& folder : folders) {
    runs.push_back(report_of(OpenRun(folder, merged({{"device", "cpu"}}, settings), context)));
  }
  write_report(path, runs);
  fmt::print("{}\n", printable(path.string()));
}

}  // namespace infoflow
