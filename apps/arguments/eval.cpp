#include "apps/arguments/arguments.h"
#include "apps/commands.h"
#include "engine/error.h"

namespace infoflow {

void add_eval(CLI::App& app) {
  const auto eval = std::make_shared<EvalCommand>();
  CLI::App& command = *app.add_subcommand("eval", "Test a run's weights, on its own data or on other data");
  command.add_option("RUN", eval->folder, "The run's folder");
  command.add_flag("--json", eval->json, "Print JSON, as in result.json");
  command
      .add_option("--weights", eval->weights,
                  "Which, such as last or repaired; by default the last and the selected ones")
      ->delimiter(',');
  add_settings(command, eval->settings, [](const SettingInfo& info) {
    return reads_data(info, kImageFiles) || reads_data(info, kComposedDigits) || chooses_hardware(info) ||
           locates_data(info);
  });
  command.footer("Example:\n  ifm eval runs/mine --data other-photos");
  command.callback([=] {
    // As in "--weights last RUN", where the list has taken the folder too.
    if (eval->folder.empty() && eval->weights.size() > 1) {
      eval->folder = eval->weights.back();
      eval->weights.pop_back();
    }
    require<UsageError>(!eval->folder.empty(), "RUN is required");
    eval->run();
  });
}

}  // namespace infoflow
