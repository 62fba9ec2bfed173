#include "apps/arguments/arguments.h"
#include "apps/commands.h"

namespace infoflow {

void add_reproduce(CLI::App& app) {
  const auto reproduce = std::make_shared<ReproduceCommand>();
  CLI::App& command = *app.add_subcommand("reproduce", "Train every row of a published table, and print it");
  command.add_option("--out", reproduce->out, "The folder for the runs and tables. Finished runs in it are kept")
      ->required()
      ->type_name("DIR");
  command.add_option("--seeds", reproduce->seeds, "Seeds for each recipe and texture set")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command.add_option("--texture-sets", reproduce->texture_sets, "Their indexes")
      ->delimiter(',')
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
  command.add_option("--table", reproduce->table, "Which table")
      ->check(CLI::IsMember({"paper", "ablation", "shortcuts", "photographs"}))
      ->capture_default_str();
  command.add_option("--recipes", reproduce->recipes, "Train only these, such as erm,ifm")->delimiter(',');
  CLI::Option* jobs = command.add_option("--jobs", reproduce->jobs, "Share the runs among so many jobs of an array")
                          ->check(CLI::Range(1, 1'000'000));
  jobs->needs(command.add_option("--job", reproduce->job, "This one's number, from 0")
                  ->check(CLI::Range(0, 1'000'000))
                  ->needs(jobs));
  command.add_option("--format", reproduce->format, "What to print")
      ->check(CLI::IsMember({"text", "markdown", "json"}))
      ->capture_default_str();
  add_settings(command, reproduce->settings, [](const SettingInfo& info) {
    return chooses_hardware(info) || is_among(info, {"mnist", "textures", "textures-per-class", "checkpoint-seconds",
                                                     "steps", "batch", "data", "cache"});
  });
  command.get_option("--data")->description("For --table photographs: the folder that scripts/get-data has filled");
  command.callback([=] { reproduce->run(); });
}

}  // namespace infoflow
