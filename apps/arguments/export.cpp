#include "apps/export.h"

#include "apps/arguments/arguments.h"

namespace infoflow {

void add_export(CLI::App& app) {
  const auto request = std::make_shared<ExportRequest>();
  CLI::App& command = *app.add_subcommand("export", "Write a run's model, with its preprocessing, as an ONNX file");
  command.add_option("RUN", request->run, "The run's folder")->required();
  command.add_option("--out", request->out, "The file to write")->required()->type_name("FILE.onnx");
  command.add_option("--weights", request->weights,
                     "Which, such as last, repaired or last.plain-head; by default the selected ones");
  command.footer("Example:\n  ifm export runs/mine --out mine.onnx");
  command.callback([=] { run_export(*request); });
}

}  // namespace infoflow
