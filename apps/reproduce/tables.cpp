#include "apps/reproduce/tables.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/terminal.h"
#include "ifm/run/config_file.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/plan.h"
#include "ifm/training/trainer.h"

namespace infoflow {
namespace {

constexpr std::array kRecipeChanges{"steps", "batch", "textures-per-class"};

// A run from other settings, such as a short trial, is an error and not a result. Resuming compares what is given now.
void require_no_other_changes(const Path& folder, const Settings& chosen, DataContext& context) {
  const Settings stored = read_run_settings(folder);
  for (const char* name : kRecipeChanges) {
    if (!stored.is_chosen(setting_named(name)) || chosen.has(setting_named(name))) continue;
    const std::string difference = first_difference(stored, plan_new_run(chosen, context).settings);
    require<UsageError>(difference.empty(), "cannot resume {}: {}", folder.string(), difference);
  }
}

// Returns false if it diverged.
bool train_to_the_end(const Overrides& settings, const Path& folder, DataContext& context) {
  // A table's flags are for those of its runs on which they have an effect.
  Settings chosen(settings);
  for (auto& [name, entry] : chosen.entries) entry.origin = Origin::stored;
  if (is_run(folder)) require_no_other_changes(folder, chosen, context);
  try {
    train_and_report({.chosen = chosen, .folder = folder, .resume = true}, {}, context);
    return true;
  } catch (const Diverged& error) {
    tell(error.what());
    return false;
  }
}

}  // namespace

RunsByRecipe train_all(const ReproduceCommand& command, const std::vector<PlannedRun>& runs, DataContext& context) {
  RunsByRecipe folders;
  for (int index = command.job; index < std::ssize(runs); index += command.jobs) {
    const PlannedRun& planned = runs[index];
    tell(fmt::format("Run {} of {}: {}", index + 1, runs.size(), planned.name));
    const Path folder = Path(command.out) / planned.name;
    const bool finished = train_to_the_end(merged(command.settings, planned.settings), folder, context);
    folders[planned.recipe].push_back(finished ? std::optional(folder) : std::nullopt);
  }
  if (command.jobs > 1) tell("When all jobs are done, the same command without --job and --jobs prints the table.");
  return folders;
}

std::string spread_text(const Spread& spread) {
  if (std::isnan(spread.mean)) return "-";
  return std::isnan(spread.deviation) ? fmt::format("{:.2f}", 100 * spread.mean)
                                      : fmt::format("{:.2f} ± {:.2f}", 100 * spread.mean, 100 * spread.deviation);
}

Json to_json(const Spread& spread) { return {{"mean", spread.mean}, {"deviation", spread.deviation}}; }

void publish(const ReproduceCommand& command, const PrintedTable& printed, Json json) {
  std::string heading = fmt::format("{} {} seed{}", printed.heading, command.seeds, command.seeds == 1 ? "" : "s");
  json["seeds"] = command.seeds;
  json["changes"] = Json::object();
  for (const char* name : kRecipeChanges) {
    if (!command.settings.contains(name)) continue;
    heading += fmt::format(", with --{} {}", name, command.settings.at(name));
    json["changes"][name] = std::stoi(command.settings.at(name));
  }
  struct Form {
    std::string name, suffix, text;
  };
  const bool has_note = !printed.footnote.empty();
  for (const Form& form :
       {Form{.name = "text",
       .suffix = ".txt",
       .text = fmt::format("{}.\n{}{}", heading, printed.table("").plain(), has_note ? printed.footnote + '\n' : "")},
        Form{.name = "markdown",
        .suffix = ".md",
        .text = fmt::format("{}.\n\n{}{}", heading, printed.table("**").markdown(),
                            has_note ? fmt::format("\n\\{}\n", printed.footnote) : "")},
        Form{.name = "json", .suffix = ".json", .text = json_text(json, 2)}}) {
    write_file(Path(command.out) / fmt::format("{}-table{}", command.table, form.suffix), form.text);
    if (form.name == command.format) fmt::print("{}", form.text);
  }
}

void ReproduceCommand::run() const {
  require<UsageError>(job < jobs, "--job counts from 0, so it must be less than --jobs");
  const bool is_photographs = table == "photographs";
  require<UsageError>(settings.contains("data") == is_photographs,
                      "--table photographs and --data, the folder that scripts/get-data has filled, go together");
  require_one_source(normalized(settings));
  (is_photographs ? reproduce_photographs : reproduce_digits)(*this);
}

}  // namespace infoflow
