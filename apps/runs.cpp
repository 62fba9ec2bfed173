// The commands that open stored runs: ifm eval, ifm probe, ifm repair and ifm report.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/report/report.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "ifm/analysis/evaluation.h"
#include "ifm/run/tensorboard_log.h"
#include "ifm/training/repair.h"

namespace infoflow {
namespace {

std::string probe_text(const ProbeResult& result) {
  std::string text;
  for (const auto& [name, layers] : result.attributes) {
    Table table{.rows = {{"layer"}}};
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

}  // namespace

void EvalCommand::run() const {
  DataContext context = talking_context();
  const StoredRun stored(folder, settings);
  const std::unique_ptr<Dataset> data = stored.open_data(context);
  if (!data->info().is_own) std::ranges::for_each(data->info().summary, tell);
  tell("Device: " + stored.target().description());
  RunResult result = evaluate(stored, *data, context.watch, weights);
  if (is_finished(folder)) {
    const RunResult first = RunResult::read(folder);
    result.steps = first.steps;
    result.seconds = first.seconds;
  } else {
    tell("This run is not finished: train --resume continues it");
  }
  fmt::print("{}", json ? json_text(result.to_json()) : result_text(result));
}

void ProbeCommand::run() const {
  DataContext context = talking_context();
  const StoredRun stored(folder, settings);
  const std::unique_ptr<Dataset> data = stored.open_own_data(context);
  tell("Weights: " + options.weights);
  tell("Device: " + stored.target().description());
  const ProbeResult result = probe(stored, *data, options, context.watch);
  write_file(stored.folder() / kProbeFile, json_text(result.to_json()));
  fmt::print("{}", json ? json_text(result.to_json()) : probe_text(result));
  if (options.repair_budget > 0) {
    tell(fmt::format("Repaired model: {}. Use it with --weights {}", weights_path(folder, kRepairedWeights).string(),
                     kRepairedWeights));
  }
  write_report(stored.folder() / kReportFile, {describe_run(stored, *data, context.watch)});
  tell("Report: " + (stored.folder() / kReportFile).string());
}

void RepairCommand::run() const {
  DataContext context = talking_context();
  const auto [in_field, stored] = repair({.run = folder, .out = out, .weights = weights, .field = settings}, context);
  fmt::print("{}", result_text(in_field));
  if (stored.data != in_field.data) fmt::print("\n{}", result_text(stored));
  TensorBoardLog(out).tested(stored);
  write_report(Path(out) / kReportFile, {describe_run(out, {}, context)});
  tell("Report: " + (Path(out) / kReportFile).string());
}

void ReportCommand::run() const {
  const Path path = !out.empty() ? Path(out) : folders.size() == 1 ? Path(folders[0]) / kReportFile : Path(kReportFile);
  DataContext context = talking_context();
  std::vector<RunReport> runs;
  runs.reserve(folders.size());
  for (const std::string& folder : folders) runs.push_back(describe_run(folder, settings, context));
  write_report(path, std::move(runs));
  fmt::print("{}\n", printable(path.string()));
}

}  // namespace infoflow
