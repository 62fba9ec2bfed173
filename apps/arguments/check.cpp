#include "apps/check.h"

#include "apps/arguments/arguments.h"

namespace infoflow {

void add_check(CLI::App& app) {
  const auto check = std::make_shared<CheckCommand>();
  CLI::App& command = *app.add_subcommand("check", "Compare a run's first steps on this device with the CPU's");
  command.add_option("--config", check->config, "A TOML file of settings, which flags override")->type_name("FILE");
  command.add_option("--out", "Ignored, so that a command of ifm train can be checked as it is")->type_name("RUN");
  add_settings(
      command, check->settings, [](const SettingInfo&) { return true; }, true);
  command.footer(
      "It takes three steps at most, and writes no run. With no GPU, it compares the CPU's vector code and bf16 with\n"
      "its portable code in fp32.\n\nExamples:\n"
      "  ifm check\n"
      "  ifm check --device cuda --data photos --model resnet18 --method erm --freeze none --batch 16");
  command.callback([=] { check->run(); });
}

}  // namespace infoflow
