#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "apps/commands.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "ifm/run/config_file.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/experiments.h"
#include "ifm/training/recipe.h"
#include "ifm/training/trainer.h"

namespace infoflow {
namespace {

constexpr const char* kSelectionNote = "* Selected with shifted validation labels.";

struct PlannedRun {
  std::string recipe, name;
  Overrides settings;
};

std::vector<PlannedRun> plan_runs(const Experiment& experiment, const std::set<int>& sets, int seeds) {
  std::vector<PlannedRun> runs;
  for (const TableRecipe& recipe : experiment.recipes) {
    for (const int set : recipe.has_textures() ? sets : std::set{0}) {
      for (int seed = 0; seed < seeds; ++seed) {
        runs.push_back({.recipe = recipe.name,
                        .name = fmt::format("{}-set{}-seed{}", recipe.name, set, seed),
                        .settings = merged(recipe.settings,
                                           {{"texture-index", std::to_string(set)}, {"seed", std::to_string(seed)}})});
      }
    }
  }
  return runs;
}

// Returns false if it diverged.
bool train_to_the_end(const Overrides& settings, const Path& folder, DataContext& context) {
  // A table's flags are for those of its runs on which they have an effect.
  Settings chosen(settings);
  for (auto& [name, entry] : chosen.entries) entry.origin = Origin::stored;
  if (is_run(folder)) {
    // A run from other settings, such as a short trial, is an error and not a result.
    const std::string difference = first_difference(read_run_settings(folder), resolve_recipe(chosen).settings);
    require<UsageError>(difference.empty(), "cannot resume {}: {}", folder.string(), difference);
  }
  try {
    train_and_report({.chosen = chosen, .folder = folder, .resume = true}, {}, context);
    return true;
  } catch (const Diverged& error) {
    tell(error.what());
    return false;
  }
}

std::string spread_text(const Spread& spread) {
  if (std::isnan(spread.mean)) return "-";
  return std::isnan(spread.deviation) ? fmt::format("{:.2f}", 100 * spread.mean)
                                      : fmt::format("{:.2f} ± {:.2f}", 100 * spread.mean, 100 * spread.deviation);
}

// A group's name stands in a row of its own, between two `emphasis`.
Table to_table(const std::vector<RowResult>& results, const char* emphasis) {
  const bool beside_paper =
      std::ranges::any_of(results, [](const RowResult& result) { return result.row.paper_digit.has_value(); });
  Table table{{{"Model", "Weights", "Runs", "Digit %", "Texture %", "Aligned %", "Paper's digit", "Paper's texture"}},
              2};
  std::string group;
  for (const auto& [row, runs, diverged, digit, texture, aligned] : results) {
    if (std::exchange(group, row.group) != row.group) {
      table.rows.push_back({fmt::format("{0}{1}:{0}", emphasis, group)});
    }
    const auto figure = [](const std::optional<double>& value) {
      return value ? fmt::format("{:.2f}", 100 * *value) : "";
    };
    table.rows.push_back({row.label, row.weights + (row.weights == kLastWeights ? "" : " *"),
                          diverged > 0 ? fmt::format("{} of {} diverged", diverged, runs) : std::to_string(runs),
                          spread_text(digit), spread_text(texture), spread_text(aligned), figure(row.paper_digit),
                          figure(row.paper_texture)});
  }
  for (auto& row : table.rows) row.resize(beside_paper ? 8 : 6);
  return table;
}

Json to_json(const RowResult& result) {
  const auto spread = [](const Spread& value) { return Json{{"mean", value.mean}, {"deviation", value.deviation}}; };
  const TableRow& row = result.row;
  Json json{{"group", row.group},
            {"label", row.label},
            {"recipe", row.recipe},
            {"weights", row.weights},
            {"selected_with_shifted_labels", row.weights != kLastWeights},
            {"probe_labels", row.probe_labels},
            {"runs", result.runs},
            {"diverged", result.diverged},
            {"digit", spread(result.digit)},
            {"texture", spread(result.texture)},
            {"aligned", spread(result.aligned)}};
  if (row.paper_digit) json["paper"]["digit"] = *row.paper_digit;
  if (row.paper_texture) json["paper"]["texture"] = *row.paper_texture;
  return json;
}

void publish(const ReproduceCommand& command, const std::set<int>& sets, const std::vector<RowResult>& results) {
  const bool synthetic = !command.settings.contains("mnist");
  Json json{{"format", 1},
            {"synthetic", synthetic},
            {"texture_sets", sets},
            {"seeds", command.seeds},
            {"changes", Json::object()}};
  std::string changes;
  for (const char* name : {"steps", "batch", "textures-per-class"}) {
    if (!command.settings.contains(name)) continue;
    changes += fmt::format(", with --{} {}", name, command.settings.at(name));
    json["changes"][name] = std::stoi(command.settings.at(name));
  }
  for (const RowResult& result : results) json["rows"].push_back(to_json(result));
  const std::string heading =
      fmt::format("Test accuracy on {}: mean ± standard deviation over texture sets {} and {} seed{}{}.",
                  synthetic                      ? "the synthetic set, which is not the paper's data"
                  : command.table == "shortcuts" ? "MNIST with each shortcut"
                                                 : "shiftedMNIST",
                  fmt::join(sets, ", "), command.seeds, command.seeds == 1 ? "" : "s", changes);
  const bool any_selected =
      std::ranges::any_of(results, [](const RowResult& each) { return each.row.weights != kLastWeights; });
  const std::array<std::array<std::string, 3>, 3> forms{{
      {"text", ".txt",
       fmt::format("{}\n{}{}", heading, to_table(results, "").plain(),
                   any_selected ? fmt::format("{}\n", kSelectionNote) : "")},
      {"markdown", ".md",
       fmt::format("{}\n\n{}{}", heading, to_table(results, "**").markdown(),
                   any_selected ? fmt::format("\n\\{}\n", kSelectionNote) : "")},
      {"json", ".json", json_text(json, 2)},
  }};
  for (const auto& [name, suffix, text] : forms) {
    write_file(Path(command.out) / fmt::format("{}-table{}", command.table, suffix), text);
    if (name == command.format) fmt::print("{}", text);
  }
}

}  // namespace

void ReproduceCommand::run() const {
  require<UsageError>(job < jobs, "--job counts from 0, so it must be less than --jobs");
  const Experiment experiment = Experiment::named(table, recipes);
  const std::set<int> sets(texture_sets.begin(), texture_sets.end());
  const std::vector<PlannedRun> runs = plan_runs(experiment, sets, seeds);
  DataContext context = talking_context();
  std::map<std::string, std::vector<std::optional<Path>>> folders;  // by recipe; none for a run that diverged
  for (int index = job; index < std::ssize(runs); index += jobs) {
    const PlannedRun& planned = runs[index];
    tell(fmt::format("Run {} of {}: {}", index + 1, runs.size(), planned.name));
    const Path folder = Path(out) / planned.name;
    const bool finished = train_to_the_end(merged(settings, planned.settings), folder, context);
    folders[planned.recipe].push_back(finished ? std::optional(folder) : std::nullopt);
  }
  if (jobs > 1) {
    return tell("When all jobs are done, the same command without --job and --jobs prints the table.");
  }

  std::vector<RowResult> results;
  for (const TableRow& row : experiment.rows) {
    std::vector<std::optional<Scores>> scores;
    for (const std::optional<Path>& folder : folders[row.recipe]) {
      scores.push_back(folder ? std::optional(row_scores(row, *folder, settings, context)) : std::nullopt);
    }
    results.emplace_back(row, scores);
  }
  publish(*this, sets, results);
}

}  // namespace infoflow
