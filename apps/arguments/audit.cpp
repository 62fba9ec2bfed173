#include "apps/arguments/arguments.h"
#include "apps/audit/command.h"

namespace infoflow {

void add_audit(CLI::App& app) {
  const auto audit = std::make_shared<AuditCommand>();
  CLI::App& command = *app.add_subcommand("audit", "Find what else in your images gives the class away, and show it");
  command.add_option("--out", audit->out, "The folder for the report and the groups")->required()->type_name("DIR");
  command.add_option("--run", audit->folder, "Also measure how far this run leans on each finding")->type_name("RUN");
  add_settings(command, audit->settings, [](const SettingInfo& info) {
    return reads_data(info, kImageFiles) || chooses_hardware(info) ||
           is_among(info, {"split-seed", "size", "model", "init", "width", "depth", "cache"});
  });
  command.get_option("--data")->required();
  command.get_option("--model")->description("The frozen backbone that describes the images; dinov2-small by default");
  command.footer("Example:\n  ifm audit --data photos --out audit --run runs/mine");
  command.callback([=] { audit->run(); });
}

}  // namespace infoflow
