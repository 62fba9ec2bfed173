#include "apps/arguments/arguments.h"
#include "apps/commands.h"
#include "apps/workloads.h"

namespace infoflow {

void add_bench(CLI::App& app) {
  const auto bench = std::make_shared<BenchCommand>();
  CLI::App& command = *app.add_subcommand("bench", "Time whole steps and single kernels or, with --data, loading");
  command.add_option("--workload", bench->workloads, "What to time; by default, those on cnn4")
      ->delimiter(',')
      ->check(CLI::IsMember(workload_names(true)));
  command.add_flag("--kernels", bench->kernels, "Also time each kernel call");
  command.add_option("--kernel", bench->kernel, "Time only the calls whose name contains this")->type_name("TEXT");
  command.add_flag("!--no-ceilings", bench->ceilings, "Do not measure the machine's ceilings");
  command.add_flag("--json", bench->json, "Print JSON");
  add_settings(command, bench->settings, [](const SettingInfo& info) {
    return chooses_hardware(info) ||
           is_among(info, {"size", "fit", "crop", "flip", "split-seed", "class-in-name", "batch", "samples", "critic",
                           "width", "model", "objective", "data", "cache", "resident-mb"});
  });
  command.callback([=] { bench->run(); });
}

}  // namespace infoflow
