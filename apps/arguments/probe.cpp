#include "apps/arguments/arguments.h"
#include "apps/commands.h"

namespace infoflow {

void add_probe(CLI::App& app) {
  const auto probe = std::make_shared<ProbeCommand>();
  ProbeOptions& options = probe->options;
  CLI::App& command = *app.add_subcommand("probe", "Measure what each layer still holds, with refitted linear heads");
  command.add_option("RUN", probe->folder, "The run's folder")->required();
  command.add_option("--weights", options.weights, "Which to freeze")->capture_default_str();
  command.add_option("--layers", options.layers, "Which of the model's taps; all by default")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--labels", options.budgets, "How many labelled validation images each head gets")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 10'000))
      ->capture_default_str();
  command
      .add_option("--repair", options.repair_budget, "Save RUN/repaired.safetensors, whose head is refitted on so many")
      ->check(CLI::Range(1, 10'000))
      ->type_name("LABELS");
  command.add_flag("--json", probe->json, "Print JSON, as in probe.json");
  add_settings(command, probe->settings,
               [](const SettingInfo& info) { return chooses_hardware(info) || locates_data(info); });
  command.footer("Example:\n  ifm probe runs/ifm --repair 100 && ifm eval runs/ifm --weights repaired");
  command.callback([=] { probe->run(); });
}

}  // namespace infoflow
