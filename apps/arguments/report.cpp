#include "apps/arguments/arguments.h"
#include "apps/commands.h"

namespace infoflow {

void add_report(CLI::App& app) {
  const auto report = std::make_shared<ReportCommand>();
  CLI::App& command = *app.add_subcommand("report", "Write one HTML page that shows and compares runs");
  command.add_option("RUN", report->folders, "The runs' folders")->required();
  command
      .add_option("--out", report->out, "The page; by default RUN/report.html for one run, and report.html for several")
      ->type_name("FILE");
  add_settings(command, report->settings, locates_data);
  command.callback([=] { report->run(); });
}

}  // namespace infoflow
