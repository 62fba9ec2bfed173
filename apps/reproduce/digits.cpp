// The tables of ifm reproduce on composed digits.
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "apps/reproduce/tables.h"
#include "apps/reproduce/trade_off.h"
#include "apps/terminal.h"

namespace infoflow {
namespace {

std::vector<PlannedRun> plan_runs(const Experiment& experiment, const std::set<int>& sets,
                                  const ReproduceCommand& command) {
  std::vector<PlannedRun> runs;
  for (const TableRecipe& recipe : experiment.recipes) {
    const Overrides settings = merged(recipe.settings, command.settings);
    for (const int set : recipe.has_textures() ? sets : std::set{0}) {
      for (int seed = 0; seed < command.seeds; ++seed) {
        runs.push_back(
            {.recipe = recipe.name,
             .name = fmt::format("{}-set{}-seed{}", recipe.name, set, seed),
             .settings = merged(settings, {{"texture-index", std::to_string(set)}, {"seed", std::to_string(seed)}})});
      }
    }
  }
  return runs;
}

Table to_table(const std::vector<RowResult>& results, const char* emphasis) {
  const bool beside_paper =
      std::ranges::any_of(results, [](const RowResult& result) { return result.row.paper_digit.has_value(); });
  Table table{
      .rows = {{"Model", "Weights", "Runs", "Digit %", "Texture %", "Aligned %", "Paper's digit", "Paper's texture"}},
      .text_columns = 2};
  std::string group;
  for (const auto& [row, runs, diverged, digit, texture, aligned] : results) {
    if (row.group != group) table.rows.push_back({fmt::format("{0}{1}:{0}", emphasis, row.group)});
    group = row.group;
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

Json row_json(const RowResult& result) {
  const TableRow& row = result.row;
  Json json{{"group", row.group},
            {"label", row.label},
            {"recipe", row.recipe},
            {"weights", row.weights},
            {"selected_with_shifted_labels", row.weights != kLastWeights},
            {"probe_labels", row.probe_labels},
            {"runs", result.runs},
            {"diverged", result.diverged},
            {"digit", to_json(result.digit)},
            {"texture", to_json(result.texture)},
            {"aligned", to_json(result.aligned)}};
  if (row.paper_digit) json["paper"]["digit"] = *row.paper_digit;
  if (row.paper_texture) json["paper"]["texture"] = *row.paper_texture;
  if (row.ifm_weight) json["ifm_weight"] = *row.ifm_weight;
  return json;
}

}  // namespace

void reproduce_digits(const ReproduceCommand& command) {
  const Experiment experiment = Experiment::named(command.table, command.recipes);
  const std::set<int> sets(command.texture_sets.begin(), command.texture_sets.end());
  DataContext context = talking_context();
  RunsByRecipe folders = train_all(command, plan_runs(experiment, sets, command), context);
  if (command.jobs > 1) return;

  const bool synthetic = !command.settings.contains("mnist");
  std::vector<RowResult> results;
  Json json{{"format", 1}, {"synthetic", synthetic}, {"texture_sets", sets}};
  for (const TableRow& row : experiment.rows) {
    std::vector<std::optional<Scores>> scores;
    for (const std::optional<Path>& folder : folders[row.recipe]) {
      scores.push_back(folder ? std::optional(row_scores(row, *folder, command.settings, context)) : std::nullopt);
    }
    json["rows"].push_back(row_json(results.emplace_back(row, scores)));
  }
  const char* data = synthetic                      ? "the synthetic set, which is not the paper's data"
                     : command.table == "shortcuts" ? "MNIST with each shortcut"
                                                    : "shiftedMNIST";
  const bool any_selected =
      std::ranges::any_of(results, [](const RowResult& each) { return each.row.weights != kLastWeights; });
  publish(command,
          {.heading = fmt::format("Test accuracy on {}: mean ± standard deviation over texture sets {} and", data,
                                  fmt::join(sets, ", ")),
           .footnote = any_selected ? "* Selected with shifted validation labels." : "",
           .table = [&](const char* emphasis) { return to_table(results, emphasis); }},
          json);
  const std::string picture = trade_off_picture(results);
  if (picture.empty()) return;
  const Path path = Path(command.out) / (command.table + "-curve.svg");
  write_file(path, picture);
  tell("Digit against texture: " + path.string());
}

}  // namespace infoflow
