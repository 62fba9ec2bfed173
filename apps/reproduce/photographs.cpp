// ifm reproduce --table photographs.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "apps/reproduce/tables.h"
#include "apps/terminal.h"
#include "ifm/training/photograph_table.h"

namespace infoflow {
namespace {

const Names kFigures{"worst-group", "mean-group", "accuracy", "train-weighted"};

struct RowFigures {
  PhotographRow row;
  int runs = 0;
  std::vector<Spread> figures;
};

// Of the last weights, so that nothing is selected on the validation images.
RowFigures figures_of(const PhotographRow& row, const std::vector<std::optional<Path>>& folders) {
  std::vector<Scores> scores;
  for (const std::optional<Path>& folder : folders) {
    if (folder) scores.push_back(RunResult::read(*folder).named(kLastWeights).test);
  }
  RowFigures result{.row = row, .runs = static_cast<int>(scores.size())};
  for (const std::string& name : kFigures) {
    std::vector<double> values;
    for (const Scores& each : scores) {
      if (std::ranges::count(each.figures, name, &Figure::name) > 0) values.push_back(each[name]);
    }
    result.figures.push_back(Spread::of(values));
  }
  return result;
}

Table to_table(const std::vector<RowFigures>& results, const char* emphasis) {
  Table table{.rows = {{"Model and method", "Supervision", "Runs", "Worst group %", "Mean group %", "Accuracy %",
                        "As in training %"}},
              .text_columns = 2};
  std::string set;
  for (const auto& [row, runs, figures] : results) {
    if (row.set != set) table.rows.push_back({fmt::format("{0}{1}:{0}", emphasis, row.set)});
    set = row.set;
    table.rows.push_back({row.label, row.supervision, std::to_string(runs)});
    std::ranges::transform(figures, std::back_inserter(table.rows.back()), spread_text);
  }
  for (auto& row : table.rows) row.resize(table.rows[0].size());
  return table;
}

}  // namespace

void reproduce_photographs(const ReproduceCommand& command) {
  const std::vector<PhotographRow> rows = photograph_rows(command.recipes);
  std::vector<PlannedRun> runs;
  for (const PhotographRow& row : rows) {
    const Path data = data_of(row, command.settings.at("data"), command.out);
    for (int seed = 0; seed < command.seeds; ++seed) {
      runs.push_back({.recipe = row.recipe,
                      .name = fmt::format("{}-seed{}", row.recipe, seed),
                      .settings = merged(row.settings, {{"data", data}, {"seed", std::to_string(seed)}})});
    }
  }
  DataContext context = talking_context();
  RunsByRecipe folders = train_all(command, runs, context);
  if (command.jobs > 1) return;

  std::vector<RowFigures> results;
  Json json{{"format", 1}};
  for (const PhotographRow& row : rows) {
    const RowFigures& result = results.emplace_back(figures_of(row, folders[row.recipe]));
    Json entry{{"group", row.set},
               {"label", row.label},
               {"recipe", row.recipe},
               {"supervision", row.supervision},
               {"runs", result.runs}};
    for (std::size_t index = 0; index < kFigures.size(); ++index)
      entry[kFigures[index]] = to_json(result.figures[index]);
    json["rows"].push_back(entry);
  }
  publish(command,
          {.heading = "Test accuracy of the last weights: mean ± standard deviation over",
           .footnote = "* Only dfr also fits the validation part. Without "
                       "attributes, a group is a class.",
           .table = [&](const char* emphasis) { return to_table(results, emphasis); }},
          json);
}

}  // namespace infoflow
