#include "apps/arguments/arguments.h"
#include "apps/commands.h"

namespace infoflow {

void add_repair(CLI::App& app) {
  const auto repair = std::make_shared<RepairCommand>();
  CLI::App& command = *app.add_subcommand("repair", "Refit a run's head on a few labelled images from the field");
  command.add_option("RUN", repair->folder, "The run's folder, which stays as it is")->required();
  command.add_option("--out", repair->out, "The new run's folder")->required()->type_name("NEW");
  command.add_option("--weights", repair->weights, "Which to start from; by default the selected ones");
  add_settings(command, repair->settings, [](const SettingInfo& info) {
    return (reads_data(info, kImageFiles) && info.name != "keep-together") || chooses_hardware(info) ||
           is_among(info, {"cache", "resident-mb"});
  });
  command.get_option("--data")->required()->description("The field's images, in any layout that train takes");
  command.footer("Example:\n  ifm repair runs/mine --data field-photos --out runs/field");
  command.callback([=] { repair->run(); });
}

}  // namespace infoflow
