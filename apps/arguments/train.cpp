#include "apps/arguments/arguments.h"
#include "apps/commands.h"
#include "apps/text.h"
#include "ifm/methods/method.h"

namespace infoflow {
namespace {

std::string methods_help() {
  Table table{.text_columns = 2};
  for (const MethodEntry* method : all_methods()) table.rows.push_back({"  " + method->name, method->summary});
  return "Methods:\n" + table.plain();
}

}  // namespace

void add_train(CLI::App& app) {
  const auto train = std::make_shared<TrainCommand>();
  CLI::App& command = *app.add_subcommand("train", "Train a model, test it and write a report");
  command.add_option("--out", train->out, "The run's folder")->required()->type_name("RUN");
  command.add_flag("--resume", train->resume, "Continue the run in that folder, with its own settings");
  command.add_option("--config", train->config, "A TOML file of settings, which flags override")->type_name("FILE");
  command
      .add_option("--continue-from", train->continue_from,
                  "Take a finished run on to a larger total of --steps or --epochs")
      ->type_name("RUN")
      ->excludes("--config");
  command.add_flag("--profile", train->profile, "Print the time of each op");
  command.add_flag("--alone", train->alone, "Under mpirun or srun, train a run of its own in each process");
  add_settings(
      command, train->settings, [](const SettingInfo&) { return true; }, true);
  command.footer(
      methods_help() +
      "\nThe defaults shown are those of --method ifm on composed digits. With --data they follow the images, and the\n"
      "run says what it chose. A setting that would have no effect is refused.\n\nExamples:\n"
      "  ifm train --out runs/mine --data photos\n"
      "  ifm train --out runs/plain --data photos --method erm --freeze all\n"
      "  ifm train --out runs/dual --method dual --mnist data/mnist --textures data/dtd\n"
      "  ifm train --out runs/longer --continue-from runs/dual --steps 6000");
  command.callback([=] { train->run(); });
}

}  // namespace infoflow
